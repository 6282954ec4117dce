package state

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// race runs try in n goroutines, and returns how many got true.
func race(n int, try func() bool) int {
	var wins atomic.Int32
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if try() {
				wins.Add(1)
			}
		})
	}
	wg.Wait()
	return int(wins.Load())
}

func TestBucketsAreTakenTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		agent, tool := Rate{"agent", 3, time.Minute}, Rate{"tool", 1, time.Hour}
		want := func(s *Store, want Shortage, rates ...Rate) {
			t.Helper()
			got := must(s.Take(rates...))
			if got == nil {
				got = &Shortage{}
			}
			if *got != want {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		want(s.Peek(), Shortage{}, agent, tool)
		want(s, Shortage{}, agent, tool)
		want(s.Peek(), Shortage{tool, time.Hour}, agent, tool)
		want(s, Shortage{tool, time.Hour}, agent, tool)
		want(s, Shortage{}, agent)
		want(s, Shortage{}, agent)
		want(s, Shortage{agent, 20 * time.Second}, agent)
		want(s, Shortage{tool, time.Hour}, agent, tool)
		time.Sleep(20 * time.Second)
		want(s, Shortage{}, agent)
		want(s, Shortage{}, Rate{"tool", 2, time.Hour})
	})
}

func TestRacersShareOneBucket(t *testing.T) {
	s := newStore(t)
	if passed := race(30, func() bool { return must(Open(s.dir, nil).Take(Rate{"k", 7, 24 * time.Hour})) == nil }); passed != 7 {
		t.Errorf("%d calls passed", passed)
	}
}

func TestClockSetBackCostsOneToken(t *testing.T) {
	buckets, start := map[string]Rate{"k": {"k", 1, time.Minute}}, time.Unix(1e9, 0)
	var doc ratesDoc
	doc.take(buckets, start.AddDate(1, 0, 0))
	if short, changed := doc.take(buckets, start); short.Retry != time.Minute || !changed {
		t.Errorf("got %v, changed %v", short, changed)
	}
	if short, _ := doc.take(buckets, start.Add(time.Minute)); short != nil {
		t.Errorf("still short: %v", short)
	}
}

func TestBucketMatchesACountOfTokens(t *testing.T) {
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		count, refill := rapid.IntRange(1, 6).Draw(t, "count"), rapid.IntRange(1, 5).Draw(t, "seconds a token")
		buckets := map[string]Rate{"k": {"k", count, time.Duration(count*refill) * time.Second}}
		var doc ratesDoc
		now, credit := time.Unix(1e9, 0), count*refill
		for _, gap := range rapid.SliceOf(rapid.IntRange(0, 4)).Draw(t, "gaps") {
			now, credit = now.Add(time.Duration(gap)*time.Second), min(credit+gap, count*refill)
			short, _ := doc.take(buckets, now)
			if (short == nil) != (credit >= refill) || short != nil && short.Retry != time.Duration(refill-credit)*time.Second {
				t.Fatalf("with %d s of credit: %v", credit, short)
			}
			if short == nil {
				credit -= refill
			}
		}
	})
}
