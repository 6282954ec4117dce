package snap

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/holder"
)

// A waiter watches this process's waits for the store's locks. It names the
// process that keeps them waiting, and ends them if that goes on too long.
// Waiting for another call's turn to end is ordinary, and is neither named nor ended.
type waiter struct {
	storeLock string
	notify    func(reason string) // may be nil

	// Tests change these.
	interval, noticeAfter, giveUpAfter time.Duration

	closing atomic.Bool // the store is closing, so a stopped process is not waited for

	// All waits share the stall, so that those in a queue give up together and not one after another.
	mu    sync.Mutex
	stall stall
}

// A stall is a time for which one process has kept the store.
type stall struct {
	holder.Process
	since, seen time.Time
	named       bool
}

func newWaiter(storeLock string, notify func(string)) *waiter {
	return &waiter{storeLock: storeLock, notify: notify, interval: 200 * time.Millisecond, noticeAfter: time.Second, giveUpAfter: 25 * time.Second}
}

func (s stall) current() bool { return time.Since(s.seen) < 2*time.Second }

func (s stall) reason() string {
	who := "another process"
	if s.PID != 0 {
		who = s.String()
	}
	if s.Stopped {
		who += ", which is stopped"
	}
	return "the snapshot store is held by " + who
}

func (s stall) explain(err error) error {
	if s.Stopped {
		return hint.With(err, "let it go on with `fg` or `kill -CONT %d`, or end it", s.PID)
	}
	return hint.With(err, "try again once it has finished, or end it; no snapshot is lost that way")
}

// look notes who is behind a wait for the lock file at path.
func (w *waiter) look(path string) {
	p := holder.Flock(w.storeLock)
	if p.PID == 0 && path != w.storeLock {
		// A turn with no deadline is that of a capture or a rollback, and not of a call that is under way.
		p = holder.Flock(path)
		if info, err := os.Lstat(path); err != nil || time.Until(info.ModTime()) < noDeadline/2 {
			w.forget()
			return
		}
	}
	w.mu.Lock()
	now := time.Now()
	if w.stall.PID != p.PID || !w.stall.current() {
		w.stall = stall{since: now}
	}
	w.stall.Process, w.stall.seen = p, now
	due := !w.stall.named && now.Sub(w.stall.since) >= w.noticeAfter
	w.stall.named = w.stall.named || due
	reason := w.stall.reason()
	w.mu.Unlock()
	if due && w.notify != nil {
		w.notify(reason)
	}
}

func (w *waiter) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stall = stall{}
}

func (w *waiter) latest() stall {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stall
}

type maxWaitKey struct{}

// withMaxWait has the waits under ctx give up sooner. Unlike a deadline, it does not cut short the work that follows them.
func withMaxWait(ctx context.Context, limit time.Duration) context.Context {
	if limit <= 0 {
		return ctx
	}
	return context.WithValue(ctx, maxWaitKey{}, time.Now().Add(limit))
}

// verdict returns an error if a wait under ctx should end.
func (w *waiter) verdict(ctx context.Context) error {
	s := w.latest()
	if !s.current() {
		return ctx.Err()
	}
	if err := ctx.Err(); err != nil {
		return s.explain(fmt.Errorf("%w while %s", err, s.reason()))
	}
	limit, limited := ctx.Value(maxWaitKey{}).(time.Time)
	if time.Since(s.since) >= w.giveUpAfter || limited && time.Now().After(limit) || s.Stopped && w.closing.Load() {
		return s.explain(fmt.Errorf("gave up waiting: %s", s.reason()))
	}
	return nil
}
