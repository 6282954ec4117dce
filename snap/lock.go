package snap

import (
	"context"
	"os"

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
