package snap

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// quiet schedules the work that is kept off a call's path.
type quiet struct {
	mu      sync.Mutex
	timer   *time.Timer
	cancel  context.CancelFunc // of the work, while it runs
	stopped bool
	running sync.WaitGroup
}

// interrupt makes the work give way, and reports whether any was running.
func (q *quiet) interrupt() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	cancel := q.cancel
	if q.cancel = nil; cancel != nil {
		cancel()
	}
	return cancel != nil
}

func (q *quiet) stop() {
	q.mu.Lock()
	q.stopped = true
	q.mu.Unlock()
	q.interrupt()
	q.running.Wait()
}

func (s *Store) armQuiet() {
	q := &s.quiet
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.timer == nil {
		q.timer = time.AfterFunc(s.quietAfter, s.onQuiet)
	} else {
		q.timer.Reset(s.quietAfter)
	}
}

func (s *Store) onQuiet() {
	q := &s.quiet
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	q.interrupt()
	q.mu.Lock()
	if q.stopped || len(s.turn.queue) > 0 { // the end of that turn sets the timer again
		q.mu.Unlock()
		return
	}
	q.cancel = cancel
	q.running.Add(1)
	q.mu.Unlock()
	defer q.running.Done()
	_ = s.tidy(ctx) // what is left undone is tried after the next call, and by Close, which reports it
}

// tidy looks for what the watcher missed, saves the caches, prunes, and syncs.
func (s *Store) tidy(ctx context.Context) error {
	return s.alone(ctx, func() error {
		if s.recovers.Load() {
			if err := s.recoverNow(ctx); err != nil {
				return err
			}
		}
		if s.limits == nil {
			return nil
		}
		var walked []*tracker
		for _, t := range s.trackers {
			if len(t.unverified) > 0 {
				// The walk reads only metadata, so other processes need not wait for it.
				if _, err := t.refresh(ctx, true, nil, s.limits.MaxFiles+10_000); errors.Is(err, errOverrun) {
					t.set(t.top, entry{})
				} else if err != nil {
					return err
				}
				walked = append(walked, t)
			}
		}
		return s.current(ctx, func() error { return s.tidyStore(ctx, walked) })
	})
}

func (s *Store) tidyStore(ctx context.Context, walked []*tracker) error {
	if s.objects.last == nil {
		return nil // the store has been deleted
	}
	for _, t := range walked {
		if budget := s.limits.budget(); len(t.suspects) > 0 {
			if err := t.commit(ctx, &budget); err != nil {
				return err
			}
		}
		t.unverified = nil
	}
	for _, t := range s.trackers {
		if t.cacheDue() && ctx.Err() == nil {
			if err := t.saveCache(); err != nil {
				return err
			}
		}
	}
	if s.crowded(*s.limits) || s.overdue(*s.limits) {
		if _, err := s.prune(ctx, *s.limits, false, nil); err != nil {
			return err
		}
	}
	if s.objects.indexDue() {
		return s.objects.writeIndex()
	}
	return s.objects.sync()
}

// amend adds the changes that came with no event to the windows that were
// measured from events. A window that was over before the file's ctime is left alone.
func (t *tracker) amend() error {
	if len(t.suspects) == 0 {
		return nil
	}
	for _, w := range t.unverified {
		var missed []*node
		for n, was := range t.suspects {
			if n.kind != absent && !was.same(n.entry) && n.stamp.ctime <= w.ended {
				missed = append(missed, n)
			}
		}
		if len(missed) > 0 {
			if err := t.store.amend(w.id, missed); err != nil && !errors.Is(err, ErrPruned) && !errors.Is(err, errDamaged) {
				return err
			}
		}
	}
	clear(t.suspects)
	return nil
}

func (s *Store) amend(id uint64, missed []*node) error {
	r, err := s.load(id)
	if err != nil {
		return err
	}
	added := &delta{changes: map[string]change{}}
	for _, n := range missed {
		c := change{path: n.path(), after: n.entry}
		if c.before, err = s.objects.lookup(r.before, c.path); err != nil {
			return err
		}
		if c.before = c.before.shallow(); c.before.covered() {
			r.overrides = append(slices.DeleteFunc(r.overrides, func(old change) bool { return old.path == c.path }), c)
			added.set(c)
		}
	}
	if err := s.save(r); err != nil || len(added.changes) == 0 {
		return err
	}
	s.amendments = append(s.amendments, amendment{id: id, result: s.result(r, added)})
	return nil
}
