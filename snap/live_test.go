package snap

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/proc/holder"
)

// holdOpen returns a function that appends to a file, which stays open for writing until the test ends.
func (f *fixture) holdOpen(t *testing.T, name string) (file *os.File, grow func()) {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_APPEND, 0)
	f.must(err)
	t.Cleanup(func() { _ = file.Close() })
	if !holder.Open(file.Name()) {
		t.Skip("this system does not say which files are open")
	}
	return file, func() { _, _ = file.WriteString("line\n") }
}

// liveLog returns a project whose dev.log has been seen to grow between calls.
func liveLog(t *testing.T, watching bool) (f *fixture, file *os.File, grow func()) {
	f = newFixture(t, watching)
	f.keepOutside()
	f.write("dev.log", "start\n")
	f.call(func() {})
	file, grow = f.holdOpen(t, "dev.log")
	grow()
	f.call(func() {})
	return f, file, grow
}

func TestLiveFileIsNoCallsAndIsNotRead(t *testing.T) {
	for _, watching := range []bool{true, false} {
		f, _, grow := liveLog(t, watching)
		for i := range 4 {
			if i >= 2 {
				f.store = f.open()
			}
			var read int64
			f.store.progress.report = func(_ string, _, total int64) { read = max(read, total) }
			grow()
			id, r := f.call(func() { f.write("a", "1"); grow() }, "a")
			f.changes(r.Changes, "created a")
			f.notes(r.Uncovered, Note{"dev.log", "something else keeps writing it"})
			f.must(f.store.maintain(background))
			if read > 1 {
				t.Fatalf("call %d read %d bytes", i, read)
			}
			f.changes(f.rollback(id, Rollback{}).Changes, "deleted a")
		}
		f.foundOutside()
		if live, err := f.open().LiveFiles(background); err != nil || !slices.Equal(live, []string{"dev.log"}) || len(f.amended) > 0 {
			t.Fatal(live, f.amended, err)
		}
	}
}

func TestDestroyingALiveFileIsTheCalls(t *testing.T) {
	for name, destroy := range map[string]func(*fixture){
		"delete":   func(f *fixture) { f.remove("dev.log") },
		"truncate": func(f *fixture) { f.must(os.Truncate(f.path("dev.log"), 12)) }, // still longer than its copy
		"truncate under a writer that keeps its offset": func(f *fixture) {
			f.must(os.Truncate(f.path("dev.log"), 0))
			f.must(os.Truncate(f.path("dev.log"), 99))
		},
		"overwrite with more": func(f *fixture) { f.write("dev.log", noise(1, 99)) },
		"replace":             func(f *fixture) { f.write("new", noise(1, 99)); f.must(os.Rename(f.path("new"), f.path("dev.log"))) },
	} {
		t.Run(name, func(t *testing.T) {
			f, file, grow := liveLog(t, true)
			copiedBy := time.Now()
			grow()
			id, _ := f.call(func() { destroy(f) })
			f.must(file.Close())
			report := f.rollback(id, Rollback{})
			f.holds("dev.log", "start\nline\n")
			if at := report.Changes[0].Copied; at.IsZero() || at.After(copiedBy) {
				t.Fatal(at)
			}
		})
	}
}

func TestNamedLiveFileIsTheCalls(t *testing.T) {
	f, file, grow := liveLog(t, true)
	grow()
	id, r := f.call(grow, "dev.log")
	f.changes(r.Changes, "modified dev.log")
	f.must(file.Close())
	f.rollback(id, Rollback{})
	f.holds("dev.log", "start\nline\nline\n")
}

func TestFileIsLiveNoMore(t *testing.T) {
	for _, closed := range []bool{true, false} {
		f, file, grow := liveLog(t, true)
		last, _ := f.call(grow)
		if closed {
			f.must(file.Close())
		} else {
			f.rewrite(last, func(r *record) { r.live[0].active -= int64(liveFor) })
		}
		id, r := f.call(func() { f.write("dev.log", noise(1, 99)) })
		f.changes(r.Changes, "modified dev.log")
		_ = file.Close()
		f.rollback(id, Rollback{})
		f.holds("dev.log", "start\nline\nline\n")
	}
}

func TestOldCopyOfALiveFileIsRenewed(t *testing.T) {
	f, file, grow := liveLog(t, true)
	last, _ := f.call(grow)
	f.rewrite(last, func(r *record) { r.live[0].copied -= int64(copyAgePerChunk) })
	_, r := f.call(grow)
	f.changes(r.Changes)
	id, _ := f.call(func() { f.remove("dev.log") })
	f.must(file.Close())
	f.rollback(id, Rollback{})
	f.holds("dev.log", "start\nline\nline\n")
}

// A server's own file is held open too, but changes only in its calls, whichever process measured them.
func TestFileThatChangesOnlyInCallsIsNotLive(t *testing.T) {
	f := newFixture(t, true)
	f.write("state", "start\n")
	_, grow := f.holdOpen(t, "state")
	stores := []*Store{f.store, f.open()}
	for i := range 4 {
		f.store = stores[i%2]
		_, r := f.call(grow)
		f.changes(r.Changes, "modified state")
	}
}

func TestLiveFileIsKnownAtTheFirstCall(t *testing.T) {
	f := newFixture(t, true)
	f.write("dev.log", "start\n")
	_, grow := f.holdOpen(t, "dev.log")
	f.store.progress.report = func(string, int64, int64) { grow() }
	_, r := f.call(grow)
	f.changes(r.Changes)
}

func TestLiveDatabaseTakesItsSideFilesWithIt(t *testing.T) {
	f := newFixture(t, true)
	f.keepOutside()
	f.write("app.db", databaseMagic+noise(1, 512-len(databaseMagic)))
	f.write("app.db-wal", "frames")
	f.call(func() {})
	db, _ := f.holdOpen(t, "app.db")
	checkpoint := func() { _, _ = db.WriteString(noise(2, 512)) }
	_, insert := f.holdOpen(t, "app.db-wal")
	insert()
	_, r := f.call(func() { insert(); checkpoint(); f.write("app.db-journal", "j") })
	f.changes(r.Changes)
	f.remove("app.db-journal")
	_, r = f.call(func() { f.must(os.Truncate(f.path("app.db-wal"), 0)) })
	f.changes(r.Changes)
	f.foundOutside()
	_, r = f.call(insert, "app.db")
	if len(r.Changes) == 0 {
		t.Fatal("a call that names the database does not own its changes")
	}
}
