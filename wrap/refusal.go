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
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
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

// Held reports whether the call waits for a person's approval. Once that is
// given, the same call passes. Any other refusal is final.
func (r *Refusal) Held() bool { return r.outcome == ledger.Held }

// Hint says what a person, or the agent, can do about the refusal.
func (r *Refusal) Hint() string { return r.advice }

// heldAs gives a held call the id under which a person approves it.
func (r *Refusal) heldAs(id string) {
	r.ID = id
	r.advice = fmt.Sprintf("a person can run `grit approve %s`; then make the same call again, within %.0f minutes", id, state.ApprovalLife.Minutes())
}

// Result returns the tool result that the agent should get.
func (r *Refusal) Result() []byte {
	if r.simulated != nil {
		return r.simulated
	}
	return protocol.TextResult(hint.Describe(hint.With(r, "%s", r.advice)), `,"isError":true,"_meta":`+string(r.meta()))
}

func (r *Refusal) meta() []byte {
	return fmt.Appendf(nil, `{"grit/refusal":{"id":%q,"step":%q,"reason":%s}}`, r.ID, r.Step, rawjson.Quote(r.Reason))
}

// A denial is a step's verdict that a rule forbids the call. Any other error
// from a step is a failure inside grit.
type denial struct {
	policy.Denial
	unwaivable bool           // monitoring does not waive it
	question   string         // if set, the call is held, and this is what a person is asked
	entry      string         // of a hold: what tells it from others with the same Rule
	ofCommand  bool           // of a hold: the command step made it
	fromHook   bool           // Reason is a hook's own words
	simulated  []byte         // a hook's result, to give in place of the tool's
	blocked    []scan.Finding // what a scan found at the level block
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

// evenIfMonitoring makes d a denial that monitoring does not waive.
func (d *denial) evenIfMonitoring() *denial {
	d.unwaivable = true
	return d
}

// A waiver is a denial that monitoring let pass.
type waiver struct {
	step, rule, reason string
	ofResult           bool // it would have refused the result, and not the call
}

func (r *review) waivable(err error) bool {
	d, ok := errors.AsType[*denial](err)
	return ok && !d.unwaivable && r.gate.monitoring()
}

func (r *review) waive(step string, err error) {
	r.addFinding("would_deny", step)
	if r.waived == nil {
		would := r.refuse(step, err)
		r.waived = &waiver{step, would.rule, would.Reason, r.allowed()}
	}
}

// shownName returns the tool's name as a refusal gives it.
func (r *review) shownName() string { return r.gate.project.Mask(text.Clip(r.name, 200)) }

// refuse makes the refusal for a step's error.
func (r *review) refuse(step string, err error) *Refusal {
	refusal := &Refusal{
		Step: step, Reason: err.Error(), outcome: ledger.Denied, tool: r.shownName(), advice: cmp.Or(hint.Of(err), "run `grit doctor`"),
		quoting: !slices.Contains([]string{"pause", "flow", "approval", "secret", "ledger", "timeout", "size", "scan"}, step),
	}
	if d, ok := errors.AsType[*denial](err); ok {
		refusal.rule, refusal.advice, refusal.simulated, refusal.question = d.Rule, d.Hint, d.simulated, d.question
		refusal.quoting = refusal.quoting || d.fromHook
		if policy.FromOld(d.Rule) && d.question == "" {
			refusal.advice = "the policy changed during a call; a person can run `grit trust` to see the difference, and accept it"
		}
	}
	switch {
	case r.allowed():
		refusal.ID, refusal.outcome = r.id.String(), ledger.Refused
	case errors.Is(err, context.Canceled):
		refusal.outcome, refusal.advice = ledger.Cancelled, "the tool did not run; call it again"
	case refusal.question != "":
		refusal.outcome = ledger.Held
	case refusal.simulated != nil:
		refusal.outcome = ledger.Simulated
	}
	refusal.Reason = text.Clip(r.gate.project.Mask(refusal.Reason), 2000)
	refusal.advice = text.Clip(r.gate.project.Mask(refusal.advice), 2000)
	if refusal.rule != "" {
		refusal.Reason += " (" + refusal.rule + ")"
	}
	return refusal
}
