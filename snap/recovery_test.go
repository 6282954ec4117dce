package snap

import (
	"os"
	"slices"
	"testing"
)

// die lets go of a window as the end of its process would.
func (w *Window) die() {
	w.measured = false
	w.Close()
}

func (f *fixture) wasAmended(id string, want ...string) {
	f.Helper()
	if !slices.Equal(f.amended[id], want) {
		f.Fatalf("the amendments are %q, want %q", f.amended[id], want)
	}
}

func TestDeathBetweenEndAndCloseIsReported(t *testing.T) {
	f := newFixture(t, true)
	closed, _ := f.call(func() { f.write("a", "1") })
	w := f.begin()
	f.write("a", "2")
	f.end(w)
	w.die()
	f.write("b", "a person's")
	f.call(func() {})
	f.call(func() {})
	f.wasAmended(closed)
	f.wasAmended(w.ID(), "modified a")
}

func TestMarkerOutlastsTheReport(t *testing.T) {
	f := newFixture(t, true)
	w := f.begin()
	f.write("a", "1")
	w.die()
	var marked bool
	f.store.options.Amended = func(string, Result) { marked = f.store.markers.exists(w.id) }
	if _, r := f.call(func() {}); !marked || r.Shared || f.store.markers.exists(w.id) {
		t.Fatal(marked, r)
	}
}

func TestRecoverComesBeforePeoplesWork(t *testing.T) {
	f := newFixture(t, true)
	w := f.begin()
	f.write("a", "1")
	w.die()
	next := f.open()
	next.Recover()
	next.idle.fire()
	f.wasAmended(w.ID(), "created a uncertain")
	f.write("b", "a person's")
	f.changes(f.rollback(w.ID(), Rollback{}).Changes, "deleted a uncertain")
}

func TestOpenWindowThatLostItsMarker(t *testing.T) {
	f := newFixture(t, true)
	w := f.begin()
	f.write("a", "1")
	w.die()
	f.must(os.RemoveAll(f.path(".grit/snapshots/open")))
	r, err := f.open().Changes(background, w.ID())
	f.must(err)
	f.changes(r.Changes, "created a uncertain")
	f.wasAmended(w.ID(), "created a uncertain")
}
