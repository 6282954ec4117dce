package snap

import (
	"context"
	"sync"
	"time"
)

// An idleTimer runs work once no call has used the store for a while, which keeps that work off a call's path.
type idleTimer struct {
	delay time.Duration // tests change it
	inUse func() bool
	work  func(context.Context)

	mu      sync.Mutex
	timer   *time.Timer
	cancel  context.CancelFunc // of the work, while it runs
	stopped bool
	running sync.WaitGroup
}

// arm starts the delay afresh.
func (t *idleTimer) arm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		t.timer = time.AfterFunc(t.delay, t.fire)
	} else {
		t.timer.Reset(t.delay)
	}
}

func (t *idleTimer) fire() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	t.preempt()
	t.mu.Lock()
	if t.stopped || t.inUse() { // the end of that use arms the timer again
		t.mu.Unlock()
		return
	}
	t.cancel = cancel
	t.running.Add(1)
	t.mu.Unlock()
	defer t.running.Done()
	t.work(ctx)
}

// preempt makes the work give way, and reports whether any was running.
func (t *idleTimer) preempt() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cancel == nil {
		return false
	}
	t.cancel()
	t.cancel = nil
	return true
}

// stop returns once no work is running, and none will start.
func (t *idleTimer) stop() {
	t.mu.Lock()
	t.stopped = true
	t.mu.Unlock()
	t.preempt()
	t.running.Wait()
}
