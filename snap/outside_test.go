package snap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// outsideChanges returns, and forgets, the outside changes reported so far.
func (f *fixture) outsideChanges() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := f.outside
	f.outside = nil
	return found
}

func (f *fixture) foundOutside(want ...string) {
	f.Helper()
	if got := f.outsideChanges(); !slices.Equal(got, want) {
		f.Fatalf("the outside changes are %q, want %q", got, want)
	}
}

func TestChangeBetweenCallsGetsAWindow(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.keepOutside()
		f.write("a", "1")
		first, _ := f.call(func() { f.write("b", "1") })
		f.foundOutside()
		f.remove("a")
		f.write("c", "mine")
		_, r := f.call(func() {})
		f.changes(r.Changes)
		f.foundOutside("deleted a", "created c")

		report, _ := f.try(first, Rollback{AndLater: true})
		f.notes(report.Conflicts, Note{"a", "changed by no call"}, Note{"c", "changed by no call"})
		f.rollback(f.outsideID, Rollback{Paths: []string{"a"}})
		f.holds("a", "1")
		f.call(func() {})
		f.foundOutside()
		f.sound()
	})
}

func TestWhatGritDidIsNotOutside(t *testing.T) {
	f := newFixture(t, true)
	f.keepOutside()
	f.write("a", "1")
	id, _ := f.call(func() { f.write("a", "2") })
	f.rollback(id, Rollback{})
	write := f.detach(Scope{}, "d/b")
	f.write("d/b", "1")
	f.finish(write)
	f.begin().Abandon()

	long := f.detach(f.scope)
	f.write("c", "1")
	f.call(func() {})
	f.write("e", "1")
	f.finish(long)
	f.must(f.store.locked(background, f.store.objects.writeIndex))

	cancelled := f.begin()
	_, err := cancelled.End(false)
	f.must(err)
	cancelled.Close()
	f.call(func() {})
	f.write("late", "1")
	f.end(cancelled)

	open := f.detach(Scope{}, "f")
	f.write("f", "1")
	f.call(func() {})
	f.finish(open)
	f.call(func() {})
	f.foundOutside()
}

func TestOutsideChangeStartsWhereTheLastCallLeftOff(t *testing.T) {
	f := newFixture(t, true)
	f.keepOutside()
	f.write("a", "1")
	f.call(func() {})
	f.write("a", "a person's")
	write := f.detach(Scope{}, "a")
	f.foundOutside("modified a")
	f.write("a", "a call's")
	f.finish(write)
	f.write("a", "1")
	f.call(func() {})
	f.foundOutside("modified a")
	f.rollback(f.outsideID, Rollback{})
	f.holds("a", "a call's")
}

// Calls of both kinds, a person and rollbacks take turns. Every change must be in
// exactly one window, so that undoing them all, newest first, passes through each state.
func TestEveryChangeHasOneWindow(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, seed%2 == 0)
		f.keepOutside()
		f.store.objects.disk = unsyncedDisk{}
		f.write("d/kept", "")
		names := []string{"a", "b", "d/c"}
		edit := func(name string) {
			if n := random.IntN(4); n == 0 {
				f.remove(name)
			} else {
				f.write(name, fmt.Sprint(n))
			}
		}
		f.call(func() {})
		var ids []string
		start := f.picture()
		note := func(id string) {
			if len(f.outsideChanges()) > 0 {
				ids = append(ids, f.outsideID)
			}
			ids = append(ids, id)
		}
		for range 20 {
			name := names[random.IntN(len(names))]
			switch random.IntN(5) {
			case 0:
				edit(name)
			case 1:
				id, _ := f.call(func() { edit(name) })
				note(id)
			case 2:
				id := f.detach(Scope{}, name)
				edit(name)
				f.finish(id)
				note(id)
			case 3:
				w := f.begin()
				edit(name)
				f.end(w)
				report, err := w.Undo(background, nil)
				f.must(err)
				w.Close()
				note(w.ID())
				note(report.ID)
			case 4:
				shell := f.detach(f.scope)
				note(shell)
				write := f.detach(Scope{}, "a")
				note(write)
				edit("a")
				edit("b")
				both := []string{shell, write}
				first := random.IntN(2)
				f.finish(both[first])
				f.finish(both[1-first])
			}
		}
		last, _ := f.call(func() {})
		note(last)
		for _, id := range slices.Backward(ids) {
			if id == "" {
				continue // an undo that had nothing to do
			}
			result, err := f.store.Changes(background, id)
			f.must(err)
			if report := f.rollback(id, Rollback{}); len(report.Changes) != len(result.Changes) {
				t.Fatalf("seed %d: a window had %q, and undoing it took %q", seed, summary(result.Changes), summary(report.Changes))
			}
		}
		f.looksLike(start)
	}
}
