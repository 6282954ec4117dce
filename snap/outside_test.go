package snap

import (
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
