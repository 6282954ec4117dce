package snap

import (
	"context"
	"errors"
	"time"
)

// maintain does the work that no call needs to wait for: it closes orphans, looks
// for what the watcher missed, saves the caches, prunes, and syncs.
func (s *Store) maintain(ctx context.Context) error {
	return s.withMutex(ctx, func() error {
		// With no window open, other processes are spared the lock.
		if open, _ := s.markers.list(); len(open) > 0 && s.recoverWhenIdle.Load() {
			err := s.withFileLock(ctx, func() error {
				_, err := s.recovery.closeOrphans(ctx)
				return err
			})
			if err != nil {
				return err
			}
		}
		if s.limits == nil {
			return nil
		}
		// The walk reads only metadata, so other processes need not wait for it.
		walked, err := s.scanner.walkUnverified(ctx, *s.limits)
		if err != nil {
			return err
		}
		return s.withFileLock(ctx, func() error {
			if s.objects.last == nil {
				return nil // the store has been deleted
			}
			if err := s.scanner.persist(ctx, walked, *s.limits); err != nil {
				return err
			}
			return s.pruneIfDue(ctx, *s.limits)
		})
	})
}

// walkUnverified walks the trackers that have measured a window from events alone, and returns them.
func (s *scanner) walkUnverified(ctx context.Context, limits Limits) (walked []*tracker, err error) {
	for _, t := range s.trackers {
		if len(t.unverified) == 0 {
			continue
		}
		_, err := t.refresh(ctx, true, nil, limits.MaxFiles+10_000)
		if errors.Is(err, errOverrun) {
			t.set(t.top, entry{})
		} else if err != nil {
			return nil, err
		}
		walked = append(walked, t)
	}
	return walked, nil
}

// persist stores what the walks found that no event had announced, and saves the stat caches that are due.
func (s *scanner) persist(ctx context.Context, walked []*tracker, limits Limits) error {
	for _, t := range walked {
		if len(t.unannounced) > 0 {
			if err := t.commit(ctx, new(limits.budget())); err != nil {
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
	return nil
}

// pruneAtClose is how long a prune may keep a process that has been told to end.
const pruneAtClose = 500 * time.Millisecond

// pruneIfDue leaves everything in the packs durable, pruned or not.
func (s *Store) pruneIfDue(ctx context.Context, limits Limits) error {
	// A process that recovers when idle also prunes then, so it or its like will finish this one.
	if s.waiter.closing.Load() && s.recoverWhenIdle.Load() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pruneAtClose)
		defer cancel()
	}
	due, err := s.pruner.overdue(ctx, limits)
	if err == nil && (due || s.pruner.nearCap(limits)) {
		_, err = s.pruner.prune(ctx, limits, false, nil)
	}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if s.objects.indexDue() {
		return s.objects.writeIndex()
	}
	return s.objects.sync()
}
