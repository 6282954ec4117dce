package wrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/relay/rpc"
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
	defer r.server.Wait() // a server that is far behind slows the client down
	if m.Method == "" {
		r.clientReplied(m)
		return
	}
	f := &flight{id: m.ID, method: m.Method}
	if mayBeGated(m.Method) || aboutTask(m.Method) {
		m, f.size = m.Clone(), len(m.Line) // it outlives this line's turn in the buffer
	}
	p, err := readParams(m)
	req, gated := p.request(m)
	f.modern, f.asTask, f.taskID, f.listens = present(p.version), present(p.task), p.taskID.Text(), p.toolsChanged.Kind() == rawjson.True
	f.sent = !gated

	req.rules, req.broken = r.gate.refresh()
	if err := r.gate.checkMethod(req.rules, m.Method); err != nil {
		if m.ID != "" {
			r.toClient(errorReply(m.ID, rpc.InvalidRequest, err))
		}
		return
	}
	switch {
	case err != nil:
	case m.ID != "":
		err = r.admit(f)
	case gated:
		err = errors.New("a call must have an id")
	}
	switch {
	case err != nil:
		if err = r.malformed(req, err); m.ID != "" {
			r.toClient(refusalReply(m.ID, m.Method, err))
		} else {
			r.gate.notef("%v", err)
		}
	case gated:
		r.queue(f, m, p, req)
	case m.Method == noticeCancelled && m.ID == "":
		r.cancel(m, rpc.ID(p.requestID.Bytes()))
	default:
		r.followHandshake(m)
		r.server.Send(m.Line)
	}
}

func (r *relay) followHandshake(m rpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m.Method {
	case methodInitialize:
		r.legacy.elicits = elicits(m.Params.Get("capabilities"))
	case noticeInitialized:
		r.legacy.ready = true
	}
}

// malformed records a message that is not in the table of requests, and returns its refusal.
func (r *relay) malformed(req Request, cause error) error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	req.malformed = cause
	_, err := r.gate.Authorise(r.ctx, req)
	return err
}

func (r *relay) clientFault(fault *rpc.Fault) {
	defer r.server.Wait()
	err := r.malformed(Request{}, fault)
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
		r.server.Send(m.Line)
	}
}

// queue takes a request through the gate, in its lane.
func (r *relay) queue(f *flight, m rpc.Message, p params, req Request) {
	lane := laneNone
	if !req.resource && req.malformed == nil {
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
		if held := asHeld(err); held != nil && req.answer == unasked && ctx.Err() == nil && r.ask(ctx, f, m, p, req, held) {
			return
		}
	}
	if err != nil {
		r.answer(f, refusalReply(f.id, f.method, err))
	}
}

// withArguments returns m's line, in pieces, with the arguments that the gate settled on.
func withArguments(m rpc.Message, p params, req Request, call *Call) [][]byte {
	if req.resource || bytes.Equal(call.Arguments, p.arguments.Bytes()) || !present(p.arguments) && string(call.Arguments) == "{}" {
		return [][]byte{m.Line}
	}
	return rawjson.Pieces(m.Line, []rawjson.Edit{m.Params.Set("arguments", call.Arguments)})
}

// forward sends an authorised call, unless it was cancelled while it waited.
func (r *relay) forward(f *flight, call *Call, line [][]byte) {
	opens := f.method == methodListen // it stays open for ever, so there is no result to wait for
	r.mu.Lock()
	wanted := !f.mute && r.ctx.Err() == nil
	if wanted {
		if f.waiting != nil {
			r.nudge()
		}
		if f.waiting, f.sent = nil, true; !opens {
			f.call = call
		}
		if !call.Deadline.IsZero() {
			r.schedule(f, time.Until(call.Deadline), func() { r.timeOut(f) })
		}
		r.server.Give(line...) // under the lock, so that its cancellation cannot overtake it
	}
	r.mu.Unlock()

	if !wanted {
		_, _ = r.gate.Complete(r.ctx, call, Reply{Err: context.Canceled, unsent: true}) // it never ran, whatever this says
		r.answer(f, errorReply(f.id, rpc.InternalError, cmp.Or(context.Cause(r.ctx), context.Canceled)))
	} else if opens {
		_, _ = r.gate.Complete(r.ctx, call, Reply{Result: []byte("{}")}) // nothing is withheld if this fails
	}
}
