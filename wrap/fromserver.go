package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

func (r *relay) fromServer(m rpc.Message) {
	if m.Method != "" {
		r.serverAsked(m)
		return
	}
	f := r.claim(m.ID)
	if f == nil {
		r.gate.notef("dropped a reply from the server: no request in flight has the id %s", rpc.OrNull(m.ID))
		return
	}
	if f.modern {
		if err := r.checkInputs(m.Result); err != nil {
			r.withhold(f, f, Reply{Err: err}, err)
			return
		}
	}
	switch {
	case f.call != nil:
		r.callReplied(f, m)
	case aboutTask(f.method):
		r.taskReplied(f, m)
	case f.method == methodList && m.Result.Kind() != rawjson.Absent:
		r.putOff(m, func(m rpc.Message) { // pins are written under a lock
			list, err := r.gate.list(m.Result.Bytes())
			r.deliver(f, m, list, err)
		})
	default:
		r.passReply(f, m)
	}
}

// checkInputs applies deny_methods to a modern server's requests, which travel inside results.
func (r *relay) checkInputs(result rawjson.Value) error {
	methods, err := inputMethods(result)
	for _, method := range methods {
		if err == nil {
			err = r.gate.checkMethod(r.gate.rules.Load(), method)
		}
	}
	return err
}

func (r *relay) passReply(f *flight, m rpc.Message) {
	screened, err := r.gate.screen(f.method, body(m).Bytes())
	r.deliver(f, m, screened, err)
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
func (r *relay) claim(id rpc.ID) *flight {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serverSaid = true
	f := r.flights[id.Key()]
	if f == nil {
		f, _ = r.abandoned.take(id.Key())
		return f
	}
	if !f.sent { // the server has guessed its id
		return nil
	}
	r.retire(f)
	return f
}

// deliver sends the reply m with a new body, or else the refusal.
func (r *relay) deliver(f *flight, m rpc.Message, newBody []byte, refusal error) {
	switch {
	case f.mute:
	case refusal != nil:
		r.toClient(refusalReply(f.id, f.method, refusal))
	default:
		r.passOn(m, body(m), newBody)
	}
}

func (r *relay) callReplied(f *flight, m rpc.Message) {
	switch {
	case (f.asTask || f.modern) && r.startTask(f, m):
	case f.abandoned && f.call.window != nil && m.Result.Kind() == rawjson.Absent:
		r.acknowledged(f)
	default:
		r.complete(f, f, m)
	}
}

// complete answers f with m, which holds the real result of owner's call. The
// two differ when f fetches the result of a task.
func (r *relay) complete(owner, f *flight, m rpc.Message) {
	r.unschedule(owner)
	r.inOrder(owner, m, func(m rpc.Message) {
		out, err := r.gate.Complete(r.ctx, owner.call, Reply{
			Result: body(m).Bytes(), rpcError: m.Result.Kind() == rawjson.Absent, parsed: true, modern: f.modern && f == owner,
		})
		r.deliver(f, m, out, err)
	})
}

// withhold is complete for a reply that cannot be passed on. f gets the gate's
// refusal if there is a call and the gate refuses it, and else cause.
func (r *relay) withhold(owner, f *flight, reply Reply, cause error) {
	cause = hint.With(errors.New(r.gate.mask(cause.Error())), "%s", cmp.Or(hint.Of(cause), "this is a fault in the server; report it to its authors"))
	if owner.call == nil {
		r.deliver(f, rpc.Message{}, nil, cause)
		return
	}
	r.unschedule(owner)
	r.inOrder(owner, rpc.Message{}, func(m rpc.Message) {
		_, err := r.gate.Complete(r.ctx, owner.call, reply)
		r.deliver(f, m, nil, cmp.Or(err, cause))
	})
}

func (r *relay) serverFault(fault *rpc.Fault) {
	if fault.Chatter() {
		r.gate.notef("the server printed: %s", fault.Line)
		return
	}
	err := fmt.Errorf("the server sent a message that cannot be passed on: %w", fault)
	r.gate.notef("%v", err)
	r.gate.event("dropped", err.Error())
	for _, id := range slices.Compact(fault.Requests) {
		r.tellServer(errorReply(id, rpc.InvalidRequest, err))
	}
	for _, id := range fault.Replies {
		if f := r.claim(id); f != nil {
			var task *flight
			if f.method == methodTaskResult {
				task, _ = r.endedTask(f.taskID)
			}
			r.withhold(cmp.Or(task, f), f, Reply{fault: fault}, err)
		}
	}
}

// serverAsked handles a request or a notification from the server.
func (r *relay) serverAsked(m rpc.Message) {
	rules, _ := r.gate.refresh() // while the policy is broken, the last good one holds
	err := r.gate.checkMethod(rules, m.Method)
	if err == nil && m.ID == "" && (m.Method == noticeTask || m.Method == noticeTaskStatus) {
		r.taskNoticed(m)
		return
	}
	var screened []byte
	if err == nil {
		screened, err = r.gate.screen(m.Method, m.Params.Bytes())
	}
	r.mu.Lock()
	r.serverSaid = true
	if _, inFlight := r.asked.get(m.ID.Key()); inFlight {
		err = fmt.Errorf("the id %s is already in flight", m.ID)
	} else if err == nil && m.ID != "" {
		r.asked.put(m.ID.Key(), nil)
	}
	r.mu.Unlock()
	switch {
	case err == nil:
		r.passOn(m, m.Params, screened)
	case m.ID != "":
		r.tellServer(errorReply(m.ID, rpc.InvalidRequest, err))
	}
}

// toolsChanged tells the client, in each way that it listens, to list the tools again.
func (r *relay) toolsChanged() {
	var notices []string
	r.mu.Lock()
	if r.legacy.ready {
		notices = append(notices, "{}")
	}
	for _, f := range r.flights {
		if f.listens && f.sent {
			notices = append(notices, fmt.Sprintf(`{"_meta":{%q:%s}}`, metaSubscription, f.id))
		}
	}
	r.mu.Unlock()
	for _, params := range notices {
		r.toClient(rpc.Request("", noticeToolsChanged, []byte(params)))
	}
}
