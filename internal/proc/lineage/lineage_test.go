package lineage

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAncestorsStartAtTheParent(t *testing.T) {
	if os.Getppid() == 0 {
		t.Skip("this process has no parent")
	}
	parent, err := Of(os.Getppid())
	if ancestors := Ancestors(); err != nil || len(ancestors) == 0 || ancestors[0] != parent {
		t.Fatalf("the parent is %v (%v), and the ancestors are %v", parent, err, ancestors)
	}
}

func TestEnded(t *testing.T) {
	// The name would mislead a reader that split the status at its first bracket.
	program := filepath.Join(t.TempDir(), "a) Z 1 (b")
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "-c", "read line")
	stdin, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p, err := Of(cmd.Process.Pid)
	if err != nil || p.Ended() {
		t.Fatalf("a running process is %v, %v", p, err)
	}
	if earlier := (Process{p.PID, p.Started - 1, p.Scope}); !earlier.Ended() {
		t.Error("an earlier process with the same id counts as running")
	}

	stdin.Close()
	cmd.Wait()
	if _, err := Of(p.PID); !p.Ended() || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after it has exited: %v", err)
	}
	if elsewhere := (Process{p.PID, p.Started, "another machine"}); elsewhere.Ended() {
		t.Error("a process that cannot be seen from here counts as ended")
	}
}
