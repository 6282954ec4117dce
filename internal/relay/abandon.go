package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A call that is cancelled, or times out, may go on writing, and some servers
// never say that it has stopped. So it is measured when it is abandoned, again
// 1, 5 and 30 s later or when the connection ends, and whenever a reply comes.
// A silent one is not followed for longer: it would be blamed for people's work.

// cancel handles the client's notice that it no longer wants an answer.
func (r *relay) cancel(m rpc.Message, id rpc.ID) {
	r.mu.Lock()
	x := r.pending[id.Key()]
	waits := x != nil && x.waiting != nil
	if waits { // it stays in the table, and so counts against its bounds, until its queue lets go of it
		x.unwanted = true
		x.waiting()
	}
	r.mu.Unlock()
	if waits {
		return
	}
	if x != nil {
		wasPending := r.abandon(x, false)
		if wasPending && x.call != nil {
			r.inOrder(x, rpc.Message{}, func(rpc.Message) { r.recordCancelled(x) })
		}
	}
	r.server.Send(m.Line)
}

// recordCancelled records that x's call was cancelled.
func (r *relay) recordCancelled(x *exchange) {
	_, _ = x.call.Complete(r.ctx, host.Reply{Err: context.Canceled}) // there is no result to withhold
}

func (r *relay) timeOut(x *exchange) {
	owed := r.abandon(x, true)
	if owed {
		r.tellServer(rpc.Request("", protocol.Cancelled, []byte(`{"requestId":`+x.id+`,"reason":"grit: timed out"}`)))
	} else if !r.isRunningTask(x) {
		return
	}
	r.inOrder(x, rpc.Message{}, func(rpc.Message) {
		_, err := x.call.Complete(r.ctx, host.Reply{Err: context.DeadlineExceeded})
		if owed {
			r.toClient(x.refusalReply(cmp.Or(err, context.DeadlineExceeded)))
		}
	})
}

// abandon stops waiting for x, but remembers it for a late reply. It reports
// whether x was still pending.
func (r *relay) abandon(x *exchange, unwanted bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isPending(x) {
		return false
	}
	r.retire(x)
	x.abandoned, x.unwanted = true, unwanted
	r.awaitLateWrites(x)
	r.remember(&r.abandoned, x.id.Key(), x)
	return true
}

// acknowledged handles an error in reply to an abandoned write. Some servers
// send that at once, while the tool runs on, so it does not end the call.
func (r *relay) acknowledged(x *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.awaitLateWrites(x)
	r.remember(&r.abandoned, x.id.Key(), x)
}

// awaitLateWrites takes the place of x's timeout. The caller holds r.mu.
func (r *relay) awaitLateWrites(x *exchange) {
	x.stopTimer()
	x.expired = false
	if x.call != nil && x.call.HasSnapshot() {
		r.measureAfter(x, time.Second, 4*time.Second, 25*time.Second)
	}
}

func (r *relay) measureAfter(x *exchange, gaps ...time.Duration) {
	r.schedule(x, gaps[0], func() {
		r.inOrder(x, rpc.Message{}, func(rpc.Message) {
			r.finishCall(x, context.Canceled)
			r.mu.Lock()
			defer r.mu.Unlock()
			x.expired = len(gaps) == 1
			if !x.expired && x.timer != nil {
				r.measureAfter(x, gaps[1:]...)
			}
		})
	})
}

// schedule sets x's one timer. The caller holds r.mu.
func (r *relay) schedule(x *exchange, d time.Duration, work func()) {
	x.timer = time.AfterFunc(d, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.closed { // close has the last word
			r.work.Go(work)
		}
	})
}

func (r *relay) unschedule(x *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x.stopTimer()
}

func (x *exchange) stopTimer() {
	if x.timer != nil {
		x.timer.Stop()
		x.timer = nil
	}
}

var errForgotten = errors.New("too many later tasks were started to keep track of this one")

// remember puts x in a table, and finishes what that pushes out. The caller holds r.mu.
func (r *relay) remember(table *recent.Map[string, *exchange], key string, x *exchange) {
	forgotten := []*exchange{table.Put(key, x)}
	size := -x.size
	for _, kept := range table.Values() {
		size += kept.size
	}
	for size > maxRememberedBytes {
		oldest := table.TakeOldest()
		size, forgotten = size-oldest.size, append(forgotten, oldest)
	}
	for _, old := range slices.DeleteFunc(forgotten, func(old *exchange) bool { return old == nil || r.closed }) {
		old.stopTimer()
		r.work.Go(func() { r.finishCall(old, errForgotten) })
	}
}

// finishCall ends a call whose result has not come, and may never.
func (r *relay) finishCall(x *exchange, cause error) {
	r.mu.Lock()
	over := x.call == nil || x.expired
	if x.abandoned { // it may be pushed out, or the connection end, before its cancellation is recorded
		cause = context.Canceled
	}
	r.mu.Unlock()
	if over {
		return
	}
	if err := x.call.Finish(r.ctx, cause); err != nil {
		r.gate().Notef("%v", err)
	}
}
