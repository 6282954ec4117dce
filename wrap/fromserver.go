package wrap

import (
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/rawjson"
	"github.com/grit-mcp/grit/internal/rpc"
)

func (r *relay) fromServer(m rpc.Message) {
	if m.Method != "" {
		r.serverAsked(m)
		return
	}
	f := r.claim(m.ID)
	switch {
	case f == nil:
		r.gate.notef("dropped a reply from the server: no request in flight has the id %s", rpc.OrNull(m.ID))
	case f.call != nil:
		r.callReplied(f, m)
	case f.taskID != "" && r.taskReplied(f, m):
	case f.method == methodList && m.Result.Kind() != rawjson.Absent:
		m = m.Clone()
		r.spawn(func() { // pins are written under a lock
			list, err := r.gate.list(m.Result.Bytes())
			r.deliver(f, m, list, err)
		})
	default:
		screened, err := r.gate.screen(f.method, body(m).Bytes())
		r.deliver(f, m, screened, err)
	}
}

// body returns the result or the error of a reply.
func body(m rpc.Message) rawjson.Value {
	if m.Result.Kind() != rawjson.Absent {
		return m.Result
	}
	return m.Error
}

// replaced returns m's line with v's place taken by with, copying only if that changes it.
func replaced(m rpc.Message, v rawjson.Value, with []byte) []byte {
	if old := v.Bytes(); len(old) == len(with) && (len(old) == 0 || &old[0] == &with[0]) {
		return m.Line
	}
	return m.Edit(v.Replace(with))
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
	if f.waiting != nil { // the server has not been sent this request, and has guessed its id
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
		r.toClient(replaced(m, body(m), newBody))
	}
}

func (r *relay) callReplied(f *flight, m rpc.Message) {
	if (f.asTask || f.modern) && r.startTask(f, m) {
		return
	}
	r.complete(f, m, func(m rpc.Message) {
		out, err := r.gate.Complete(r.ctx, f.call, Reply{Result: body(m).Bytes(), rpcError: m.Result.Kind() == rawjson.Absent, parsed: true, modern: f.modern})
		r.deliver(f, m, out, err)
	})
}

// complete runs finish, which takes the result of f's call through the gate,
// off the read loop if the gate may wait.
func (r *relay) complete(f *flight, m rpc.Message, finish func(rpc.Message)) {
	r.mu.Lock()
	f.stopTimer()
	r.mu.Unlock()
	if f.call.tool.lane == laneNone {
		finish(m)
		return
	}
	m = m.Clone()
	r.spawn(func() { finish(m) })
}

func (r *relay) serverFault(fault *rpc.Fault) {
	err := fmt.Errorf("the server sent a message that cannot be passed on: %w", fault)
	for _, id := range slices.Compact(fault.Requests) {
		r.tellServer(errorReply(id, rpc.InvalidRequest, err))
	}
	for _, id := range fault.Replies {
		switch f := r.claim(id); {
		case f == nil:
		case f.call == nil:
			r.deliver(f, rpc.Message{}, nil, errors.New(r.gate.mask(err.Error())))
		default:
			r.complete(f, rpc.Message{}, func(m rpc.Message) {
				_, err := r.gate.Complete(r.ctx, f.call, Reply{fault: fault})
				r.deliver(f, m, nil, err)
			})
		}
	}
	if fault.Line != nil && len(fault.Requests)+len(fault.Replies) == 0 {
		r.gate.notef("the server printed: %s", fault.Line)
		return
	}
	r.gate.notef("%v", err)
	r.gate.event("dropped", err.Error())
}

// serverAsked handles a request or a notification from the server.
func (r *relay) serverAsked(m rpc.Message) {
	rules, _ := r.gate.refresh() // while the policy is broken, the last good one holds
	err := r.gate.checkMethod(rules, m.Method)
	if err == nil && m.ID == "" && (m.Method == noticeTask || m.Method == noticeTaskStatus) && r.taskNoticed(m) {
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
		r.toClient(replaced(m, m.Params, screened))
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
		if f.listens {
			notices = append(notices, fmt.Sprintf(`{"_meta":{%q:%s}}`, metaSubscription, f.id))
		}
	}
	r.mu.Unlock()
	for _, params := range notices {
		r.toClient(rpc.Request("", noticeToolsChanged, []byte(params)))
	}
}
