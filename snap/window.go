package snap

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// A Window is one call's claim on the covered files. Every window must be closed.
type Window struct {
	store   *Store
	id      uint64
	release func() // gives up the turn; safe to repeat
	began   time.Time
	timer   *time.Timer
	lapsed  atomic.Bool

	mu       sync.Mutex
	marker   *flock.Flock // nil once the window is closed
	measured bool
}

// Begin waits for the turn, across goroutines and processes, and captures the
// scope. The capture is durable when it returns. The turn lasts until the window
// is closed, or for 5 seconds.
func (s *Store) Begin(ctx context.Context, scope Scope) (*Window, error) {
	release, err := s.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	w := &Window{store: s, release: release}
	if err := s.locked(ctx, func() error { return w.begin(ctx, scope) }); err != nil {
		release()
		return nil, err
	}
	s.setDeadline(s.turnLength)
	w.began = time.Now()
	w.timer = time.AfterFunc(s.turnLength, w.lapse)
	return w, nil
}

func (w *Window) begin(ctx context.Context, scope Scope) error {
	s, limits := w.store, scope.filled()
	s.limits = &limits
	s.forgetIdle()
	others, err := s.settle(ctx)
	if err != nil {
		return err
	}
	c, err := s.surveyWithin(ctx, scope, !s.noWatcher)
	if err != nil {
		return err
	}
	r := &record{shared: others > 0, budget: limits.budget(), exclude: c.rules.globs, named: s.withTargets(scope.Named), files: s.withTargets(scope.Files)}
	if r.before, err = c.commit(limits.MaxBytes); err != nil {
		return err
	}
	r.gaps = c.gaps()
	if s.crowded(limits) {
		if _, err := s.prune(ctx, limits, false, r); errors.Is(err, errNoRoom) {
			return c.tooBig("more than the store may, "+byteSize(limits.MaxStore), "max_store", false)
		} else if err != nil {
			return err
		}
	}
	if s.objects.indexDue() {
		if err := s.objects.writeIndex(); err != nil {
			return err
		}
	}
	w.marker, err = s.open(r)
	w.id = r.id
	return err
}

// budget is the most that measuring one window may store.
func (l Limits) budget() int64 { return min(l.MaxBytes, l.MaxStore) }

// open gives a window its id, and makes it and all its objects durable.
func (s *Store) open(r *record) (*flock.Flock, error) {
	r.id = s.objects.nextID()
	marker := newFlock(s.objects.path("open", formatID(r.id)))
	_ = unix.Rename(s.objects.path(spareMarker), marker.Path()) // failing that, Lock makes a file
	err := s.objects.attempt("create", marker.Lock)
	if err == nil {
		err = s.save(r)
	}
	if err == nil {
		err = s.objects.sync()
	}
	if err != nil {
		s.dropMarker(marker) // nothing ran, so there is nothing to measure
		return nil, err
	}
	return marker, nil
}

// running reports whether a window has its marker.
func (s *Store) running(id uint64) bool {
	_, err := os.Lstat(s.objects.path("open", formatID(id)))
	return err == nil
}

// One file serves as the marker of call after call: a rename costs a fraction of a new inode.
const spareMarker = "spare"

func (s *Store) dropMarker(marker *flock.Flock) {
	_ = unix.Rename(marker.Path(), s.objects.path(spareMarker)) // settle removes one that is left
	_ = marker.Unlock()
}

// ID names the window to any process, for as long as the store keeps it.
func (w *Window) ID() string { return formatID(w.id) }

// hasTurn also goes by the clock: after a stop, the timer may not have fired yet.
func (w *Window) hasTurn() bool { return !w.lapsed.Load() && time.Since(w.began) < w.store.turnLength }

func (w *Window) lapse() {
	w.lapsed.Store(true)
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
	shared := !answered || w.measured || w.marker == nil
	err = s.locked(ctx, func() error {
		if !answered {
			w.lapse() // the next call captures under this same lock, and so after the measurement
		}
		r, err := s.load(w.id)
		if err != nil {
			return err
		}
		r.shared = r.shared || shared || !w.hasTurn()
		d, err := s.measure(ctx, r, r.ended != 0)
		if err == nil {
			err = s.save(r)
		}
		if err != nil {
			return err
		}
		w.measured = true
		result = s.result(r, d)
		return nil
	})
	if !answered {
		w.lapse()
	}
	s.armQuiet()
	return result, err
}

// Abandon closes a window whose call never left. It has no changes.
func (w *Window) Abandon() {
	defer w.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	// A record that stays open does no harm: with no marker, nothing measures it unasked.
	w.measured = true
	_ = w.store.locked(context.Background(), func() error {
		r, err := w.store.load(w.id)
		if err != nil || r.ended != 0 {
			return err
		}
		r.ended = time.Now().UnixNano()
		return w.store.save(r)
	})
}

// Close gives up the turn. A window that End has not measured counts as
// interrupted. Record End's result first: if the process dies before Close,
// another reports the changes to Options.Amended.
func (w *Window) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marker != nil && w.measured {
		w.store.dropMarker(w.marker)
	} else if w.marker != nil {
		_ = w.marker.Unlock() // the file stays, for settle to find
	}
	w.marker = nil
	w.timer.Stop()
	w.lapse()
}
