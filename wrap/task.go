package wrap

import (
	"errors"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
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
func (r *relay) startTask(f *flight, m rpc.Message) bool {
	res, err := readResult(m.Result)
	id := res.taskID
	if !res.kind.Is("task") {
		id = res.task.Get("taskId")
	}
	if err != nil || id.Kind() != rawjson.String {
		return false
	}
	r.mu.Lock()
	f.size += len(id.Bytes())
	if f.abandoned { // it is running after all, and is followed as a task is
		f.stopTimer()
		f.expired = false
	}
	r.remember(&r.tasks, id.Text(), f)
	r.mu.Unlock()
	if res.empty() {
		r.taskStatus(id.Text(), m, m.Result, func(m rpc.Message, status []byte, err error) { r.deliver(f, m, status, err) })
	}
	return res.empty()
}

func (r *relay) isRunningTask(f *flight) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !f.stopped && slices.Contains(r.tasks.values(), f)
}

// endedTask returns the call behind a task that has stopped, or nil if it is
// not known, and whether this is the first sign of its end.
func (r *relay) endedTask(id string) (task *flight, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if task, _ = r.tasks.get(id); task != nil && !task.stopped {
		task.stopped, first = true, true
		r.awaitLateWrites(task) // if it was cancelled
	}
	return task, first
}

// taskReplied handles the reply to a request about a task.
func (r *relay) taskReplied(f *flight, m rpc.Message) {
	failed := m.Result.Kind() == rawjson.Absent
	switch {
	case failed && (f.method != methodTaskResult || f.abandoned): // the request's error, and not the task's
		r.passReply(f, m)
	case f.method != methodTaskResult:
		r.taskStatus(f.taskID, m, m.Result, func(m rpc.Message, status []byte, err error) { r.deliver(f, m, status, err) })
	default:
		if task, _ := r.endedTask(f.taskID); task != nil {
			r.complete(task, f, m)
		} else if failed {
			r.passReply(f, m)
		} else {
			r.deliver(f, m, nil, unknownTask())
		}
	}
}

// taskNoticed handles a notification about a task.
func (r *relay) taskNoticed(m rpc.Message) {
	send := func(m rpc.Message, status []byte, err error) {
		if err != nil {
			r.gate.notef("%v", err)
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
	res, err := readResult(status)
	if err != nil {
		send(m, nil, err)
		return
	}
	screen := func(m rpc.Message) {
		screened, err := r.gate.screen(methodTaskGet, status.In(m.Line).Bytes())
		send(m, screened, err)
	}
	carries := present(res.result) || present(res.failure)
	cancelled, failed := res.status.Is("cancelled"), res.status.Is("failed")
	if !carries && !cancelled && !failed && !res.status.Is("completed") {
		screen(m)
		return
	}
	switch task, first := r.endedTask(id); {
	case task == nil && present(res.result):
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
				r.giveUp(task)
			} else { // a legacy task: its result, and so a refusal, comes only if the client asks for it
				_, _ = r.gate.Complete(r.ctx, task.call, Reply{pending: true, rpcError: failed})
			}
			screen(m)
		})
	}
}

// taskOutcome takes the result or error inside a status through Complete, and screens the rest.
func (r *relay) taskOutcome(call *Call, status []byte) ([]byte, error) {
	key := "result"
	if !present(rawjson.Of(status).Get(key)) {
		key = "error"
	}
	out, refused := r.gate.Complete(r.ctx, call, Reply{Result: rawjson.Of(status).Get(key).Bytes(), parsed: true, rpcError: key == "error"})
	rest, err := r.gate.screen(methodTaskGet, withMember(status, key, []byte("null")))
	if err != nil {
		return nil, err
	}
	if refusal, ok := errors.AsType[*Refusal](refused); ok { // a tool's own error is a completed task too
		rest = withMember(rawjson.Of(rest).Without("error").With, "status", []byte(`"completed"`))
		key, out = "result", refusal.Result()
	}
	return withMember(rest, key, out), nil
}
