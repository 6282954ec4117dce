package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

func (r *relay) fromClient(m rpc.Message) {
	defer r.server.Wait() // a server that is far behind slows the client down
	if m.Method == "" {
		r.clientReplied(m)
		return
	}
	x := &exchange{id: m.ID, method: m.Method}
	if mayBeGated(m.Method) || aboutTask(m.Method) {
		m, x.size = m.Clone(), len(m.Line) // it outlives this line's turn in the buffer
	}
	p, err := readParams(m)
	req, gated := p.request(m)
	x.modern, x.asTask, x.taskID, x.listens = p.version.Present(), p.task.Present(), p.taskID.Text(), p.toolsChanged.Kind() == rawjson.True
	x.sent, x.badCode = !gated, badCode(req, x.modern)

	req.Policy = r.gate().Policy()
	if err := req.Policy.CheckMethod(m.Method); err != nil {
		if m.ID != "" {
			r.toClient(errorReply(m.ID, rpc.InvalidRequest, err))
		}
		return
	}
	switch {
	case err != nil:
	case m.ID != "":
		err = r.admit(x)
	case gated:
		err = errors.New("a call must have an id")
	}
	switch {
	case err != nil:
		err = r.malformed(req, err)
		if m.ID != "" {
			r.toClient(refusalReply(m.ID, m.Method, err))
		} else {
			r.gate().Notef("%v", err)
		}
	case gated:
		r.queue(x, m, p, req)
	case m.Method == protocol.Cancelled && m.ID == "":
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
	case protocol.Initialize:
		r.legacy.elicits = elicits(m.Params.Get("capabilities"))
	case protocol.Initialized:
		r.legacy.ready = true
	}
}

// malformed records a message that is not in the table of requests, and returns its refusal.
func (r *relay) malformed(req host.Request, cause error) error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	req.Malformed = cause
	_, err := r.gate().Authorise(r.ctx, req)
	return err
}

func (r *relay) clientFault(fault *rpc.Fault) {
	defer r.server.Wait()
	err := r.malformed(host.Request{}, fault)
	ids := slices.Compact(fault.Requests)
	if len(ids)+len(fault.Replies) == 0 {
		ids = []rpc.ID{""}
	}
	code := fault.Code()
	for _, id := range ids {
		r.toClient(errorReply(id, code, err))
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
	request, ok := r.asked.Take(m.ID.Key())
	r.mu.Unlock()
	switch {
	case !ok:
		r.gate().Notef("dropped a reply from the client: no request has the id %s", m.ID)
	case request.reply != nil:
		request.reply <- m.Clone()
	case request.roots:
		r.followRoots(m.Result)
		r.server.Send(m.Line)
	default:
		r.server.Send(m.Line)
	}
}

// queue takes a request through the gate. One that cannot wait is judged on the
// read loop. Writes that wait for the same thing leave in the order in which
// they came, and hold up no other request.
func (r *relay) queue(x *exchange, m rpc.Message, p params, req host.Request) {
	wait := host.WaitNone
	if !req.Resource && req.Malformed == nil {
		m, p, req = r.resume(m, p, req)
		wait = req.Policy.Wait(req.Tool)
	}
	if wait == host.WaitNone {
		r.pass(r.ctx, x, m, p, req, nil)
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	r.mu.Lock()
	x.waiting = cancel
	r.mu.Unlock()
	before, left := r.lastInQueue[wait], make(chan struct{})
	if wait != host.WaitState {
		r.lastInQueue[wait] = left
	}
	req.Policy = nil // the policy may be edited during the wait
	r.spawn(func() {
		defer cancel()
		if before != nil {
			<-before
		}
		r.pass(ctx, x, m, p, req, func() { close(left) })
	})
}

// pass authorises a request, and forwards or refuses it. Off the read loop, it
// calls leave as soon as the next call in the queue may start.
func (r *relay) pass(ctx context.Context, x *exchange, m rpc.Message, p params, req host.Request, leave func()) {
	call, err := r.gate().Authorise(ctx, req)
	if err == nil {
		r.forward(x, call, withArguments(m, p, req, call))
	}
	if leave != nil {
		leave()
		if refusal, ok := errors.AsType[*host.Refusal](err); ok && refusal.Held && req.Answer == host.Unasked && ctx.Err() == nil {
			answered := r.ask(ctx, x, m, p, req, refusal)
			if answered {
				return
			}
		}
	}
	if err != nil {
		r.answer(x, x.refusalReply(err))
	}
}

// withArguments returns m's line, in pieces, with the arguments that the gate decided on.
func withArguments(m rpc.Message, p params, req host.Request, call host.Call) [][]byte {
	if req.Resource || bytes.Equal(call.Arguments(), p.arguments.Bytes()) || !p.arguments.Present() && string(call.Arguments()) == "{}" {
		return [][]byte{m.Line}
	}
	return rawjson.Pieces(m.Line, []rawjson.Edit{m.Params.Set("arguments", call.Arguments())})
}

// forward sends an authorised call, unless it was cancelled while it waited.
func (r *relay) forward(x *exchange, call host.Call, line [][]byte) {
	opens := x.method == protocol.Listen // it stays open for ever, so there is no result to wait for
	r.mu.Lock()
	wanted := !x.unwanted && r.ctx.Err() == nil
	if wanted {
		if x.waiting != nil {
			r.signalProgress()
		}
		x.waiting, x.sent = nil, true
		if !opens {
			x.call = call
		}
		if !call.Deadline().IsZero() {
			r.schedule(x, time.Until(call.Deadline()), func() { r.timeOut(x) })
		}
		r.server.Give(line...) // under the lock, so that its cancellation cannot overtake it
	}
	r.mu.Unlock()

	if !wanted {
		_, _ = call.Complete(r.ctx, host.Reply{Err: context.Canceled, Delivery: host.Delivery{Unsent: true}}) // it never ran, whatever this says
		r.answer(x, errorReply(x.id, rpc.InternalError, cmp.Or(context.Cause(r.ctx), context.Canceled)))
	} else if opens {
		_, _ = call.Complete(r.ctx, host.Reply{Result: []byte("{}")}) // nothing is withheld if this fails
	}
}
