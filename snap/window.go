package snap

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// A Window is one call's claim on the covered files. Every window must be closed.
type Window struct {
	store        *Store
	id           uint64
	release      func() // gives up the turn; safe to repeat
	detached     bool
	omitted      []string
	began        time.Time
	timer        *time.Timer // nil if it is detached
	turnReleased atomic.Bool

	mu       sync.Mutex
	marker   *flock.Flock // nil once the window is closed
	measured bool
}

// Begin waits for the turn, across goroutines and processes, and captures the
// scope. The capture is durable when it returns. The turn lasts until the window
// is closed, or for 5 seconds.
func (s *Store) Begin(ctx context.Context, scope Scope) (*Window, error) {
	ctx = withMaxWait(ctx, scope.MaxWait)
	release, err := s.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	w := &Window{store: s, release: release}
	if err := s.locked(ctx, func() error { return w.begin(ctx, scope) }); err != nil {
		release()
		return nil, err
	}
	s.turn.setDeadline(s.turn.length)
	w.began = time.Now()
	w.timer = time.AfterFunc(s.turn.length, w.releaseTurn)
	return w, nil
}

// budget is the most that measuring one window may store.
func (l Limits) budget() int64 { return min(l.MaxBytes, l.MaxStore) }

func (w *Window) locked(ctx context.Context, work func() error) error {
	if w.detached {
		return w.store.lockedQuickly(ctx, work)
	}
	return w.store.locked(ctx, work)
}

// ID names the window to any process, for as long as the store keeps it.
func (w *Window) ID() string { return formatID(w.id) }

// hasTurn also goes by the clock: after a stop, the timer may not have fired yet.
func (w *Window) hasTurn() bool {
	return !w.turnReleased.Load() && time.Since(w.began) < w.store.turn.length
}

func (w *Window) releaseTurn() {
	w.turnReleased.Store(true)
	w.release()
}

// End measures what has changed since Begin. If the call was answered, the turn
// is kept until Close, so that nothing comes between End and Undo. If it was not,
// the turn is given up at once and the window is shared. End may be called again,
// even after Close, when the tool may have gone on writing: it then returns all
// the changes since Begin, less those that later calls have made their own.
func (w *Window) End(answered bool) (result Result, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, ctx := w.store, context.Background()
	err = w.locked(ctx, func() error {
		if !answered {
			w.releaseTurn() // the next call captures under this same lock, and so after the measurement
		}
		r, err := s.records.load(w.id)
		if err != nil {
			return err
		}
		if r.coversTree() {
			err = s.objects.checkIndex() // it is little beside the walk
		}
		err = cmp.Or(err, w.attach())
		if err != nil {
			return err
		}
		late := r.ended != 0 || w.detached && !answered
		r.shared = r.shared || late || !answered || !w.detached && (w.marker == nil || !w.hasTurn())
		r.uncertain = r.uncertain || !answered
		d, err := s.scanner.measure(ctx, r, late)
		if err == nil {
			err = s.records.save(r)
		}
		if err != nil {
			return err
		}
		w.measured = true
		result = s.tree.result(r, d)
		return nil
	})
	if !answered {
		w.releaseTurn()
	}
	s.idle.arm()
	return result, err
}

// Abandon closes a window whose call never left. It has no changes.
func (w *Window) Abandon() {
	defer w.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	// A record that stays open does no harm: with no marker, nothing measures it unasked.
	w.measured = true
	_ = w.locked(context.Background(), func() error {
		r, err := w.store.records.load(w.id)
		err = cmp.Or(err, w.attach())
		if err != nil || r.ended != 0 {
			return err
		}
		r.ended = time.Now().UnixNano()
		return w.store.records.save(r)
	})
}

// Close gives up the turn. A window that End has not measured counts as
// interrupted, unless it is detached. Record End's result first: if the process dies before Close,
// another reports the changes to Options.Amended.
func (w *Window) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marker != nil && w.measured {
		w.store.markers.drop(w.marker)
	} else if w.marker != nil {
		_ = w.marker.Unlock() // the file stays, for recovery to find
	}
	w.marker = nil
	if w.timer != nil {
		w.timer.Stop()
	}
	w.releaseTurn()
}
