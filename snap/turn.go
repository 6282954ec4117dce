package snap

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/grit-mcp/grit/internal/base/backup"
)

// The turn lets one call or rollback at a time work on the files, so that each change has one author.
type turn struct {
	lock
	backup *backup.Backup
	length time.Duration // how long a call may keep it; tests change this
}

// takeTurn waits until no other call or rollback is at work. It creates the store.
func (s *Store) takeTurn(ctx context.Context) (release func(), err error) {
	s.idle.preempt()
	if err := s.turn.enter(ctx); err != nil {
		return nil, err
	}
	unlock, err := s.objects.lockWhole(ctx, func(ctx context.Context) (*flock.Flock, error) {
		if err := os.MkdirAll(s.markers.dir(), 0o700); err != nil {
			return nil, err
		}
		return s.turn.acquire(ctx)
	})
	if err != nil {
		s.turn.leave()
		return nil, s.objects.explain(err)
	}
	return sync.OnceFunc(func() {
		unlock()
		s.turn.leave()
		s.idle.arm()
	}), nil
}

// heldHere reports whether a goroutine of this process has the turn, or is next to get it.
func (t *turn) heldHere() bool { return len(t.queue) > 0 }

// setDeadline tells other processes when the turn ends. A holder gives it up by its
// own timer, which does not run while its process is stopped. So the turn's file has
// the deadline as its mtime, and a waiter that finds that well past replaces the file.
func (t *turn) setDeadline(after time.Duration) {
	_ = os.Chtimes(t.path, time.Time{}, time.Now().Add(after)) // a store that refuses this refuses the capture too
}

const noDeadline = 24 * time.Hour

// acquire locks the turn's file, and starts again whenever that file is replaced.
func (t *turn) acquire(ctx context.Context) (*flock.Flock, error) {
	for {
		before, _ := os.Lstat(t.path)
		wait, cancel := context.WithCancel(ctx)
		go t.watch(wait, before, cancel)
		held, err := t.lockFile(wait)
		replaced := wait.Err() != nil && ctx.Err() == nil
		cancel()
		if err != nil && !replaced {
			return nil, err
		} else if err != nil {
			continue
		}
		if now, _ := os.Lstat(t.path); os.SameFile(before, now) {
			t.setDeadline(noDeadline)
			return held, nil
		}
		_ = held.Unlock() // closing the file unlocks it whatever happens
	}
}

// watch calls replaced once the turn's file is no longer the one that is waited for.
func (t *turn) watch(ctx context.Context, awaited os.FileInfo, replaced func()) {
	grace := t.length / 5
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(grace):
		}
		now, _ := os.Lstat(t.path)
		if !os.SameFile(awaited, now) {
			replaced()
		} else if time.Since(now.ModTime()) > grace {
			if err := t.removeOverdue(now); err == nil {
				replaced()
			}
		}
	}
}

// removeOverdue leaves alone a file that another waiter has made in the overdue one's place.
func (t *turn) removeOverdue(overdue os.FileInfo) error {
	return t.backup.Remove(t.path, func() error {
		now, err := os.Lstat(t.path)
		if os.SameFile(overdue, now) {
			err = os.Remove(t.path)
		}
		return ignoreMissing(err)
	})
}
