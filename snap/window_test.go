package snap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	stamps "github.com/grit-mcp/grit/internal/base/stamp"
)

func TestCallsTakeTurns(t *testing.T) {
	f := newFixture(t, true)
	var group sync.WaitGroup
	for i, s := range []*Store{f.store, f.store, f.open(), f.open()} {
		group.Go(func() {
			for j := range 10 {
				w, err := s.Begin(background, f.scope)
				if err != nil {
					t.Error(err)
					return
				}
				name := fmt.Sprint(i, "-", j)
				err = os.WriteFile(f.path(name), nil, 0o644)
				r, endErr := w.End(true)
				if w.Close(); errors.Join(err, endErr) != nil || r.Shared || !slices.Equal(summary(r.Changes), []string{"created " + name}) {
					t.Error(name, summary(r.Changes), r.Shared, err, endErr)
				}
			}
		})
	}
	group.Wait()
	f.sound()
}

func TestWaitingCanBeCancelled(t *testing.T) {
	f := newFixture(t, true)
	w := f.begin()
	f.end(w) // the turn lasts until Close
	for _, s := range []*Store{f.store, f.open()} {
		ctx, cancel := context.WithTimeout(background, 20*time.Millisecond)
		defer cancel()
		if _, err := s.Begin(ctx, f.scope); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	}
	w.Close()
	f.call(func() {})
}

func TestStoppedProcessLosesTheTurn(t *testing.T) {
	f := newFixture(t, true)
	f.store.turn.length = 50 * time.Millisecond
	stopped := f.begin()
	stopped.timer.Stop()
	f.store = f.open()
	f.store.turn.length = 50 * time.Millisecond
	if f.call(func() {}); !f.end(stopped).Shared {
		t.Fatal("the window is not shared")
	}
}

func TestRefusedCallIsUndone(t *testing.T) {
	f := newFixture(t, true)
	f.write("b", "1")
	before := f.picture()
	w := f.begin("d/a")
	f.write("d/a", "x")
	f.remove("b")
	f.end(w)
	_, err := w.Undo(background, nil)
	f.must(err)
	f.looksLike(before)
}

func TestSlowCallSharesItsWindow(t *testing.T) {
	f := newFixture(t, true)
	f.store.turn.length = time.Millisecond
	slow := f.begin("d/a")
	f.write("d/a", "x")
	f.store = f.open()
	if _, r := f.call(func() { f.write("b", "y") }, "b"); !r.Shared {
		t.Fatal("a call that overlaps another is not shared")
	}
	if !f.end(slow).Shared {
		t.Fatal("the slow call is not shared")
	}
	report, err := slow.Undo(background, nil)
	f.must(err)
	f.changes(report.Changes, "deleted d", "deleted d/a")
	f.changes(report.Remaining) // b belongs to the call that named it
	f.holds("b", "y")
}

func TestCancelledCallIsMeasuredAgain(t *testing.T) {
	f := newFixture(t, true)
	f.store.turn.length = time.Hour
	w := f.begin("a")
	if r, err := w.End(false); err != nil || !r.Shared || r.Changes != nil {
		t.Fatal(r, err)
	}
	if _, r := f.call(func() { f.write("b", "y") }, "b"); r.Shared {
		t.Fatal("a call that is never answered makes all others shared")
	}
	w.Close()
	f.write("a", "late")
	f.changes(f.end(w).Changes, "created a")
	f.rollback(w.ID(), Rollback{})
	f.lacks("a")
	f.holds("b", "y")
}

func TestAbandonedWindowHasNoChanges(t *testing.T) {
	f := newFixture(t, true)
	w := f.begin()
	w.Abandon()
	f.write("a", "mine")
	f.changes(f.rollback(w.ID(), Rollback{}).Changes)
}

func TestInterruptedWindow(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	w := f.begin("a")
	f.write("a", "2")
	running, err := f.open().Changes(background, w.ID())
	f.must(err)
	f.changes(running.Changes, "modified a")
	w.Close()

	f.store = f.open()
	f.call(func() { f.write("b", "3") })
	r, err := f.store.Changes(background, w.ID())
	if err != nil || !r.Shared || running.Shared || !slices.Equal(f.amended[w.ID()], []string{"modified a"}) {
		t.Fatal(r, f.amended, err)
	}
	f.rollback(w.ID(), Rollback{})
	f.holds("a", "1")
	f.holds("b", "3")
}

func TestWriteInTheSameTick(t *testing.T) {
	f := newFixture(t, false)
	f.write("a", "1")
	f.call(func() {})
	// On a file system with a coarse clock, a write may leave the whole stamp as it was.
	hide := func(s *Store) {
		var st unix.Stat_t
		f.must(unix.Lstat(f.path("a"), &st))
		n, _ := s.scanner.tracker(root{path: f.root, persistent: true}).nearest(f.path("a"))
		n.stamp = stampOf(&st)
	}
	for try := 0; ; try++ {
		f.remove("a")
		f.write("a", "1")
		start := time.Now()
		w := f.begin()
		quick := time.Since(start) < 8*time.Millisecond
		f.write("a", "2")
		hide(f.store)
		r := f.end(w)
		if w.Close(); quick {
			f.changes(r.Changes, "modified a")
			return
		} else if try == 200 {
			t.Skip("no capture fell within a tick")
		}
	}
}

// outlastTick waits until the stamps of the files written so far can be trusted.
func outlastTick() {
	for written := time.Now().UnixNano() | 1; stamps.Racy(written, time.Now().UnixNano()); {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestForgedMtime(t *testing.T) {
	f := newFixture(t, false)
	f.write("a", "1")
	info, err := os.Stat(f.path("a"))
	f.must(err)
	outlastTick()
	_, r := f.call(func() { f.write("a", "2"); f.must(os.Chtimes(f.path("a"), info.ModTime(), info.ModTime())) })
	f.changes(r.Changes, "modified a")
}

func TestStatCacheOutlivesTheProcess(t *testing.T) {
	f := newFixture(t, true)
	f.write("big", noise(1, 100_000))
	f.write("a", "1")
	outlastTick()
	f.call(func() {})
	f.must(f.store.Close())
	f.write("a", "22")

	f.store = f.open()
	var read int64
	f.store.progress.report = func(_ string, _, total int64) { read = max(read, total) }
	id, _ := f.call(func() { f.remove("a", "big") })
	if read != 2 {
		t.Fatalf("read %d bytes, want 2", read)
	}
	f.rollback(id, Rollback{})
	f.holds("a", "22")
}

func TestStoreDeletedUnderARunningProcess(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("a", "1")
		outlastTick()
		old, _ := f.call(func() {})
		f.remove(".grit")
		id, _ := f.call(func() { f.remove("a") })
		if _, err := f.try(old, Rollback{}); !errors.Is(err, ErrPruned) {
			f.Fatalf("%v", err)
		}
		f.rollback(id, Rollback{})
		f.holds("a", "1")
	})
}

func watchingFixture(t *testing.T) *fixture {
	if runtime.GOOS != "linux" {
		t.Skip("there is no watcher")
	}
	return newFixture(t, true)
}

func TestWriteThroughAHardLinkElsewhere(t *testing.T) {
	f := watchingFixture(t)
	f.write("a", "1")
	outlastTick()
	innocent, _ := f.call(func() { f.write("b", "x") })
	outlastTick()
	id, r := f.call(func() { f.must(os.Link(f.path("a"), f.out+"/a")); f.write("../OUT/a", "2") })
	f.changes(r.Changes) // the watcher has missed it
	f.must(f.store.maintain(background))
	if !slices.Equal(f.amended[id], []string{"modified a"}) || f.amended[innocent] != nil {
		t.Fatal(f.amended)
	}

	// Once the file is known to have another name, no write through that is missed.
	f.write("../OUT/a", "mine")
	later, _ := f.call(func() { f.remove("a") })
	f.rollback(later, Rollback{})
	f.holds("a", "mine")
	f.rollback(id, Rollback{Force: true})
	f.holds("a", "1")
}

func TestWritesThroughAnOpenMapping(t *testing.T) {
	f := watchingFixture(t)
	f.write("db", "0")
	file, err := os.OpenFile(f.path("db"), os.O_RDWR, 0)
	f.must(err)
	mapping, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	f.must(errors.Join(err, file.Close()))

	amended := make(chan string, 1)
	f.store.options.Amended = func(id string, _ Result) { amended <- id }
	f.store.idle.delay = 30 * time.Millisecond
	var ids []string
	for _, b := range []byte("12") { // the second write finds the page dirty, and moves no time
		id, _ := f.call(func() { mapping[0] = b })
		select {
		case got := <-amended:
			ids = append(ids, got)
		case <-time.After(20 * time.Second):
			t.Fatalf("window %s was not amended", id)
		}
	}
	f.must(unix.Munmap(mapping))
	f.rollback(ids[1], Rollback{})
	f.holds("db", "1")
	f.rollback(ids[0], Rollback{})
	f.holds("db", "0")
}

func TestEditAfterACallIsNotBlamedOnIt(t *testing.T) {
	f := watchingFixture(t)
	f.write("b", "1")
	f.call(func() { f.write("a", "x") })
	f.write("b", "mine")
	if f.must(f.store.Close()); len(f.amended) > 0 {
		t.Fatal(f.amended)
	}
}

func TestWatcherRunsOut(t *testing.T) {
	t.Run("of watches", func(t *testing.T) {
		f := watchingFixture(t)
		f.call(func() {})
		f.store.objects.fault = func(op string) error {
			if op == "watch" {
				return unix.ENOSPC
			}
			return nil
		}
		f.call(func() { f.write("d/a", "1") })
		_, r := f.call(func() { f.write("d/a", "2") })
		f.changes(r.Changes, "modified d/a")
	})
	t.Run("of queue", func(t *testing.T) {
		f := watchingFixture(t)
		limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
		var events int
		if _, scanErr := fmt.Sscan(string(limit), &events); errors.Join(err, scanErr) != nil || events > 1<<17 {
			t.Skip("the queue is too long to fill")
		}
		f.write("a", "")
		f.write("b", "")
		f.write("d/last", "1")
		_, r := f.call(func() {
			for i := range events + 1 {
				f.must(os.Chmod(f.path("ab"[i%2:][:1]), 0o644))
			}
			f.write("d/last", "2")
		})
		f.changes(r.Changes, "modified d/last")
	})
}
