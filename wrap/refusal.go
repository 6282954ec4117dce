package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/relay/rpc"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// A Refusal is the gate's answer in place of a tool's: the call was denied,
// held for approval, or simulated by a hook, or its result was withheld.
type Refusal struct {
	ID     string // in the ledger; empty if the ledger could not be written
	Step   string // the step of the gate that refused
	Reason string

	outcome   ledger.Outcome
	tool      string
	rule      string
	advice    string
	aftermath string // what became of the call's changes
	question  string // for the person, if the call is held
	simulated []byte
	quoting   bool // Reason may quote the arguments or the result
}

func (r *Refusal) Error() string {
	said := fmt.Sprintf("%s %s: %s", r.outcome, cmp.Or(r.tool, "a message"), r.Reason)
	if r.outcome == ledger.Refused {
		said = fmt.Sprintf("refused the result of %s: %s", r.tool, r.Reason)
	}
	if r.aftermath != "" {
		said += "; " + r.aftermath
	}
	return said
}

// Result returns the tool result that the agent should get.
func (r *Refusal) Result() []byte {
	if r.simulated != nil {
		return r.simulated
	}
	return textResult(describe(r), `,"isError":true,"_meta":`+string(r.meta()))
}

func (r *Refusal) meta() []byte {
	return fmt.Appendf(nil, `{"grit/refusal":{"id":%q,"step":%q,"reason":%s}}`, r.ID, r.Step, rawjson.Quote(r.Reason))
}

// describe returns err and its hint as grit says them.
func describe(err error) string {
	said, advice := "grit: "+text.Escape(err.Error()), hint.Of(err)
	if r, ok := errors.AsType[*Refusal](err); ok {
		advice = r.advice
	}
	if advice != "" {
		said += "\nhint: " + text.Escape(advice)
	}
	return said
}

// refusalReply answers a tool call with a tool result, which the model reads, and other methods with an error.
func refusalReply(id rpc.ID, method string, err error) []byte {
	r, ok := errors.AsType[*Refusal](err)
	switch {
	case ok && (method == methodCall || method == methodTaskResult):
		return rpc.Result(id, r.Result())
	case ok:
		return errorReply(id, rpc.InvalidRequest, err)
	}
	return errorReply(id, rpc.InternalError, err)
}

func errorReply(id rpc.ID, code int, err error) []byte {
	var data []byte
	if r, ok := errors.AsType[*Refusal](err); ok {
		data = r.meta()
	}
	return rpc.Error(id, code, describe(err), data)
}

// A denial is a step's verdict that a rule forbids the call. Any other error
// from a step is a failure inside grit.
type denial struct {
	policy.Denial
	firm      bool   // monitoring does not waive it
	held      bool   // a person may yet approve the call
	fromHook  bool   // Reason is a hook's own words
	simulated []byte // a hook's result, to give in place of the tool's
}

func (d *denial) Error() string { return d.Reason }

// denied turns a decision of the policy into a step's verdict.
func denied(d *policy.Denial) error {
	if d == nil {
		return nil
	}
	return &denial{Denial: *d}
}

func deny(rule, reason, advice string) *denial {
	return &denial{Denial: policy.Denial{Rule: rule, Reason: reason, Hint: advice}}
}

func (d *denial) firmly() *denial {
	d.firm = true
	return d
}

func (c *Call) waives(err error) bool {
	d, ok := errors.AsType[*denial](err)
	return ok && c.gate.config.Monitor && !d.firm
}

// refuse makes the refusal for a step's error.
func (c *Call) refuse(step string, err error) *Refusal {
	r := &Refusal{
		ID: c.ID, Step: step, Reason: err.Error(), outcome: ledger.Denied, tool: c.gate.mask(text.Clip(c.request.Tool, 200)),
		advice: cmp.Or(hint.Of(err), "run `grit doctor`"),
	}
	r.quoting = !slices.Contains([]string{"pause", "flow", "approval", "secret", "ledger", "timeout", "size", "scan"}, step)
	if d, ok := errors.AsType[*denial](err); ok {
		r.rule, r.advice, r.simulated, r.quoting = d.Rule, d.Hint, d.simulated, r.quoting || d.fromHook
		if d.held {
			r.outcome, r.question = ledger.Held, c.question(c.gate.mask(text.Clip(d.Reason, 2000)))
		} else if d.simulated != nil {
			r.outcome = ledger.Simulated
		}
	}
	if c.ID != "" {
		r.outcome = ledger.Refused
	} else if errors.Is(err, context.Canceled) {
		r.outcome, r.advice = ledger.Cancelled, "the tool did not run; call it again"
	}
	r.Reason, r.advice = text.Clip(c.gate.mask(r.Reason), 2000), text.Clip(c.gate.mask(r.advice), 2000)
	if r.rule != "" {
		r.Reason += " (" + r.rule + ")"
	}
	return r
}

func asHeld(err error) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok && r.outcome == ledger.Held {
		return r
	}
	return nil
}
