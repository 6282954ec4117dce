package snap

import (
	"errors"

	"github.com/gofrs/flock"
)

// An amendment is changes that the caller of a window has not been told of.
type amendment struct {
	id      uint64
	result  Result
	marker  *flock.Flock // of an orphan, else nil
	outside bool         // it goes to Options.Outside
}

// amendments wait here while the store is locked, because Options.Amended may use the store.
type amendments struct{ pending []amendment }

func (a *amendments) add(one amendment) { a.pending = append(a.pending, one) }

func (a *amendments) take() []amendment {
	pending := a.pending
	a.pending = nil
	return pending
}

// amend adds the changes that came with no event to the windows that were
// measured from events. A window that was over before the file's ctime is left alone.
func (t *tracker) amend() error {
	if len(t.unannounced) == 0 {
		return nil
	}
	for _, w := range t.unverified {
		var missed []*node
		for n, was := range t.unannounced {
			if n.kind != absent && !was.same(n.entry) && n.stamp.ctime <= w.ended {
				missed = append(missed, n)
			}
		}
		if len(missed) > 0 {
			if err := t.scanner.amend(w.id, missed); err != nil && !errors.Is(err, ErrPruned) && !errors.Is(err, errDamaged) {
				return err
			}
		}
	}
	clear(t.unannounced)
	return nil
}

func (s *scanner) amend(id uint64, missed []*node) error {
	r, err := s.records.load(id)
	if err != nil {
		return err
	}
	added := &delta{objects: s.objects, before: r.before, after: r.after, changes: map[string]change{}}
	for _, n := range missed {
		c := change{path: n.path(), after: n.entry}
		c.before, err = s.objects.lookup(r.before, c.path)
		if err != nil {
			return err
		}
		c.before = c.before.shallow()
		if c.before.covered() {
			r.override(c)
			added.set(c)
		}
	}
	if err := s.records.save(r); err != nil || len(added.changes) == 0 {
		return err
	}
	s.amendments.add(amendment{id: id, result: s.tree.result(r, added)})
	return nil
}
