package snap

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// A lock is a queue within the process, and a file lock between processes. The
// kernel frees that when its holder dies, so none is ever stale.
type lock struct {
	path  string
	queue chan struct{}
}

func newLock(path string) lock { return lock{path, make(chan struct{}, 1)} }

func (l lock) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case l.queue <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lock) leave() { <-l.queue }

func newFlock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDONLY|unix.O_NOFOLLOW), flock.SetPermissions(0o600))
}

// lockFile opens the file afresh each time, in case the store has been deleted.
func (l lock) lockFile(ctx context.Context) (func(), error) {
	f := newFlock(l.path)
	unlock := func() { _ = f.Unlock() } // closing the file unlocks it whatever happens
	if ok, err := f.TryLock(); ok || err != nil {
		return unlock, err
	}
	got := make(chan error)
	go func() {
		err := f.Lock()
		select {
		case got <- err:
		case <-ctx.Done():
			unlock()
		}
	}()
	select {
	case err := <-got:
		return unlock, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// takeTurn waits until no other call or rollback is at work. It creates the store.
func (s *Store) takeTurn(ctx context.Context) (release func(), err error) {
	s.quiet.interrupt()
	if err := s.turn.enter(ctx); err != nil {
		return nil, err
	}
	var unlock func()
	if err = os.MkdirAll(s.objects.path("open"), 0o700); err == nil {
		unlock, err = s.lockTurn(ctx)
	}
	if err != nil {
		s.turn.leave()
		return nil, s.explain(err)
	}
	return sync.OnceFunc(func() {
		unlock()
		s.turn.leave()
		s.armQuiet()
	}), nil
}

// A holder gives up the turn by its own timer, which does not run while its
// process is stopped. So the turn's file has the deadline as its mtime, and a
// waiter that finds that well past replaces the file.
func (s *Store) setDeadline(after time.Duration) {
	_ = os.Chtimes(s.turn.path, time.Time{}, time.Now().Add(after)) // a store that refuses this refuses the capture too
}

const noDeadline = 24 * time.Hour

func (s *Store) lockTurn(ctx context.Context) (func(), error) {
	for {
		before, _ := os.Lstat(s.turn.path)
		wait, cancel := context.WithCancel(ctx)
		go s.watchTurn(wait, before, cancel)
		unlock, err := s.turn.lockFile(wait)
		replaced := wait.Err() != nil && ctx.Err() == nil
		if cancel(); err != nil && !replaced {
			return nil, err
		} else if err != nil {
			continue
		}
		if now, _ := os.Lstat(s.turn.path); os.SameFile(before, now) {
			s.setDeadline(noDeadline)
			return unlock, nil
		}
		unlock()
	}
}

// watchTurn calls replaced once the turn's file is no longer the one that is waited for.
func (s *Store) watchTurn(ctx context.Context, awaited os.FileInfo, replaced func()) {
	grace := s.turnLength / 5
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(grace):
		}
		now, _ := os.Lstat(s.turn.path)
		if !os.SameFile(awaited, now) || time.Since(now.ModTime()) > grace && os.Remove(s.turn.path) == nil {
			replaced()
		}
	}
}
