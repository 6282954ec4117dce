package ledger

import (
	"iter"
	"slices"
)

// Records yields the records of some kinds, oldest first, each as it was
// written and with nothing merged into it. It is much quicker than [Source.Calls].
func (s Source) Records(kinds ...Kind) iter.Seq2[*Call, error] {
	return s.reading(func(r *reader, yield func(*Call) bool) error {
		for e, err := range r.records(0) {
			if err != nil {
				return err
			}
			if !slices.Contains(kinds, e.kind) {
				continue
			}
			c, err := newCall(e.text)
			if err != nil || !yield(c) {
				return err
			}
		}
		return nil
	})
}
