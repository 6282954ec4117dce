package snap

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// A syncLog is a disk that notes what each sync made durable, so that a test can ask what a power cut would lose.
type syncLog struct {
	durable.OS
	mu     sync.Mutex
	sizes  map[string]int64 // of each file at its last sync, by the name that it was opened with
	before func(*os.File) error
}

func (f *fixture) logSyncs() *syncLog {
	l := &syncLog{sizes: map[string]int64{}}
	f.store.objects.disk = l
	return l
}

func (l *syncLog) Sync(file *os.File) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.before != nil {
		if err := l.before(file); err != nil {
			return err
		}
	}
	info, err := file.Stat()
	if err == nil {
		l.sizes[file.Name()] = info.Size()
	}
	return err
}

// packsAreDurable fails if a power cut at this moment would take bytes from a pack.
func (f *fixture) packsAreDurable(t *testing.T, l *syncLog, when string) {
	t.Helper()
	packs, _ := filepath.Glob(f.store.objects.path("*.pack"))
	for _, path := range packs {
		if info, err := os.Stat(path); err != nil || info.Size() != l.sizes[path] {
			t.Errorf("%s, only %d bytes of %s are synced", when, l.sizes[path], filepath.Base(path))
		}
	}
}

// before runs check ahead of each operation of one kind, and fails if there was none.
// The store is locked meanwhile, so check must not end the test.
func (f *fixture) before(op string, check func()) {
	seen := false
	f.store.objects.fault = func(now string) error {
		if now == op {
			seen = true
			check()
		}
		return nil
	}
	f.Cleanup(func() {
		if !seen {
			f.Fatalf("there was no %s", op)
		}
	})
}

func TestPackIsNamedDurablyBeforeItsFirstByte(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	f.before("write", func() {
		for _, dir := range []string{".grit/snapshots", ".grit", "."} {
			if _, ok := l.sizes[f.path(dir)]; !ok {
				t.Errorf("%s is not synced", dir)
			}
		}
	})
	f.call(func() {})
}

func TestPackIsSyncedBeforeTheNextBegins(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	f.call(func() { f.write("a", "1") })
	f.must(f.store.locked(background, f.store.objects.roll))
	f.packsAreDurable(t, l, "with a new pack begun")
}

func TestIndexListsOnlyDurableRecords(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	f.call(func() { f.write("a", "1") })
	f.before("index", func() { f.packsAreDurable(t, l, "as the index is written") })
	f.must(f.store.locked(background, f.store.objects.writeIndex))
}

func TestIdleStoreIsDurable(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	f.call(func() { f.write("a", "1") })
	f.store.idle.fire()
	f.packsAreDurable(t, l, "once the store is idle")
}

func TestPackIsDeletedAfterItsCopiesAreDurable(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	f.call(func() { f.write("a", "1") })
	f.before("remove", func() { f.packsAreDurable(t, l, "as a pack is deleted") })
	_, err := f.store.Prune(background, Limits{})
	f.must(err)
}

func TestMovedFileOutlastsAPruneThatFails(t *testing.T) {
	f := newFixture(t, false)
	f.write("a", "1")
	id, _ := f.call(func() { f.must(os.Truncate(f.path("a"), 10<<30)) })
	undone := f.rollback(id, Rollback{})
	f.store.objects.fault = func(op string) error {
		if op == "write" { // of the horizon, without which the rollback is still in the store
			return unix.EIO
		}
		return nil
	}
	_, err := f.store.Prune(background, Limits{Keep: time.Nanosecond})
	f.fails(err, unix.EIO.Error())
	f.changes(f.rollback(undone.ID, Rollback{}).Changes, "modified a")
}

func TestTornRecordIsCutOffBeforeTheNextWrite(t *testing.T) {
	f := newFixture(t, false)
	f.call(func() {})
	pack := f.store.objects.last
	torn := header{stored: 5000, plain: 5000}.appendAt(nil, pack.end)
	data, err := os.ReadFile(pack.file.Name())
	f.must(err)
	f.write(pack.file.Name(), string(data)+string(torn)+noise(1, 4000))
	f.store = f.open()
	f.call(func() {})
	f.sound()
}

// A write that fails may have put whole records on disk. They must go, or a call that was refused would have a window.
func TestFailedWriteLeavesNothingBehind(t *testing.T) {
	f := newFixture(t, false)
	f.call(func() {})
	o, size := f.store.objects, f.size()
	o.fault = func(op string) error {
		if op != "write" {
			return nil
		}
		_, err := o.out.WriteAt(o.buf, o.last.end)
		return errors.Join(err, unix.EIO)
	}
	_, err := f.store.Begin(background, f.scope)
	f.fails(err, unix.EIO.Error())
	if f.size() != size {
		t.Fatalf("the store grew from %d bytes to %d", size, f.size())
	}
}

// After a failed sync the kernel takes the pages for clean, and only a new write makes the next sync store them.
func TestFailedSyncIsFollowedByARewrite(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	f.call(func() {})
	longAgo := time.Unix(1, 0)
	l.before = func(file *os.File) error { return errors.Join(os.Chtimes(file.Name(), longAgo, longAgo), unix.EIO) }
	_, err := f.store.Begin(background, f.scope)
	f.fails(err, unix.EIO.Error())
	if info, err := os.Stat(f.store.objects.path(packName(1))); err != nil || info.ModTime().Equal(longAgo) {
		t.Fatal("the pack was not written again", err)
	}
}

func TestIndexThatOutlivedItsPacksIsRemoved(t *testing.T) {
	f := newFixture(t, false)
	f.write("a", "1")
	f.call(func() {})
	f.must(f.store.locked(background, f.store.objects.writeIndex))
	f.must(f.store.Close())
	f.remove(".grit/snapshots/" + packName(1))
	f.write("b", noise(1, 5000)) // the new pack soon grows past the length in the index
	f.store = f.open()
	id, _ := f.call(func() { f.remove("a", "b") })
	f.rollback(id, Rollback{})
	f.holds("b", noise(1, 5000))
	f.sound()
}

func TestNewFilesAreDurableBeforeAnyIsReplaced(t *testing.T) {
	f := newFixture(t, false)
	f.write("a", "old")
	id, _ := f.call(func() { f.write("a", "newer"); f.write("b", "made") })
	l := f.logSyncs()
	f.before("restore", func() {
		if l.sizes[f.path("a")] != int64(len("old")) {
			t.Errorf("the staged file is not synced: %v", l.sizes)
		}
	})
	_, err := f.store.Rollback(background, id, Rollback{})
	f.must(err)
}

func TestRollbackDoesNotDeleteWhatWasJustSaved(t *testing.T) {
	f := newFixture(t, false)
	id, _ := f.call(func() { f.write("a", "1") })
	_, err := f.try(id, Rollback{Starting: func(string) error { f.write("a", "just now"); return nil }})
	f.fails(err, "changed during the rollback")
	f.holds("a", "just now")
}

func TestRollbackKeepsItsMarkerUntilItsEndIsWritten(t *testing.T) {
	f := newFixture(t, false)
	id, _ := f.call(func() { f.write("a", "1") })
	f.before("write", func() {
		if open, err := f.store.markers.list(); err != nil || len(open) != 1 {
			t.Error("the markers are", open, err)
		}
	})
	_, err := f.store.Rollback(background, id, Rollback{})
	f.must(err)
}

// Otherwise a power cut would make a finished rollback pass for an interrupted one.
func TestRollbacksEndIsDurableWhenItReturns(t *testing.T) {
	f := newFixture(t, false)
	l := f.logSyncs()
	id, _ := f.call(func() { f.write("a", "1") })
	_, err := f.store.Rollback(background, id, Rollback{})
	f.must(err)
	f.packsAreDurable(t, l, "once the rollback has returned")
}

// A full disk must stop a rollback while nothing has changed.
func TestNothingIsDeletedBeforeEveryFileIsStaged(t *testing.T) {
	f := newFixture(t, false)
	f.write("a", "1")
	id, _ := f.call(func() { f.write("a", "2"); f.write("b", "made") })
	f.before("stage", func() {
		if _, err := os.Lstat(f.path("b")); err != nil {
			t.Error(err)
		}
	})
	_, err := f.store.Rollback(background, id, Rollback{})
	f.must(err)
}
