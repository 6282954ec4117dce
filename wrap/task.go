package wrap

import (
	"context"
	"errors"
	"slices"

	"github.com/grit-mcp/grit/internal/rawjson"
	"github.com/grit-mcp/grit/internal/rpc"
)

// A call that becomes a task goes on working after its first reply, so it stays
// open, and Complete runs where the real result arrives. A client may fetch
// that result many times, and each copy goes through the gate.

// startTask handles a call's reply if all that it says is that a task has begun.
func (r *relay) startTask(f *flight, m rpc.Message) bool {
	res, err := readResult(m.Result)
	id := res.taskID
	if !res.kind.Is("task") {
		id = res.task.Get("taskId")
	}
	if err != nil || !res.empty() || id.Kind() != rawjson.String || f.mute {
		return false
	}
	r.mu.Lock()
	forgotten := r.tasks.put(id.Text(), f)
	r.mu.Unlock()
	r.forget(forgotten)
	r.taskStatus(f, m, m.Result, func(m rpc.Message, status []byte, err error) { r.deliver(f, m, status, err) })
	return true
}

func (r *relay) task(id string) *flight {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, _ := r.tasks.get(id)
	return f
}

func (r *relay) isTask(f *flight) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.tasks.values(), f)
}

// taskReplied handles the reply to a request f about a task, if grit saw that task begin.
func (r *relay) taskReplied(f *flight, m rpc.Message) bool {
	task := r.task(f.taskID)
	switch {
	case task == nil:
		return false
	case f.method == methodTaskResult:
		r.complete(task, m, func(m rpc.Message) {
			out, err := r.gate.Complete(r.ctx, task.call, Reply{Result: body(m).Bytes(), rpcError: m.Result.Kind() == rawjson.Absent, parsed: true})
			r.deliver(f, m, out, err)
		})
	default:
		r.taskStatus(task, m, body(m), func(m rpc.Message, status []byte, err error) { r.deliver(f, m, status, err) })
	}
	return true
}

// taskNoticed is taskReplied for a notification.
func (r *relay) taskNoticed(m rpc.Message) bool {
	task := r.task(m.Params.Get("taskId").Text())
	if task != nil {
		r.taskStatus(task, m, m.Params, func(m rpc.Message, status []byte, err error) {
			if err != nil {
				r.gate.notef("%v", err)
				return
			}
			r.toClient(replaced(m, m.Params, status))
		})
	}
	return task != nil
}

// taskStatus screens the status of a task, which is a value in m, and hands it to send.
func (r *relay) taskStatus(task *flight, m rpc.Message, status rawjson.Value, send func(rpc.Message, []byte, error)) {
	res, err := readResult(status)
	if err != nil {
		send(m, nil, err)
		return
	}
	if !present(res.result) && !present(res.failure) && !slices.ContainsFunc([]string{"completed", "failed", "cancelled"}, res.status.Is) {
		screened, err := r.gate.screen(methodTaskGet, status.Bytes())
		send(m, screened, err)
		return
	}
	r.complete(task, m, func(m rpc.Message) {
		ended, err := r.endTask(task.call, rawjson.Of(status.In(m.Line).Bytes()))
		send(m, ended, err)
	})
}

// endTask takes the status of a task that has stopped through the gate.
func (r *relay) endTask(call *Call, status rawjson.Value) ([]byte, error) {
	res, _ := readResult(status) // taskStatus has checked it
	rest, err := r.gate.screen(methodTaskGet, rawjson.Splice(status.Bytes(), []rawjson.Edit{status.Without("result", "error")}))
	key, reply := "result", Reply{Result: res.result.Bytes(), parsed: true}
	switch {
	case present(res.result):
	case present(res.failure):
		key, reply = "error", Reply{Result: res.failure.Bytes(), parsed: true, rpcError: true}
	case res.status.Is("cancelled"):
		_, _ = r.gate.Complete(r.ctx, call, Reply{Err: context.Canceled}) // there is no result to withhold
		return rest, err
	default: // a legacy task, whose result comes only if the client asks for it
		_, _ = r.gate.Complete(r.ctx, call, Reply{pending: true, rpcError: res.status.Is("failed")}) // a refusal waits for that
		return rest, err
	}
	out, refused := r.gate.Complete(r.ctx, call, reply)
	if err != nil {
		return nil, err
	}
	if refusal, ok := errors.AsType[*Refusal](refused); ok {
		v := rawjson.Of(rest)
		rest, key, out = rawjson.Splice(rest, []rawjson.Edit{v.Set("status", []byte(`"completed"`))}), "result", refusal.Result()
	} else if unchanged := rawjson.Splice(status.Bytes(), []rawjson.Edit{status.Without("result", "error")}); slices.Equal(rest, unchanged) &&
		slices.Equal(out, reply.Result) && present(res.result) != present(res.failure) {
		return status.Bytes(), nil
	}
	return rawjson.Splice(rest, []rawjson.Edit{rawjson.Of(rest).Set(key, out)}), nil
}
