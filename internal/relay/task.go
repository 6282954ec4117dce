package relay

import (
	"errors"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A call that becomes a task goes on working after its first reply, so it stays
// open, and Complete runs where the real result arrives. A client may fetch
// that result many times, and each copy goes through the gate.

// unknownTask refuses a result with no call to judge it by.
func unknownTask() error {
	return hint.With(errors.New("withheld the result of a task that began before this connection, or before 1,024 later ones"), "make the call again")
}

// startTask remembers the task that a call's reply announces. It reports
// whether that was all that the reply said, and so has been handled.
func (r *relay) startTask(x *exchange, m rpc.Message) bool {
	res, err := protocol.ReadResult(m.Result)
	id := res.TaskID
	if !res.Type.Is("task") {
		id = res.Task.Get("taskId")
	}
	if err != nil || id.Kind() != rawjson.String {
		return false
	}
	r.mu.Lock()
	x.size += len(id.Bytes())
	if x.abandoned { // it is running after all, and is followed as a task is
		x.stopTimer()
		x.expired = false
	}
	r.remember(&r.tasks, id.Text(), x)
	r.mu.Unlock()
	if res.Empty() {
		r.taskStatus(id.Text(), m, m.Result, func(m rpc.Message, status []byte, err error) { r.deliver(x, m, status, err) })
	}
	return res.Empty()
}

func (r *relay) isRunningTask(x *exchange) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !x.stopped && slices.Contains(r.tasks.Values(), x)
}

// endedTask returns the call behind a task that has stopped, or nil if it is
// not known, and whether this is the first sign of its end.
func (r *relay) endedTask(id string) (task *exchange, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	task, _ = r.tasks.Get(id)
	if task != nil && !task.stopped {
		task.stopped, first = true, true
		r.awaitLateWrites(task) // if it was cancelled
	}
	return task, first
}

// taskReplied handles the reply to a request about a task.
func (r *relay) taskReplied(x *exchange, m rpc.Message) {
	failed := m.Result.Kind() == rawjson.Absent
	switch {
	case failed && (x.method != protocol.TaskResult || x.abandoned): // the request's error, and not the task's
		r.passReply(x, m)
	case x.method == protocol.CancelTask && isAcknowledgement(m.Result):
		r.taskCancelled(x, m)
	case x.method != protocol.TaskResult:
		r.taskStatus(x.taskID, m, m.Result, func(m rpc.Message, status []byte, err error) { r.deliver(x, m, status, err) })
	default:
		task, _ := r.endedTask(x.taskID)
		if task != nil {
			r.complete(task, x, m)
		} else if failed {
			r.passReply(x, m)
		} else {
			r.deliver(x, m, nil, unknownTask())
		}
	}
}

// isAcknowledgement reports whether a reply says nothing of its task.
func isAcknowledgement(result rawjson.Value) bool {
	res, err := protocol.ReadResult(result)
	return err == nil && !res.Status.Present() && !res.Result.Present() && !res.Error.Present()
}

// taskCancelled handles a reply to tasks/cancel that is only an acknowledgement.
// The server may never speak of the task again, so this ends its call.
func (r *relay) taskCancelled(x *exchange, m rpc.Message) {
	task, first := r.endedTask(x.taskID)
	if !first {
		r.passReply(x, m)
		return
	}
	r.inOrder(task, m, func(m rpc.Message) {
		r.recordCancelled(task)
		r.passReply(x, m)
	})
}

// taskNoticed handles a notification about a task.
func (r *relay) taskNoticed(m rpc.Message) {
	send := func(m rpc.Message, status []byte, err error) {
		if err != nil {
			r.gate().Notef("%v", err)
			return
		}
		r.passOn(m, m.Params, status)
	}
	if err := r.checkInputs(m.Params); err != nil {
		send(m, nil, err)
		return
	}
	r.taskStatus(m.Params.Get("taskId").Text(), m, m.Params, send)
}

// taskStatus takes the status of a task, which is a value in m, through the gate, and hands it to send.
func (r *relay) taskStatus(id string, m rpc.Message, status rawjson.Value, send func(rpc.Message, []byte, error)) {
	res, err := protocol.ReadResult(status)
	if err != nil {
		send(m, nil, err)
		return
	}
	screen := func(m rpc.Message) {
		screened, err := r.gate().Screen(protocol.GetTask, status.In(m.Line).Bytes())
		send(m, screened, err)
	}
	carries := res.Result.Present() || res.Error.Present()
	cancelled, failed := res.Status.Is("cancelled"), res.Status.Is("failed")
	if !carries && !cancelled && !failed && !res.Status.Is("completed") {
		screen(m)
		return
	}
	task, first := r.endedTask(id)
	switch {
	case task == nil && res.Result.Present():
		send(m, nil, unknownTask())
	case task == nil, !carries && !first:
		screen(m)
	case carries:
		r.unschedule(task)
		r.inOrder(task, m, func(m rpc.Message) {
			judged, err := r.taskOutcome(task.call, status.In(m.Line).Bytes())
			send(m, judged, err)
		})
	default:
		r.inOrder(task, m, func(m rpc.Message) {
			if cancelled {
				r.recordCancelled(task)
			} else { // a legacy task: its result, and so a refusal, comes only if the client asks for it
				_, _ = task.call.Complete(r.ctx, host.Reply{Delivery: host.Delivery{Unfetched: true, RPCError: failed}})
			}
			screen(m)
		})
	}
}

// taskOutcome takes the result or error inside a status through Complete, and screens the rest.
func (r *relay) taskOutcome(call host.Call, status []byte) ([]byte, error) {
	key := "result"
	if !rawjson.Of(status).Get(key).Present() {
		key = "error"
	}
	out, refused := call.Complete(r.ctx, host.Reply{Result: rawjson.Of(status).Get(key).Bytes(), Delivery: host.Delivery{Parsed: true, RPCError: key == "error"}})
	rest, err := r.gate().Screen(protocol.GetTask, rawjson.With(status, key, []byte("null")))
	if err != nil {
		return nil, err
	}
	if refusal, ok := errors.AsType[*host.Refusal](refused); ok { // a tool's own error is a completed task too
		rest = rawjson.With(rawjson.Of(rest).Without("error").With, "status", []byte(`"completed"`))
		key, out = "result", refusal.Result
	}
	return rawjson.With(rest, key, out), nil
}
