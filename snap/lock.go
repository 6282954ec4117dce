package snap

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// A lock is a queue within the process, and a file lock between processes. The
// kernel frees that when its holder dies, so none is ever stale. A holder that is
// merely stopped cannot be robbed of it, since it may wake in the middle of a write.
type lock struct {
	path   string
	queue  chan struct{}
	waiter *waiter
}

func newLock(path string, w *waiter) lock { return lock{path, make(chan struct{}, 1), w} }

func (l lock) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case l.queue <- struct{}{}:
		return nil
	default:
	}
	for {
		select {
		case l.queue <- struct{}{}:
			return nil
		case <-ctx.Done():
		case <-time.After(l.waiter.interval):
		}
		if err := l.waiter.verdict(ctx); err != nil {
			return err
		}
	}
}

// mustEnter waits for as long as it takes.
func (l lock) mustEnter() { l.queue <- struct{}{} }

func (l lock) leave() { <-l.queue }

func newFlock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDONLY|unix.O_NOFOLLOW), flock.SetPermissions(0o600))
}

// lockFile opens the file afresh each time, in case the store has been deleted.
func (l lock) lockFile(ctx context.Context) (*flock.Flock, error) {
	f := newFlock(l.path)
	locked, err := f.TryLock()
	if !locked && err == nil {
		err = l.waitFor(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	if l.path == l.waiter.storeLock {
		l.waiter.forget()
	}
	return f, nil
}

// waitFor leaves the kernel to queue the processes. That wait cannot be cut
// short, so if it is given up, the lock is let go as soon as it comes.
func (l lock) waitFor(ctx context.Context, f *flock.Flock) error {
	got, over := make(chan error), make(chan struct{})
	defer close(over)
	go func() {
		err := f.Lock()
		select {
		case got <- err:
		case <-over:
			_ = f.Unlock()
		}
	}()
	for {
		select {
		case err := <-got:
			return err
		case <-ctx.Done():
		case <-time.After(l.waiter.interval):
			l.waiter.look(l.path)
		}
		if err := l.waiter.verdict(ctx); err != nil {
			return err
		}
	}
}
