package state

import (
	"fmt"
	"maps"
	"time"
)

// A Rate is a bucket of Count tokens that refills evenly over Period. A Count
// of zero means no limit. A Key with another Count or Period is another
// bucket, so an edit to the policy takes hold at once.
type Rate struct {
	Key    string
	Count  int
	Period time.Duration
}

// A Shortage says which bucket was empty, and for how long it will be.
type Shortage struct {
	Rate  Rate
	Retry time.Duration
}

// A bucket is stored as the time at which it will be full; a full one is not stored.
type ratesDoc struct {
	Full map[string]time.Time `json:"full"`
}

// Take takes one token from every bucket, or from none. If any is empty it
// returns the one with the longest wait. With no limit it touches no file.
func (s *Store) Take(rates ...Rate) (short *Shortage, err error) {
	buckets := bucketsOf(rates)
	if len(buckets) == 0 {
		return nil, nil
	}
	f := file[ratesDoc](s, "rates.json", "refills every rate limit")
	f.NoSync = true
	err = f.Update(func(doc *ratesDoc) (changed bool) {
		short, changed = doc.take(buckets, now())
		return changed
	})
	return short, err
}

// Buckets are rates in memory, for calls that are judged again. The zero value has every bucket full.
type Buckets struct{ doc ratesDoc }

// Take is [Store.Take] at a given time.
func (b *Buckets) Take(at time.Time, rates ...Rate) *Shortage {
	short, _ := b.doc.take(bucketsOf(rates), at)
	return short
}

// Bucket names the rate's bucket.
func (r Rate) Bucket() string { return fmt.Sprintf("%d/%v %+q", r.Count, r.Period, r.Key) }

func bucketsOf(rates []Rate) map[string]Rate {
	buckets := map[string]Rate{}
	for _, r := range rates {
		if r.Count > 0 {
			buckets[r.Bucket()] = r
		}
	}
	return buckets
}

func (doc *ratesDoc) take(buckets map[string]Rate, now time.Time) (short *Shortage, changed bool) {
	maps.DeleteFunc(doc.Full, func(_ string, full time.Time) bool { return !full.After(now) })
	next := map[string]time.Time{}
	for name, r := range buckets {
		debt := max(doc.Full[name].Sub(now), 0)
		if debt > r.Period {
			// The clock was set back. A bucket cannot be emptier than empty.
			debt, doc.Full[name], changed = r.Period, now.Add(r.Period), true
		}
		cost := r.Period / time.Duration(r.Count)
		if wait := debt - (r.Period - cost); wait > 0 && (short == nil || wait > short.Retry) {
			short = &Shortage{r, wait}
		}
		next[name] = now.Add(debt).Add(cost)
	}
	if short != nil {
		return short, changed
	}
	if doc.Full == nil {
		doc.Full = next
	} else {
		maps.Copy(doc.Full, next)
	}
	return nil, true
}
