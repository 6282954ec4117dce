package wrap

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A call that is cancelled, or times out, may go on writing, and some servers
// never say that it has stopped. So it is measured when it is abandoned, again
// 1, 5 and 30 s later or when the connection ends, and whenever a reply comes.
// A silent one is not followed for longer: it would be blamed for people's work.

// cancel handles the client's notice that it no longer wants an answer.
func (r *relay) cancel(m rpc.Message, id rpc.ID) {
	r.mu.Lock()
	f := r.flights[id.Key()]
	waits := f != nil && f.waiting != nil
	if waits { // it stays in the table, and so counts against its bounds, until its lane lets go of it
		f.mute = true
		f.waiting()
	}
	r.mu.Unlock()
	if waits {
		return
	}
	if f != nil && r.abandon(f, false) && f.call != nil {
		r.inOrder(f, rpc.Message{}, func(rpc.Message) { r.giveUp(f) })
	}
	r.server.Send(m.Line)
}

// giveUp records that f's call was cancelled.
func (r *relay) giveUp(f *flight) {
	_, _ = r.gate.Complete(r.ctx, f.call, Reply{Err: context.Canceled}) // there is no result to withhold
}

func (r *relay) timeOut(f *flight) {
	owed := r.abandon(f, true)
	if owed {
		r.tellServer(rpc.Request("", noticeCancelled, []byte(`{"requestId":`+f.id+`,"reason":"grit: timed out"}`)))
	} else if !r.isRunningTask(f) {
		return
	}
	r.inOrder(f, rpc.Message{}, func(rpc.Message) {
		if _, err := r.gate.Complete(r.ctx, f.call, Reply{Err: context.DeadlineExceeded}); owed {
			r.toClient(refusalReply(f.id, f.method, cmp.Or(err, context.DeadlineExceeded)))
		}
	})
}

// abandon stops waiting for f, but remembers it for a late reply. It reports
// whether f was still pending.
func (r *relay) abandon(f *flight, mute bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.retire(f) {
		return false
	}
	f.abandoned, f.mute = true, mute
	r.awaitLateWrites(f)
	r.remember(&r.abandoned, f.id.Key(), f)
	return true
}

// acknowledged handles an error in reply to an abandoned write. Some servers
// send that at once, while the tool runs on, so it does not end the call.
func (r *relay) acknowledged(f *flight) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.awaitLateWrites(f)
	r.remember(&r.abandoned, f.id.Key(), f)
}

// awaitLateWrites takes the place of f's timeout. The caller holds r.mu.
func (r *relay) awaitLateWrites(f *flight) {
	f.stopTimer()
	if f.expired = false; f.call != nil && f.call.window != nil {
		r.measureAfter(f, time.Second, 4*time.Second, 25*time.Second)
	}
}

func (r *relay) measureAfter(f *flight, gaps ...time.Duration) {
	r.schedule(f, gaps[0], func() {
		r.inOrder(f, rpc.Message{}, func(rpc.Message) {
			r.settle(f, context.Canceled)
			r.mu.Lock()
			defer r.mu.Unlock()
			if f.expired = len(gaps) == 1; !f.expired && f.timer != nil {
				r.measureAfter(f, gaps[1:]...)
			}
		})
	})
}

// schedule sets f's one timer. The caller holds r.mu.
func (r *relay) schedule(f *flight, d time.Duration, work func()) {
	f.timer = time.AfterFunc(d, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.closed { // close has the last word
			r.work.Go(work)
		}
	})
}

func (r *relay) unschedule(f *flight) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f.stopTimer()
}

func (f *flight) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

var errForgotten = errors.New("too many later tasks were started to keep track of this one")

// remember puts f in a table, and settles what that pushes out. The caller holds r.mu.
func (r *relay) remember(table *recent[string, *flight], key string, f *flight) {
	forgotten := []*flight{table.put(key, f)}
	size := -f.size
	for _, kept := range table.values() {
		size += kept.size
	}
	for size > maxRememberedBytes {
		oldest := table.takeOldest()
		size, forgotten = size-oldest.size, append(forgotten, oldest)
	}
	for _, old := range slices.DeleteFunc(forgotten, func(old *flight) bool { return old == nil || r.closed }) {
		old.stopTimer()
		r.work.Go(func() { r.settle(old, errForgotten) })
	}
}

// settle records the last word on a call whose result has not come, and may never.
func (r *relay) settle(f *flight, cause error) {
	r.mu.Lock()
	over := f.call == nil || f.expired
	if f.abandoned { // it may be pushed out, or the connection end, before its cancellation is recorded
		cause = context.Canceled
	}
	r.mu.Unlock()
	if over {
		return
	}
	if err := r.gate.settle(r.ctx, f.call, cause); err != nil {
		r.gate.notef("%v", err)
	}
}
