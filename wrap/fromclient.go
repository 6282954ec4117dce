package wrap

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/hint"
	"github.com/grit-mcp/grit/internal/rawjson"
	"github.com/grit-mcp/grit/internal/rpc"
)

// A lane is how a call waits for the gate. Calls in one lane leave in the order
// in which they came, and hold up no other lane.
type lane int

const (
	laneNone     lane = iota // nothing to wait for: judged on the read loop
	laneOwn                  // a read that may wait on a hook or on shared state: alone
	laneSync                 // a write with no snapshot
	laneSnapshot             // a write that takes a turn
	laneCount
)

func (r *relay) fromClient(m rpc.Message) {
	if m.Method == "" {
		r.clientReplied(m)
		return
	}
	p, err := readParams(m)
	req, gated := p.request(m)
	if gated {
		m = m.Clone() // the call outlives this line's turn in the buffer
		p, err = readParams(m)
		req, _ = p.request(m)
	}
	f := &flight{
		id: m.ID, method: m.Method, modern: present(p.version),
		asTask: present(p.task), taskID: p.taskID.Text(), listens: p.toolsChanged.Kind() == rawjson.True,
	}
	if gated {
		f.size = len(m.Line)
	}
	switch {
	case err != nil:
	case m.ID != "":
		err = r.admit(f)
	case gated:
		err = errors.New("a call must have an id")
	}
	if err != nil {
		r.malformed(f, req, err)
		return
	}

	req.rules, req.broken = r.gate.refresh()
	if err := r.gate.checkMethod(req.rules, m.Method); err != nil {
		r.answer(f, errorReply(m.ID, rpc.InvalidRequest, err))
		return
	}
	switch {
	case gated:
		r.queue(f, m, p, req)
		return
	case m.Method == noticeCancelled:
		r.cancel(m, rpc.ID(p.requestID.Bytes()))
		return
	case m.Method == methodInitialize:
		r.mu.Lock()
		r.legacy.elicits = elicits(m.Params.Get("capabilities"))
		r.mu.Unlock()
	case m.Method == noticeInitialized:
		r.mu.Lock()
		r.legacy.ready = true
		r.mu.Unlock()
	}
	r.toServer(m.Line)
}

// malformed records and answers a message that is not in the table of requests.
func (r *relay) malformed(f *flight, req Request, cause error) {
	if r.ctx.Err() != nil {
		r.toClient(errorReply(f.id, rpc.InternalError, context.Cause(r.ctx)))
		return
	}
	req.malformed = cause
	_, err := r.gate.Authorise(r.ctx, req)
	if f.id == "" {
		r.gate.notef("%v", err)
		return
	}
	r.toClient(refusalReply(f.id, f.method, err))
}

func (r *relay) clientFault(fault *rpc.Fault) {
	_, err := r.gate.Authorise(r.ctx, Request{malformed: fault})
	ids := slices.Compact(fault.Requests)
	if len(ids)+len(fault.Replies) == 0 {
		ids = []rpc.ID{""}
	}
	for _, id := range ids {
		r.toClient(errorReply(id, rpc.InvalidRequest, err))
	}
	for _, id := range fault.Replies {
		if m, perr := rpc.Parse(errorReply(id, rpc.InternalError, err)); perr == nil {
			r.clientReplied(m)
		}
	}
}

// clientReplied passes a reply to whoever asked, once.
func (r *relay) clientReplied(m rpc.Message) {
	r.mu.Lock()
	own, ok := r.asked.take(m.ID.Key())
	r.mu.Unlock()
	switch {
	case !ok:
		r.gate.notef("dropped a reply from the client: no request has the id %s", m.ID)
	case own != nil:
		own <- m.Clone()
	default:
		r.toServer(m.Line)
	}
}

// queue takes a request through the gate, in its lane.
func (r *relay) queue(f *flight, m rpc.Message, p params, req Request) {
	lane := laneNone
	if !req.resource {
		m, p, req = r.resume(m, p, req)
		lane = req.rules.tool(req.Tool).lane
	}
	if lane == laneNone {
		r.pass(r.ctx, f, m, p, req, nil)
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	r.mu.Lock()
	f.waiting = cancel
	r.mu.Unlock()
	before, left := r.lanes[lane], make(chan struct{})
	if lane != laneOwn {
		r.lanes[lane] = left
	}
	req.rules = nil // the policy may be edited during the wait
	r.spawn(func() {
		defer cancel()
		if before != nil {
			<-before
		}
		r.pass(ctx, f, m, p, req, func() { close(left) })
	})
}

// pass authorises a request, and forwards or refuses it. Off the read loop, it
// calls leave as soon as the next call in the lane may start.
func (r *relay) pass(ctx context.Context, f *flight, m rpc.Message, p params, req Request, leave func()) {
	call, err := r.gate.Authorise(ctx, req)
	if err == nil {
		r.forward(f, call, withArguments(m, p, req, call))
	}
	if leave != nil {
		leave()
		if held := asHeld(err); held != nil && req.answer == unasked && r.ask(ctx, f, m, p, req, held) {
			return
		}
	}
	if err != nil {
		r.answer(f, refusalReply(f.id, f.method, err))
	}
}

// withArguments returns m's line with the arguments that the gate settled on.
func withArguments(m rpc.Message, p params, req Request, call *Call) []byte {
	if req.resource || bytes.Equal(call.Arguments, p.arguments.Bytes()) || !present(p.arguments) && string(call.Arguments) == "{}" {
		return m.Line
	}
	return m.Edit(m.Params.Set("arguments", call.Arguments))
}

// forward sends an authorised call, unless it was cancelled while it waited.
func (r *relay) forward(f *flight, call *Call, line []byte) {
	opens := f.method == methodListen // it stays open for ever, so there is no result to wait for
	r.forwarding.Lock()
	r.mu.Lock()
	wanted := r.flights[f.id.Key()] == f && r.ctx.Err() == nil
	if wanted {
		if f.waiting != nil {
			r.nudge()
		}
		if f.waiting = nil; !opens {
			f.call = call
		}
		if !call.Deadline.IsZero() {
			f.timer = time.AfterFunc(time.Until(call.Deadline), func() { r.timeOut(f) })
		}
	}
	r.mu.Unlock()
	if wanted {
		r.toServer(line)
	}
	r.forwarding.Unlock()

	if !wanted {
		_, err := r.gate.Complete(r.ctx, call, Reply{Err: context.Canceled, unsent: true})
		r.answer(f, errorReply(f.id, rpc.InternalError, errors.Join(context.Cause(r.ctx), err)))
	} else if opens {
		_, _ = r.gate.Complete(r.ctx, call, Reply{Result: []byte("{}")}) // nothing is withheld if this fails
	}
}

// cancel handles the client's notice that it no longer wants an answer.
func (r *relay) cancel(m rpc.Message, id rpc.ID) {
	r.forwarding.Lock()
	defer r.forwarding.Unlock()
	r.mu.Lock()
	f := r.flights[id.Key()]
	if f != nil && f.waiting != nil {
		r.retire(f)
		f.waiting()
		r.mu.Unlock()
		return
	}
	r.mu.Unlock()
	if f != nil && r.abandon(f, false) && f.call != nil {
		r.spawn(func() {
			_, _ = r.gate.Complete(r.ctx, f.call, Reply{Err: context.Canceled}) // nobody waits for an answer
		})
	}
	r.toServer(m.Line)
}

func (r *relay) timeOut(f *flight) {
	r.spawn(func() {
		owed := r.abandon(f, true)
		if owed {
			r.tellServer(rpc.Request("", noticeCancelled, []byte(`{"requestId":`+f.id+`,"reason":"grit: timed out"}`)))
		} else if !r.isTask(f) {
			return
		}
		if _, err := r.gate.Complete(r.ctx, f.call, Reply{Err: context.DeadlineExceeded}); owed {
			r.toClient(refusalReply(f.id, f.method, err))
		}
	})
}

// lateWrites is how long after a call is abandoned its changes are measured
// again. The tool may still be writing, and some servers never say that it has stopped.
const lateWrites = 30 * time.Second

// abandon stops waiting for f, but remembers it for a late reply. It reports
// whether f was still pending.
func (r *relay) abandon(f *flight, mute bool) bool {
	r.mu.Lock()
	if !r.retire(f) {
		r.mu.Unlock()
		return false
	}
	f.mute = mute
	f.stopTimer()
	if f.call != nil && f.call.window != nil {
		f.timer = time.AfterFunc(lateWrites, func() { r.spawn(func() { r.settle(f, nil) }) })
	}
	forgotten := r.abandoned.put(f.id.Key(), f)
	r.mu.Unlock()
	r.forget(forgotten)
	return true
}

func (f *flight) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
	}
}

var errForgotten = hint.With(errors.New("too many tasks are running"), "fetch or cancel the results of earlier ones")

// forget settles a flight, which may be nil, that a table has pushed out.
func (r *relay) forget(f *flight) {
	if f != nil {
		r.spawn(func() { r.settle(f, errForgotten) })
	}
}

// settle records the last word on a call whose result has not come, and may never.
func (r *relay) settle(f *flight, cause error) {
	if f.call != nil {
		if err := r.gate.settle(r.ctx, f.call, cause); err != nil {
			r.gate.notef("%v", err)
		}
	}
}
