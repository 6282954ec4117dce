package snap

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

var background = context.Background()

func TestMain(m *testing.M) {
	if project := os.Getenv("SNAP_TEST_VICTIM"); project != "" {
		victim(project)
	}
	os.Exit(m.Run())
}

// noise returns bytes that do not compress.
func noise(seed byte, n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return string(b)
}

// asOrdinaryUser reports whether permissions bind this process. For root they
// do not, so it runs the test again as nobody, and reports false.
func asOrdinaryUser(t *testing.T) bool {
	if os.Geteuid() != 0 {
		return true
	}
	self, err := os.ReadFile(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, false)
	dir := filepath.Dir(f.root)
	f.must(os.Chmod(dir, 0o777))
	f.must(os.WriteFile(dir+"/test", self, 0o755))
	cmd := exec.Command(dir+"/test", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir, "GOCOVERDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil {
		t.Skipf("cannot become an ordinary user: %v", err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}
