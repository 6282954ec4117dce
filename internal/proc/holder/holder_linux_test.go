package holder

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, flag int) *os.File {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	path := filepath.Join(dir, "a file\n")
	must(t, os.WriteFile(path, make([]byte, 4096), 0o600))
	f, err := os.OpenFile(path, flag, 0)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// handOver leaves a child process as the only one that has the files open.
func handOver(t *testing.T, files ...*os.File) int {
	t.Helper()
	cmd := exec.Command("sleep", "60")
	cmd.ExtraFiles = files
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for _, f := range files {
		must(t, f.Close())
	}
	return cmd.Process.Pid
}

func TestWriters(t *testing.T) {
	written, read, deleted, free := create(t, os.O_WRONLY), create(t, os.O_RDONLY), create(t, os.O_RDWR), create(t, os.O_RDWR)
	must(t, free.Close())
	pid := handOver(t, written, read, deleted)
	must(t, os.Remove(deleted.Name()))
	must(t, os.Link(written.Name(), written.Name()+"2"))

	paths := []string{written.Name(), written.Name() + "2", deleted.Name(), read.Name(), free.Name(), free.Name() + "2"}
	for i, use := range Writers(paths) {
		if held := i < 3; use.Open != held || held && use.PID != pid {
			t.Errorf("%s: %#v", paths[i], use)
		}
	}
}

func TestWriterThatOnlyHasAMapping(t *testing.T) {
	f := create(t, os.O_RDWR)
	mapped, err := unix.Mmap(int(f.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	must(t, f.Close())
	if use := Writers([]string{f.Name()})[0]; !use.Open || use.PID != os.Getpid() || use.Name != "holder.test" {
		t.Errorf("%#v", use)
	}
	must(t, unix.Munmap(mapped))
	if use := Writers([]string{f.Name()})[0]; use.Open {
		t.Errorf("after it is unmapped: %#v", use)
	}
}

func TestLocks(t *testing.T) {
	f := create(t, os.O_RDWR)
	if _, locked := RecordLock(f.Name()); locked || Flock(f.Name()).PID != 0 {
		t.Fatal("a new file is locked")
	}
	must(t, unix.Flock(int(f.Fd()), unix.LOCK_EX))
	if p := Flock(f.Name()); p.PID != os.Getpid() || p.Stopped {
		t.Errorf("%#v", p)
	}
	// Unlike the usual kind, this lock stands in the way of its own process.
	must(t, unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 1 << 30, Len: 1}))
	if _, locked := RecordLock(f.Name()); !locked {
		t.Error("the lock was not found")
	}
}
