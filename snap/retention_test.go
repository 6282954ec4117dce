package snap

import (
	"errors"
	"testing"
	"time"
)

const day = 24 * time.Hour

// backdate moves every window into the past, which to the store is the same as a clock that leaps ahead.
func (f *fixture) backdate(by time.Duration, ids ...*string) {
	f.Helper()
	s := f.store
	f.must(s.locked(background, func() error {
		windows, err := s.records.later(0)
		f.must(err)
		var moved horizon
		for _, r := range windows {
			moved.first = r.id + 1
			r.id = earlier(r.id, by)
			moved.spared = append(moved.spared, r.id)
			f.must(s.records.save(r))
		}
		f.must(s.objects.set(windowKey(0), moved.encode(), nil))
		return s.objects.writeIndex()
	}))
	for _, id := range ids {
		n, err := parseID(*id)
		f.must(err)
		*id = formatID(earlier(n, by))
	}
}

func TestClockThatLeapsAheadPrunesNothing(t *testing.T) {
	f := newFixture(t, true)
	first, _ := f.call(func() { f.write("a", "1") })
	second, _ := f.call(func() { f.write("b", "1") })
	f.backdate(40*day, &first, &second)
	f.call(func() { f.write("c", "1") })
	f.must(f.store.Close())
	for _, id := range []string{first, second} {
		f.rollback(id, Rollback{DryRun: true})
	}

	// A person who asks for a prune is taken at their clock's word.
	_, err := f.store.Prune(background, Limits{})
	f.must(err)
	if _, err := f.try(second, Rollback{}); !errors.Is(err, ErrPruned) {
		t.Fatal(err)
	}
}

func TestTrustedNow(t *testing.T) {
	now := idOfNow()
	ago := func(d time.Duration) uint64 { return earlier(now, d) }
	for name, c := range map[string]struct {
		ids  []uint64
		want uint64
	}{
		"a new store":            {[]uint64{ago(time.Hour)}, now},
		"daily use":              {[]uint64{ago(50 * time.Hour), ago(30 * time.Hour), ago(10 * time.Hour)}, now},
		"a leap":                 {[]uint64{ago(41 * day), ago(40 * day), ago(time.Second)}, ago(40 * day)},
		"a day after an absence": {[]uint64{ago(41 * day), ago(25 * time.Hour), ago(2 * time.Hour)}, now},
		"the clock put right":    {[]uint64{ago(time.Hour), now + uint64((40 * day).Microseconds())}, now},
	} {
		if got := trustedNow(c.ids); got < c.want || got > c.want+uint64(time.Hour.Microseconds()) {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

func TestRecentCallsComeBeforeOldRollbacks(t *testing.T) {
	t.Parallel()
	const size, limit = 200_000, 2_000_000
	for _, forced := range []bool{false, true} {
		f := newFixture(t, true)
		f.scope.MaxStore = limit
		f.write("small", "8 bytes.")
		var rollbacks []string
		for i := range byte(12) {
			id, _ := f.call(func() { f.write("big", noise(i, size)) })
			if forced {
				f.write("big", noise(100+i, size))
			}
			rollbacks = append(rollbacks, f.rollback(id, Rollback{Force: forced}).ID)
		}
		deletion, _ := f.call(func() { f.remove("small") })
		f.call(func() { f.write("other", noise(50, 2*size)) })
		f.call(func() { f.write("last", "x") })
		f.must(f.store.Close())
		reserved, err := f.store.Reserved(background)
		f.must(err)

		if !forced && (f.size() > limit || reserved > 0) || forced && reserved < 12*size {
			t.Fatalf("forced %v: the store has %d bytes, and %d are reserved", forced, f.size(), reserved)
		}
		f.rollback(deletion, Rollback{})
		f.holds("small", "8 bytes.")
		if forced {
			f.rollback(rollbacks[0], Rollback{})
			f.holds("big", noise(100, size))
		}
	}
}

// A wrapper that has been told to end must not wait for a prune, however long that would take.
func TestCloseLeavesALongPruneToTheNextProcess(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	f.scope.Keep = time.Millisecond
	f.call(func() { f.write("a", noise(1, 100_000)) })
	f.call(func() { f.remove("a") })
	last, _ := f.call(func() { f.write("b", "1") })
	time.Sleep(5 * time.Millisecond)
	f.store.Recover()
	f.store.objects.fault = func(op string) error {
		if op == "create" { // of the pack that the prune copies into
			time.Sleep(3 * pruneAtClose) // well past the deadline, whose timer may fire late
		}
		return nil
	}
	f.must(f.store.Close())
	if f.sound(); f.size() < 100_000 {
		t.Fatal("the prune went on")
	}
	_, err := f.open().Prune(background, f.scope.Limits)
	if f.must(err); f.size() > 50_000 {
		t.Fatal(f.size())
	}
	f.rollback(last, Rollback{})
}
