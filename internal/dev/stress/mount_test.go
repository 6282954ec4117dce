//go:build stress && linux

package stress

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// inNamespace reports whether the test has mounts of its own. If not, it runs the test again with them.
func inNamespace(t *testing.T) bool {
	if os.Getenv(namespaceVariable) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", fmt.Sprint("-seed=", *seed))
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	switch out, err := cmd.CombinedOutput(); {
	case cmd.ProcessState == nil || strings.Contains(string(out), "--- SKIP"):
		testkit.SkipWithoutSandbox(t, fmt.Sprintf("mounts in a user namespace (%v\n%s)", err, out))
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	default:
		t.Logf("%s", out)
	}
	return false
}

func onSmallDisk(t *testing.T) *testkit.Project {
	p := testkit.NewProject(t, "")
	if err := unix.Mount("tmpfs", p.Dir, "tmpfs", 0, "size=2m"); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { unix.Unmount(p.Dir, unix.MNT_DETACH) })
	p.SetPolicy(policy)
	furnish(p, "files")
	return p
}

// The project's own disk fills, and has one more free page at each call, until the call fits.
func TestAFullDisk(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	p := onSmallDisk(t)
	s := p.Start(p.Command("grit", "run", "--name", "plain", "--", "testserver"))
	s.MustCall("write", `{"path":"files/c","content":"first"}`)
	p.Write(".grit/ballast", "")
	noise := make([]byte, 64<<10)
	rand.NewChaCha8([32]byte{byte(*seed)}).Read(noise)
	denied := 0
	for free := 0; ; free += os.Getpagesize() {
		content := fmt.Sprint(free) + string(noise)
		p.Write("files/precious", content)
		if err := os.WriteFile(p.Path(".grit/ballast"), make([]byte, 2<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("the disk does not fill: %v", err)
		}
		p.Must(os.Truncate(p.Path(".grit/ballast"), int64(len(p.Read(".grit/ballast"))-free)))
		reply := s.Call("remove", `{"path":"files/precious"}`)
		p.Must(os.Truncate(p.Path(".grit/ballast"), 0))
		if !reply.Result.IsError {
			p.WantFile("files/precious", testkit.Absent)
			p.Grit("rollback", "last")
			p.WantFile("files/precious", content)
			break
		}
		if denied++; !strings.Contains(reply.Text(), unix.ENOSPC.Error()) {
			t.Fatalf("the cause is not in %s", reply.Line)
		}
		if strings.Contains(reply.Text(), "its changes remain") { // there was room to begin, and none to finish
			p.Grit("rollback", reply.Refusal().ID)
		}
		p.WantFile("files/precious", content)
	}
	if s.Close(); denied == 0 {
		t.Error("no call was refused")
	}
	t.Logf("%d calls were refused", denied)
	wantSound(p)
}

func TestAReadOnlyMount(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	p := onSmallDisk(t)
	s := p.Start(p.Command("grit", "run", "--name", "plain", "--", "testserver"))
	s.MustCall("write", `{"path":"files/c","content":"first"}`)
	own := p.Path(".grit")
	p.Must(errors.Join(unix.Mount(own, own, "", unix.MS_BIND, ""), unix.Mount("", own, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")))

	// The running wrapper has files open for writing from before; a new one has none.
	late := p.Start(p.Command("grit", "run", "--name", "plain", "--", "testserver"))
	for _, s := range []*testkit.Session{s, late} {
		if reply := s.Call("remove", `{"path":"files/c"}`); !strings.Contains(reply.Text(), unix.EROFS.Error()) {
			t.Fatalf("the cause is not in %s", reply.Line)
		}
		p.WantFile("files/c", "first")
	}
	late.Close()
	p.Grit("audit", "verify")
	p.Grit("snapshots", "verify")

	p.Must(unix.Unmount(own, unix.MNT_DETACH))
	s.MustCall("remove", `{"path":"files/c"}`)
	s.Close()
	p.Grit("rollback", "last")
	p.WantFile("files/c", "first")
	wantSound(p)
}
