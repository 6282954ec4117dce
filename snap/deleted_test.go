package snap

import (
	"math"
	"os"
	"sync"
	"testing"

	"github.com/grit-mcp/grit/internal/base/backup"
)

// guarded is a fixture whose stores know the key folder.
type guarded struct {
	*fixture
	keys   string
	backup *backup.Backup
}

func newGuarded(t *testing.T) guarded {
	g := guarded{fixture: newFixture(t, false), keys: t.TempDir()}
	g.backup = backup.Of(g.path(".grit"), g.keys)
	g.write(".grit/audit/lock", "")
	g.write(".grit/audit/000001.jsonl", "")
	g.store = g.open()
	return g
}

func (g guarded) open() *Store {
	s := g.fixture.open()
	s.objects.backup = backup.Of(g.path(".grit"), g.keys)
	s.turn.backup = s.objects.backup
	return s
}

// openCall begins the call that does the deleting.
func (g guarded) openCall() { g.must(g.backup.Open(backup.Call{ID: "1"}, math.MaxInt64)) }

// deleteAt has .grit/ deleted just before one of a store's operations, and returns whether that came.
func (g guarded) deleteAt(s *Store, step int) (came func() bool) {
	var mu sync.Mutex
	s.objects.fault = func(string) error {
		mu.Lock()
		defer mu.Unlock()
		step--
		if step == -1 {
			return os.RemoveAll(g.path(".grit"))
		}
		return nil
	}
	return func() bool { return step < 0 }
}

func (g guarded) sound() {
	g.must(g.backup.Restore())
	g.fixture.sound()
}

func TestADeletionAtAnyStepFailsNothingAndLosesNothing(t *testing.T) {
	for step, came := 0, true; came; step++ {
		g := newGuarded(t)
		g.write("a", "1")
		g.write("huge", "small")
		first, _ := g.call(func() { g.write("a", "2"); g.must(os.Truncate(g.path("huge"), 10<<30)) })
		huge := g.identity("huge")
		g.scope.Exclude = []string{"huge"}
		g.openCall()

		s := g.open()
		deleted := g.deleteAt(s, step)
		w, err := s.BeginDetached(background, g.scope)
		g.must(err)
		g.write("b", "new")
		w, err = s.Resume(background, w.ID())
		g.must(err)
		g.changes(g.end(w).Changes, "created b")
		w.Close()
		undone, err := s.Rollback(background, first, Rollback{})
		g.must(err)
		g.holds("a", "1")
		g.must(s.locked(background, s.objects.roll))
		g.must(s.locked(background, s.objects.writeIndex))
		_, err = s.Prune(background, Limits{})
		g.must(err)
		_, err = s.Rollback(background, undone.ID, Rollback{})
		g.must(err)
		_, err = s.Rollback(background, w.ID(), Rollback{})
		g.must(err)
		g.must(s.Close())

		g.holds("a", "2")
		g.lacks("b")
		if g.identity("huge") != huge {
			t.Fatalf("step %d: another file came back", step)
		}
		g.sound()
		if moved, _ := os.ReadDir(s.objects.path("moved")); len(moved) > 0 {
			t.Fatalf("step %d: %v is still in the store", step, moved)
		}
		came = deleted()
	}
}

func TestAMovedFileOutlastsASlowDeletion(t *testing.T) {
	g := newGuarded(t)
	g.write("a", "1")
	id, _ := g.call(func() { g.must(os.Truncate(g.path("a"), 10<<30)) })
	huge := g.identity("a")
	undone, err := g.store.Rollback(background, id, Rollback{})
	g.must(err)
	g.openCall()
	moved, err := os.ReadDir(g.store.objects.path("moved"))
	g.must(err)
	g.remove(g.store.objects.path("moved", moved[0].Name()))
	g.must(g.backup.Update())
	g.remove(".grit")
	_, err = g.store.Rollback(background, undone.ID, Rollback{})
	g.must(err)
	if g.identity("a") != huge {
		t.Error("another file came back")
	}
}

func TestACallThatDeletesTheTurnKeepsIt(t *testing.T) {
	g := newGuarded(t)
	g.begin()
	held := g.identity(g.store.turn.path)
	g.openCall()
	g.write("stand-in", "")
	g.must(os.Rename(g.path("stand-in"), g.store.turn.path))
	g.must(g.backup.Update())
	if g.identity(g.store.turn.path) != held {
		t.Error("a file that nobody has locked took the turn's place")
	}
}

func TestAMarkerThatComesBackBesideTheSpareIsClearedAway(t *testing.T) {
	f := newFixture(t, false)
	id, _ := f.call(func() { f.write("a", "1") })
	f.must(os.Link(f.store.objects.path(spareMarker), f.store.objects.path("open", id)))
	f.call(func() { f.write("a", "2") })
	if left, err := f.store.markers.list(); len(left) > 0 || err != nil {
		t.Errorf("markers %v are left, %v", left, err)
	}
}

func TestAProjectWithNoStoreIsReadBesideACall(t *testing.T) {
	g := newGuarded(t)
	g.openCall()
	_, err := g.store.Verify(background)
	g.must(err)
}
