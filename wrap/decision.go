package wrap

import (
	"context"
	"errors"
	"time"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A decision is one pass through Authorise. Only its review and its window outlive that.
type decision struct {
	*review
	ctx       context.Context
	origin    host.Origin
	policyErr error // why no call may pass until a person mends the policy

	witness witness // what the steps ask, of all that is not the policy or the request
	facts   *facts  // the answers, for the record

	named    []string    // the paths that the call may change
	commands shell.Facts // what its shell commands would do
	asGiven  []byte      // the arguments, before their paths were made absolute
	window   *snap.Window
	outgoing []byte // the arguments, with their secrets
}

func (g *Gate) newDecision(ctx context.Context, req Request) *decision {
	current, ok := req.origin.Policy.(*currentPolicy)
	if !ok {
		current = g.currentPolicy()
	}
	d := &decision{ctx: ctx, facts: new(facts), origin: req.origin, policyErr: current.err, review: &review{
		gate: g, rules: current.rules, tool: current.rules.resource,
		ticket: ticket{name: req.Tool, resource: req.origin.Resource, began: time.Now(), arguments: req.Arguments},
	}}
	if !d.resource && req.origin.Malformed == nil {
		d.tool = d.rules.tool(req.Tool)
	}
	d.speaker = g.speakerOf(req)
	if hook := req.origin.Hook; hook != nil && hook.WritesNothing && d.tool.SetBy("mutates") == "" {
		d.tool, d.onlyReads = d.tool.reading(), true
	}
	d.asked, d.earlier = req.Arguments, req.earlier
	if d.earlier == nil && req.origin.Retry {
		d.earlier = g.rounds.take(d.round(req.origin.State))
	}
	if req.replay != nil {
		req.replay.standIn(d)
		return d
	}
	g.learnSecrets()
	d.witness = present{d}
	if g.explaining() {
		d.around = d.explainStep
	}
	return d
}

// decide is Authorise's ledger step.
func (d *decision) decide() (*Call, error) {
	switch {
	case d.gate.explaining():
		d.step("ledger", d.ledgerUsable)
	case d.stillHeld():
		d.refusal.heldAs(d.origin.HeldID)
	default:
		// A denial stands, with its own reason, even if it cannot be recorded.
		err := d.record()
		if err != nil && (d.refusal == nil || d.refusal.outcome != ledger.Denied) {
			d.refusal = d.refuse("ledger", err)
		}
	}
	if d.refusal != nil {
		if d.window != nil {
			d.window.Abandon()
		}
		d.withholdReason(d.refusal)
		return nil, d.refusal
	}
	call := &Call{ID: d.id.String(), Arguments: d.outgoing, review: d.review, measurement: measurement{window: d.window}, named: d.named}
	if timeout := d.timeout(); timeout > 0 {
		call.Deadline = time.Now().Add(timeout)
	}
	return call, nil
}

// record puts the decision in the ledger.
func (d *decision) record() error {
	g, t := d.gate, d.tool
	record := &ledger.Record{
		Kind: ledger.KindCall, Agent: g.agent, Server: g.name, Tool: g.project.HideInName(d.name), Policy: d.rules.Hash,
		Decision: ledger.DecisionAllowed, Rule: t.Rule, Mutates: d.mutates(), Class: t.Class, AllowNetwork: t.AllowNetwork,
	}
	d.noteSpeaker(record)
	masking := levels(t.Scan)
	masking.Injection = scan.Off
	var masked scan.Result
	if len(d.arguments) > 0 {
		masked = g.project.Scanner.Data(d.arguments, masking)
		record.Arguments = ledger.Cut(masked.Ledger...)
	}
	record.Facts = d.factsForLedger(masked, record.Arguments, masking)
	if d.refusal != nil {
		return d.recordRefused(record)
	}
	return d.recordAllowed(record)
}

func (d *decision) recordAllowed(record *ledger.Record) error {
	if w := d.waived; w != nil {
		record.Decision, record.Tool, record.Step, record.Rule, record.Reason = ledger.DecisionWouldDeny, d.shownName(), w.step, w.rule, w.reason
	}
	if q := d.question; q != nil {
		record.Decision, record.Step, record.Rule, record.Reason = ledger.DecisionHeld, q.Step, q.rule, q.Reason
	}
	if d.window != nil {
		record.Window = d.window.ID()
	}
	record.Approval, record.Approver = ledger.ID(d.approval.Record), d.approval.User
	d.noteGit(record)
	write := d.gate.ledger.Append
	if d.mutates() {
		write = d.gate.ledger.AppendSync
	}
	id, err := write(record)
	if err != nil {
		return err
	}
	d.step("snapshot", func() error { return d.protectOwnFiles(id, record) })
	d.step("policy", func() error { return d.watchPolicy(id) })
	if d.question != nil {
		d.question.heldAs(id.String())
		d.step("approval", func() error { return d.hold(d.question) })
	}
	if d.refusal != nil {
		_, _ = d.gate.project.Own.Release(id) // the gate tries again when it is closed
		d.refusal.ID = id.String()
		return d.correctOutcome(id)
	}
	d.id = id
	return nil
}

func (d *decision) recordRefused(record *ledger.Record) error {
	r := d.refusal
	record.Decision, record.Tool, record.Step, record.Rule, record.Reason = ledger.DecisionDenied, r.tool, r.Step, r.rule, r.Reason
	switch r.outcome {
	case ledger.Held:
		record.Decision = ledger.DecisionHeld
	case ledger.Simulated:
		record.Decision = ledger.DecisionSimulated
	}
	id, err := d.gate.ledger.Append(record)
	if err != nil {
		return err
	}
	r.ID = id.String()
	switch r.outcome {
	case ledger.Held:
		r.heldAs(r.ID)
		if err := d.hold(r); err != nil {
			d.refusal = d.refuse("approval", err)
			d.refusal.ID = r.ID
			return d.correctOutcome(id)
		}
	case ledger.Cancelled:
		return d.correctOutcome(id)
	}
	return nil
}

// correctOutcome records how a call that never ran really ended.
func (d *decision) correctOutcome(id ledger.ID) error {
	r := d.refusal
	_, err := d.gate.ledger.Append(&ledger.Record{Kind: ledger.KindResult, Ref: id, Outcome: r.outcome, Step: r.Step, Reason: r.Reason})
	return err
}

func (d *decision) ledgerUsable() error {
	_, err := ledger.Summarise(d.gate.project.Path(), d.gate.project.Keys())
	if errors.Is(err, ledger.ErrNoChain) {
		return nil
	}
	return err
}
