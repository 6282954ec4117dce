package snap

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

// detach opens a window as a client's before-hook does, in a process that then exits.
func (f *fixture) detach(scope Scope, named ...string) string {
	f.Helper()
	s := f.open()
	scope.Named = named
	w, err := s.BeginDetached(background, scope)
	f.must(err)
	w.Close()
	f.must(s.Close())
	return w.ID()
}

func (f *fixture) resume(id string) *Window {
	f.Helper()
	w, err := f.open().Resume(background, id)
	f.must(err)
	return w
}

// finish ends a window as a client's after-hook does.
func (f *fixture) finish(id string) Result {
	f.Helper()
	w := f.resume(id)
	defer w.Close()
	return f.end(w)
}

func (f *fixture) noWindowIsOpen() {
	f.Helper()
	if markers, _ := os.ReadDir(f.store.markers.dir()); len(markers) > 0 {
		f.Fatalf("%v is open", markers)
	}
}

func TestDetachedWindowOutlivesItsProcess(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	id := f.detach(f.scope)
	f.write("a", "2")
	_, err := f.open().Prune(background, Limits{Keep: time.Nanosecond})
	f.must(err)
	f.write("b", "3")
	r := f.finish(id)
	f.changes(r.Changes, "modified a", "created b")
	if r.Shared || len(f.amended) > 0 {
		t.Fatal(r.Shared, f.amended)
	}
	f.noWindowIsOpen()
	f.rollback(id, Rollback{})
	f.holds("a", "1")
}

func TestDetachedWindowWaitsForNoTurn(t *testing.T) {
	f := newFixture(t, true)
	f.store.turn.length = time.Hour
	other := f.begin()
	id := f.detach(Scope{}, "a")
	f.write("a", "1")
	w := f.resume(id)
	f.end(w)
	_, err := w.Undo(background, nil)
	f.must(err)
	w.Close()
	f.lacks("a")
	f.changes(f.end(other).Changes)
}

func TestOnlyADetachedWindowIsResumed(t *testing.T) {
	f := newFixture(t, true)
	_, err := f.open().Resume(background, f.begin().ID())
	f.fails(err, "not detached")
}

func TestDetachedWindowWhoseEndNeverComes(t *testing.T) {
	f := newFixture(t, true)
	t.Run("its host says so", func(*testing.T) {
		id := f.detach(f.scope, "a")
		f.write("a", "1")
		f.write("b", "1")
		w := f.resume(id)
		r, err := w.End(false)
		f.must(err)
		w.Close()
		f.changes(r.Changes, "created a", "created b stray uncertain")
	})
	t.Run("its host forgets it", func(*testing.T) {
		id := f.detach(f.scope)
		f.write("c", "1")
		f.rewrite(id, func(r *record) { r.detached -= int64(maxDetached) })
		if _, r := f.call(func() {}); r.Shared {
			t.Fatal("it still counts as open")
		}
		f.wasAmended(id, "created c uncertain")
	})
	t.Run("its call never left", func(*testing.T) {
		id := f.detach(f.scope)
		f.resume(id).Abandon()
		f.write("d", "1")
		f.changes(f.rollback(id, Rollback{}).Changes)
	})
	t.Run("its second process dies", func(*testing.T) {
		id := f.detach(f.scope)
		f.write("e", "1")
		w := f.resume(id)
		f.end(w)
		w.die()
		f.call(func() {})
		f.wasAmended(id, "created e")
	})
	f.noWindowIsOpen()
}

// rewrite edits a stored window, to stand for the passing of time.
func (f *fixture) rewrite(id string, edit func(*record)) {
	f.Helper()
	n, err := parseID(id)
	f.must(err)
	f.must(f.store.locked(background, func() error {
		r, err := f.store.records.load(n)
		if err != nil {
			return err
		}
		edit(r)
		return f.store.records.save(r)
	}))
}

func TestFormatterIsAddedToTheCall(t *testing.T) {
	for name, tree := range map[string]bool{"paths": false, "tree": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, true)
			f.keepOutside()
			f.write("a", "1")
			f.write("b", "1")
			f.write("c", "1")
			scope := Scope{}
			if tree {
				scope = f.scope
			}
			id := f.detach(scope, "a", "b", "c", "d/e")
			for _, name := range []string{"a", "b", "c", "d/e"} {
				f.write(name, "2")
			}
			f.finish(id)
			later := f.detach(Scope{}, "c")
			f.write("c", "a later call's")
			f.finish(later)
			f.write("a", "formatted")
			f.write("b", "1")
			f.write("d/mine", "a person's")
			for _, want := range [][]string{{"modified a"}, nil} {
				r, err := f.resume(id).EndNamed()
				f.must(err)
				f.changes(r.Changes, want...)
			}
			f.finish(f.detach(scope, "a"))
			if slices.Contains(f.outsideChanges(), "modified a") {
				t.Fatal("the formatter's edit is also an outside change")
			}
			f.rollback(later, Rollback{})
			f.changes(f.rollback(id, Rollback{}).Changes, "modified a", "modified c", "deleted d/e")
			f.holds("a", "1")
		})
	}
}

func TestDetachedCallSurvivesADamagedIndex(t *testing.T) {
	f := newFixture(t, true)
	f.write("a", "1")
	id := f.detach(Scope{}, "a")
	f.must(f.store.locked(background, f.store.objects.writeIndex))
	index, err := os.ReadFile(f.store.objects.path("index"))
	f.must(err)
	f.must(f.store.Close())
	clear(index[len(index)-8-2*rowSize:])
	f.write(f.store.objects.path("index"), string(index))
	f.write("a", "2")
	f.changes(f.finish(id).Changes, "modified a")
	f.rollback(id, Rollback{})
	f.holds("a", "1")
}

func TestOptionalPathsAreLeftOutToFit(t *testing.T) {
	for name, limits := range map[string]Limits{"files": {MaxFiles: 5}, "bytes": {MaxBytes: 5}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, true)
			f.write("a", "1")
			f.write("small/s", "1")
			asked := 0
			f.scope.Limits, f.scope.Optional = limits, func(context.Context) []string { asked++; return []string{"small", "out[1]/", "gone"} }
			f.call(func() {})
			for i := range 9 {
				f.write(fmt.Sprint("out[1]/", i), "1")
			}
			for _, want := range [][]string{{"out[1]"}, nil} {
				f.store = f.open()
				w := f.begin("out[1]/0")
				f.write("small/s", fmt.Sprint(len(want)+2))
				f.write("out[1]/0", fmt.Sprint(len(want)+2))
				r := f.end(w)
				w.Close()
				f.changes(r.Changes, "modified out[1]/0", "modified small/s stray")
				f.notes(r.Uncovered, Note{"out[1]", "too large"})
				if !slices.Equal(w.Omitted(), want) || asked != 1 {
					t.Fatal(w.Omitted(), asked)
				}
			}
			for i := range 9 {
				f.write(fmt.Sprint("src/", i), "1")
			}
			_, err := f.store.Begin(background, f.scope)
			f.fails(err, "max_"+name, "src")
		})
	}
}

func TestUnendedCallKeepsAChangeThatALaterCallIsUnsureOf(t *testing.T) {
	f := newFixture(t, true)
	unended, later := f.detach(f.scope), f.detach(f.scope)
	f.write("a", "either's")
	f.changes(f.finish(later).Changes, "created a uncertain")
	w := f.resume(unended)
	defer w.Close()
	r, err := w.End(false)
	f.must(err)
	f.changes(r.Changes, "created a uncertain")
}
