package wrap

import (
	"context"
	"errors"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
)

// A hostedGate is a Gate as grit's own hosts see it. It only converts types, so
// that what those hosts need does not become public.
type hostedGate struct{ *Gate }

func (h hostedGate) Policy() host.Policy                            { return h.currentPolicy() }
func (h hostedGate) Screen(method string, v []byte) ([]byte, error) { return h.screen(method, v) }
func (h hostedGate) Mask(s string) string                           { return h.project.Mask(s) }
func (h hostedGate) Notef(format string, args ...any)               { h.notef(format, args...) }
func (h hostedGate) Event(name, detail string)                      { h.event(name, detail) }
func (h hostedGate) Launch() (host.Launch, error)                   { return h.launch() }

func (h hostedGate) Answer(id string, said host.Answer) error { return h.answer(id, said) }
func (h hostedGate) Answered(id string) host.Answer           { return h.answered(id) }

func (h hostedGate) FollowRoots(uris []string) (host.Gate, bool) {
	next := h.followRoots(uris)
	return hostedGate{next}, next != nil
}

func (h hostedGate) Authorise(ctx context.Context, req host.Request) (host.Call, error) {
	call, err := h.Gate.Authorise(ctx, Request{Tool: req.Tool, Arguments: req.Arguments, origin: req.Origin})
	if err != nil {
		return nil, hostedError(err)
	}
	return &hostedCall{h.Gate, call, call.measurement.window != nil}, nil
}

type hostedCall struct {
	gate     *Gate
	call     *Call
	snapshot bool
}

func (h *hostedCall) Arguments() []byte   { return h.call.Arguments }
func (h *hostedCall) Deadline() time.Time { return h.call.Deadline }
func (h *hostedCall) Wait() host.Wait     { return h.call.review.tool.wait }
func (h *hostedCall) HasSnapshot() bool   { return h.snapshot }

func (h *hostedCall) Complete(ctx context.Context, reply host.Reply) ([]byte, error) {
	result, err := h.gate.Complete(ctx, h.call, Reply{Result: reply.Result, Err: reply.Err, delivery: reply.Delivery})
	return result, hostedError(err)
}

func (h *hostedCall) Finish(ctx context.Context, cause error) error {
	return hostedError(h.gate.finish(ctx, h.call, cause))
}

func hostedError(err error) error {
	r, ok := errors.AsType[*Refusal](err)
	if !ok {
		return err
	}
	return hint.With(&host.Refusal{ID: r.ID, Message: r.Error(), Held: r.Held(), Question: r.question, Result: r.Result(), Meta: r.meta()}, "%s", r.Hint())
}
