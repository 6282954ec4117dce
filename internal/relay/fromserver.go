package relay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

func (r *relay) fromServer(m rpc.Message) {
	if m.Method != "" {
		r.serverAsked(m)
		return
	}
	x := r.claim(m.ID)
	if x == nil {
		r.gate().Notef("dropped a reply from the server: no request in flight has the id %s", rpc.OrNull(m.ID))
		return
	}
	if x.modern {
		if err := r.checkInputs(m.Result); err != nil {
			r.withhold(x, x, host.Reply{Err: err}, err)
			return
		}
	}
	switch {
	case x.call != nil:
		r.callReplied(x, m)
	case aboutTask(x.method):
		r.taskReplied(x, m)
	case x.method == protocol.ListTools && m.Result.Kind() != rawjson.Absent:
		r.offload(m, func(m rpc.Message) { // pins are written under a lock
			list, err := r.gate().ListTools(m.Result.Bytes())
			r.deliver(x, m, list, err)
		})
	default:
		r.passReply(x, m)
	}
}

// checkInputs applies deny_methods to a modern server's requests, which travel inside results.
func (r *relay) checkInputs(result rawjson.Value) error {
	methods, err := inputMethods(result)
	for _, method := range methods {
		if err == nil {
			err = r.gate().Policy().CheckMethod(method)
		}
	}
	return err
}

func (r *relay) passReply(x *exchange, m rpc.Message) {
	screened, err := r.gate().Screen(x.method, body(m).Bytes())
	if err == nil {
		screened = r.declareChanges(x.method, screened)
	}
	r.deliver(x, m, screened, err)
}

// body returns the result or the error of a reply.
func body(m rpc.Message) rawjson.Value {
	if m.Result.Kind() != rawjson.Absent {
		return m.Result
	}
	return m.Error
}

// passOn sends the client m's line, with v's place taken by with.
func (r *relay) passOn(m rpc.Message, v rawjson.Value, with []byte) {
	if old := v.Bytes(); len(old) == len(with) && (len(old) == 0 || &old[0] == &with[0]) {
		r.toClient(m.Line)
	} else {
		r.toClient(m.Line[:v.Start], with, m.Line[v.End:])
	}
}

// claim takes the request that a reply answers out of the tables, so that a second reply finds nothing.
func (r *relay) claim(id rpc.ID) *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heardFromServer = true
	x := r.pending[id.Key()]
	if x == nil {
		x, _ = r.abandoned.Take(id.Key())
		return x
	}
	if !x.sent { // the server has guessed its id
		return nil
	}
	r.retire(x)
	return x
}

// deliver sends the reply m with a new body, or else the refusal.
func (r *relay) deliver(x *exchange, m rpc.Message, newBody []byte, refusal error) {
	switch {
	case x.unwanted:
	case refusal != nil:
		r.toClient(refusalReply(x.id, x.method, refusal))
	default:
		r.passOn(m, body(m), newBody)
	}
}

func (r *relay) callReplied(x *exchange, m rpc.Message) {
	handled := false
	if x.asTask || x.modern {
		handled = r.startTask(x, m)
	}
	switch {
	case handled:
	case x.abandoned && x.call.HasSnapshot() && m.Result.Kind() == rawjson.Absent:
		r.acknowledged(x)
	default:
		r.complete(x, x, m)
	}
}

// complete answers x with m, which holds the real result of owner's call. The
// two differ when x fetches the result of a task.
func (r *relay) complete(owner, x *exchange, m rpc.Message) {
	r.unschedule(owner)
	r.inOrder(owner, m, func(m rpc.Message) {
		out, err := owner.call.Complete(r.ctx, host.Reply{
			Result:   body(m).Bytes(),
			Delivery: host.Delivery{RPCError: m.Result.Kind() == rawjson.Absent, Parsed: true, Rounds: x.modern && x == owner},
		})
		r.deliver(x, m, out, err)
	})
}

// withhold is complete for a reply that cannot be passed on. x gets the gate's
// refusal if there is a call and the gate refuses it, and else cause.
func (r *relay) withhold(owner, x *exchange, reply host.Reply, cause error) {
	cause = hint.With(errors.New(r.gate().Mask(cause.Error())), "%s", cmp.Or(hint.Of(cause), "this is a fault in the server; report it to its authors"))
	if owner.call == nil {
		r.deliver(x, rpc.Message{}, nil, cause)
		return
	}
	r.unschedule(owner)
	r.inOrder(owner, rpc.Message{}, func(m rpc.Message) {
		_, err := owner.call.Complete(r.ctx, reply)
		r.deliver(x, m, nil, cmp.Or(err, cause))
	})
}

func (r *relay) serverFault(fault *rpc.Fault) {
	if fault.Chatter() {
		r.gate().Notef("the server printed: %s", fault.Line)
		return
	}
	err := fmt.Errorf("the server sent a message that cannot be passed on: %w", fault)
	r.gate().Notef("%v", err)
	r.gate().Event("dropped", err.Error())
	code := fault.Code()
	for _, id := range slices.Compact(fault.Requests) {
		r.tellServer(errorReply(id, code, err))
	}
	for _, id := range fault.Replies {
		x := r.claim(id)
		if x == nil {
			continue
		}
		var task *exchange
		if x.method == protocol.TaskResult {
			task, _ = r.endedTask(x.taskID)
		}
		r.withhold(cmp.Or(task, x), x, host.Reply{Delivery: host.Delivery{Unreadable: fault, TooLong: fault.Line == nil}}, err)
	}
}

// serverAsked handles a request or a notification from the server.
func (r *relay) serverAsked(m rpc.Message) {
	err := r.gate().Policy().CheckMethod(m.Method)
	if err == nil && m.ID == "" && (m.Method == protocol.TaskNotice || m.Method == protocol.TaskStatus) {
		r.taskNoticed(m)
		return
	}
	var screened []byte
	if err == nil {
		screened, err = r.gate().Screen(m.Method, m.Params.Bytes())
	}
	r.mu.Lock()
	r.heardFromServer = true
	if _, inFlight := r.asked.Get(m.ID.Key()); inFlight {
		err = fmt.Errorf("the id %s is already in flight", m.ID)
	} else if err == nil && m.ID != "" {
		r.asked.Put(m.ID.Key(), clientRequest{roots: m.Method == listRoots})
	}
	r.mu.Unlock()
	switch {
	case err == nil:
		r.passOn(m, m.Params, r.grantChanges(m.Method, screened))
	case m.ID != "":
		r.tellServer(errorReply(m.ID, rpc.InvalidRequest, err))
	}
}
