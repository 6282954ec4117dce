package ledger

import (
	"iter"
	"slices"
	"time"
)

// Newest yields what [Source.Entries] does, newest first. Its cost follows how far it is read, and not the chain's length.
func (s Source) Newest() iter.Seq2[*Call, error] {
	return s.reading(func(r *reader, yield func(*Call) bool) error {
		return r.backward(func(e entry) ID { return e.seq }, yield)
	})
}

// NewestWithWindows yields the calls and rollbacks that have a snapshot window,
// newest first. It passes over long runs of other records without reading them.
func (s Source) NewestWithWindows() iter.Seq2[*Call, error] {
	return s.reading(func(r *reader, yield func(*Call) bool) error {
		return r.backward(func(e entry) ID { return undoList(e.lists()) }, func(c *Call) bool {
			return c.Window == "" || c.Kind == KindOutside || yield(c)
		})
	})
}

// backward merges one stretch of the chain after another, from the end. Given
// the last record that is not yet read, newest says where the next stretch ends.
func (r *reader) backward(newest func(entry) ID, yield func(*Call) bool) error {
	e, err := r.last()
	for length := ID(16); err == nil; length = min(2*length, 2*near) {
		to := min(newest(e), e.seq)
		if to == 0 {
			break
		}
		from := to - min(length, to) + 1
		var calls []*Call
		err = r.merge(from, to, func(c *Call) bool {
			calls = append(calls, c)
			return true
		})
		if err != nil {
			break
		}
		for _, c := range slices.Backward(calls) {
			if !yield(c) {
				return nil
			}
		}
		if from == 1 {
			break
		}
		e, err = r.seek(from - 1)
	}
	return err
}

// Rollbacks yields each rollback whose id is at least from, oldest first. It is much quicker than [Source.Calls].
func (s Source) Rollbacks(from ID) iter.Seq2[*Call, error] {
	return s.reading(func(r *reader, yield func(*Call) bool) error {
		start, err := r.seek(from)
		if err != nil {
			return err
		}
		for e, err := range r.records(start.start) {
			if err != nil {
				return err
			}
			if e.kind != KindRollback || e.seq < from {
				continue
			}
			c, err := r.find(e.seq)
			if err != nil || c != nil && !yield(c) {
				return err
			}
		}
		return nil
	})
}

// FirstSince returns the id from which on the records were made at or after t.
// It bisects, and so takes it that the clock was never set back past t.
func (s Source) FirstSince(t time.Time) (ID, error) {
	r, err := s.current()
	if err != nil {
		return 0, err
	}
	defer r.close()
	first := ID(1)
	for low, high := int64(0), r.size(); low < high; {
		middle := low + (high-low)/2
		e, err := r.first(middle)
		if err != nil {
			return 0, err
		}
		if e.seq == 0 {
			high = middle
			continue
		}
		stored, err := decode(e.text)
		if err != nil {
			return 0, err
		}
		if stored.Time.Before(t) {
			first, low = e.seq+1, e.end
		} else {
			high = middle
		}
	}
	return first, nil
}
