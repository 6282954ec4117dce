package snap

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// atOperation makes the nth operation that changes the disk call fail first. It reports whether that came to pass.
func atOperation(s *Store, n int64, fail func() error) func() bool {
	var count atomic.Int64
	s.objects.fault = func(op string) error {
		if op != "watch" && count.Add(1) == n {
			return fail()
		}
		return nil
	}
	return func() bool { return count.Load() >= n }
}

func (f *fixture) furnish() {
	f.write("a", "1")
	f.write("d/b", noise(1, chunkSize+9))
	f.write("swap", "a file")
}

func (f *fixture) vandalise() {
	f.write("a", "2")
	f.remove("d", "swap")
	f.write("swap/c", "3")
}

func TestEachWriteFailsInTurn(t *testing.T) {
	t.Parallel()
	for n := int64(1); ; n++ {
		f := newFixture(t, true)
		f.furnish()
		before := f.picture()
		struck := atOperation(f.store, n, func() error { return unix.ENOSPC })
		// An attempt fails only with the cause, and the next one works.
		retry := func(attempt func() error) {
			if err := attempt(); errors.Is(err, unix.ENOSPC) {
				f.must(attempt())
			} else {
				f.must(err)
			}
		}
		var w *Window
		retry(func() (err error) { w, err = f.store.Begin(background, f.scope); return err })
		f.vandalise()
		after := f.picture()
		retry(func() error { _, err := w.End(true); return err })
		w.Close()
		retry(func() error { _, err := f.store.Prune(background, Limits{}); return err })
		var undone Report
		retry(func() (err error) {
			f.looksLike(after)
			undone, err = f.store.Rollback(background, w.ID(), Rollback{})
			return err
		})
		f.looksLike(before)
		retry(func() error { return f.store.maintain(background) })
		f.rollback(undone.ID, Rollback{})
		f.looksLike(after)
		if f.sound(); !struck() {
			t.Logf("%d operations", n-1)
			return
		}
	}
}

// A person writes to both files when a rollback has replaced the first, and so stops it.
func TestStoppedRollbackKeepsWhatItReplaced(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	f.write("b", "1")
	id, _ := f.call(func() { f.write("a", "2"); f.write("b", "2") })
	f.write("a", "in no snapshot")
	restores := 0
	f.store.objects.fault = func(op string) error {
		if op == "restore" {
			if restores++; restores == 2 {
				f.write("a", "newer")
				f.write("b", "newer")
			}
		}
		return nil
	}
	stopped, err := f.store.Rollback(background, id, Rollback{Force: true})
	f.fails(err, "stopped part way", "changed during")
	f.holds("a", "newer")
	f.holds("b", "newer")
	_, err = f.store.Prune(background, Limits{})
	f.must(err)
	f.rollback(stopped.ID, Rollback{Paths: []string{"a"}, Force: true})
	f.holds("a", "in no snapshot")
}

// A file that a person deletes before the rollback reaches it stays deleted.
func TestFailedRollbackTakesBackOnlyItsOwnSteps(t *testing.T) {
	f := newFixture(t, true)
	id, _ := f.call(func() { f.write("a", "1") })
	f.store.objects.fault = func(op string) error {
		if op != "restore" {
			return nil
		}
		f.store.objects.fault = nil
		f.remove("a")
		return unix.EIO
	}
	_, err := f.store.Rollback(background, id, Rollback{})
	f.fails(err, "nothing was rolled back")
	f.lacks("a")
}

func TestBeginSyncsOnce(t *testing.T) {
	f := newFixture(t, true)
	f.call(func() {})
	var ops []string
	f.store.objects.fault = func(op string) error { ops = append(ops, op); return nil }
	f.call(func() { ops = append(ops, "call"); f.write("a", "1") })
	if got := fmt.Sprint(ops); got != "[create write sync call write]" {
		t.Fatal(got)
	}
}

// victim rolls back and prunes, and is killed at the operation that its environment names.
func victim(project string) {
	s := Open(project, Options{})
	n, _ := strconv.ParseInt(os.Getenv("SNAP_TEST_OPERATION"), 10, 64)
	atOperation(s, n, func() error {
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
		select {}
	})
	_, err := s.Rollback(background, os.Getenv("SNAP_TEST_WINDOW"), Rollback{})
	if err == nil {
		_, err = s.Prune(background, Limits{})
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

func TestKilledAtEachWrite(t *testing.T) {
	t.Parallel()
	for n := 1; ; n++ {
		f := newFixture(t, true)
		f.furnish()
		before := f.picture()
		id, _ := f.call(f.vandalise)
		after := f.picture()
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), "SNAP_TEST_VICTIM="+f.root, "SNAP_TEST_WINDOW="+id, fmt.Sprint("SNAP_TEST_OPERATION=", n))
		out, err := cmd.CombinedOutput()
		if err != nil && cmd.ProcessState.Exited() {
			t.Fatalf("%v: %s", err, out)
		}
		f.sound()
		var windows []uint64
		f.must(f.store.locked(background, func() error { windows = f.store.objects.windows(1); return nil }))
		if len(windows) == 2 && n%2 == 0 { // half a rollback can be taken back, as well as finished
			f.rollback(formatID(windows[1]), Rollback{})
			f.looksLike(after)
		}
		f.rollback(id, Rollback{})
		f.looksLike(before)
		f.call(func() {})
		if markers, _ := os.ReadDir(f.path(".grit/snapshots/open")); len(markers) > 0 {
			t.Fatal("a window is still open")
		}
		if err == nil {
			t.Logf("%d operations", n-1)
			return
		}
	}
}

func TestZerosThatAPowerCutLeavesAreNotDamage(t *testing.T) {
	for name, c := range map[string]struct {
		tail    []byte
		damaged bool
	}{
		"part of a block": {make([]byte, 572), false},
		"not only zeros":  {append(make([]byte, 572), 1), true},
		"over a block":    {make([]byte, 64<<10+1), true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, true)
			f.write("a", "1")
			id, _ := f.call(func() { f.write("a", "2") })
			pack := f.store.objects.last.file.Name()
			whole, err := os.ReadFile(pack)
			f.must(err)
			f.must(os.WriteFile(pack, append(whole, c.tail...), 0o600))
			f.store = f.open()
			verify := func(when string) {
				if h, err := f.open().Verify(background); err != nil || len(h.Broken) > 0 || (len(h.Damage) > 0) != c.damaged {
					t.Errorf("%s: %+v, %v", when, h, err)
				}
			}
			verify("after the cut")
			f.rollback(id, Rollback{})
			f.holds("a", "1")
			verify("after the next write")
		})
	}
}

func TestTornTail(t *testing.T) {
	for _, cut := range []int64{1, 100, 170, 230} {
		f := newFixture(t, true)
		f.write("a", "1")
		id, _ := f.call(func() { f.write("a", "2") })
		p := f.store.objects.last
		f.must(os.Truncate(p.file.Name(), p.end-cut))
		f.sound()
		f.store = f.open()
		f.rollback(id, Rollback{})
		f.holds("a", "1")
		f.call(func() {})
		f.sound()
	}
}
