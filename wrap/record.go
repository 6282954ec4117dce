package wrap

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/undo"
	"github.com/grit-mcp/grit/ledger"
)

// decide is Authorise's ledger step.
func (c *Call) decide() (*Call, error) {
	switch {
	case c.gate.explaining != nil:
		c.step("ledger", c.ledgerUsable)
	case c.stillHeld():
	default:
		if err := c.recordDecision(); err != nil && (c.refusal == nil || c.refusal.outcome != ledger.Denied) {
			c.refusal = c.refuse("ledger", err)
		}
	}
	if c.refusal != nil {
		c.dropSnapshot()
		c.withholdReason(c.refusal)
		return nil, c.refusal
	}
	if c.ID = c.id.String(); c.tool.Timeout > 0 && !c.gate.config.Monitor {
		c.Deadline = time.Now().Add(c.tool.Timeout)
	}
	return c, nil
}

func (c *Call) recordDecision() (err error) {
	g, t := c.gate, c.tool
	masking := levels(t.Scan)
	masking.Injection = scan.Off
	record := ledger.Record{
		Kind: ledger.KindCall, Agent: g.agent, Server: g.name, Tool: g.hideInName(c.request.Tool), Policy: c.rules.Hash,
		Decision: ledger.DecisionAllowed, Rule: t.Rule, Mutates: t.Mutates, Class: t.Class, AllowNetwork: t.AllowNetwork,
	}
	if len(c.judged) > 0 {
		record.Arguments = ledger.Cut(g.scanner.Data(c.judged, masking).Ledger...)
	}
	if r := cmp.Or(c.refusal, c.wouldDeny); r != nil {
		record.Decision, record.Tool, record.Step, record.Rule, record.Reason = ledger.DecisionWouldDeny, r.tool, r.Step, r.rule, r.Reason
	}
	r := c.refusal
	if r == nil {
		if c.window != nil {
			record.Window = c.window.ID()
		}
		if t.Mutates {
			c.id, err = g.ledger.AppendSync(&record)
		} else {
			c.id, err = g.ledger.Append(&record)
		}
		return err
	}

	switch record.Decision = ledger.DecisionDenied; r.outcome {
	case ledger.Held:
		record.Decision = ledger.DecisionHeld
	case ledger.Simulated:
		record.Decision = ledger.DecisionSimulated
	}
	if c.id, err = g.ledger.Append(&record); err != nil {
		return err
	}
	switch r.ID = c.id.String(); r.outcome {
	case ledger.Held:
		if err := c.hold(r); err != nil {
			c.refusal = c.refuse("approval", err)
			c.refusal.ID = r.ID
			return c.recordRefusal()
		}
	case ledger.Cancelled:
		return c.recordRefusal()
	}
	return nil
}

// recordRefusal corrects the outcome of a call that never ran.
func (c *Call) recordRefusal() error {
	r := c.refusal
	_, err := c.gate.ledger.Append(&ledger.Record{Kind: ledger.KindResult, Ref: c.id, Outcome: r.outcome, Step: r.Step, Reason: r.Reason})
	return err
}

func (c *Call) ledgerUsable() error {
	_, err := ledger.Summarise(c.gate.project.Path(), c.gate.project.Keys())
	if errors.Is(err, ledger.ErrNoChain) {
		return nil
	}
	return err
}

// conclude is Complete's ledger step. A result that cannot be recorded is withheld.
func (c *Call) conclude() ([]byte, error) {
	defer c.release()
	if _, err := c.gate.ledger.Append(c.outcome()); err != nil && c.refusal == nil {
		c.refusal = c.refuse("ledger", err)
		c.undoIfRefused()
	}
	switch {
	case c.refusal != nil:
		told := *c.refusal
		c.withholdReason(&told)
		return nil, &told
	case !c.hasResult():
		return nil, nil
	case c.interim():
		if c.approved {
			c.expectRound()
		}
	case !c.reply.rpcError:
		method := methodCall
		if c.request.resource {
			method = c.request.Tool
		}
		for _, warning := range c.warnings {
			c.result = withWarning(method, c.result, warning)
		}
	}
	return c.result, nil
}

func (c *Call) outcome() *ledger.Record {
	record := &ledger.Record{
		Kind: ledger.KindResult, Ref: c.id, Outcome: ledger.OK, Duration: c.duration, Result: ledger.Cut(c.masked...), Findings: c.findings, RolledBack: c.undone,
		Changes: undo.Changes(c.gate.hideInPaths(c.measured.Changes)), Shared: c.measured.Shared, NotCovered: undo.Notes(c.measured.Uncovered),
	}
	if r := cmp.Or(c.refusal, c.wouldDeny); r != nil {
		record.Step, record.Reason = r.Step, r.Reason
	}
	if r := c.wouldDeny; r != nil && c.refusal == nil && r.outcome == ledger.Refused {
		record.Reason = "would refuse the result: " + r.Reason // the decision's record could not say so
	}
	switch err := c.reply.Err; {
	case c.refusal != nil:
		record.Outcome = ledger.Refused
	case c.cancelled:
		record.Outcome = ledger.Cancelled
	case errors.Is(err, errStopped), errors.Is(err, errClientGone):
		record.Outcome, record.Reason = ledger.Interrupted, err.Error()
	case err != nil:
		record.Outcome, record.Reason = ledger.Error, c.gate.mask(err.Error())
	case c.reply.rpcError || c.fields.isError.Kind() == rawjson.True:
		record.Outcome = ledger.Error
	}
	return record
}

// release lets go of the result, which may be large, or lie in the relay's buffer.
func (c *Call) release() {
	c.completed = true
	c.endTurn()
	c.reply, c.fields, c.result, c.masked = Reply{}, result{}, nil, nil
}

// settle is the last word on a call whose result has not come. One that was
// given up on may have gone on writing, so it is measured again.
func (g *Gate) settle(ctx context.Context, c *Call, cause error) error {
	c.mu.Lock()
	completed, open := c.completed, c.window != nil && !c.final
	c.mu.Unlock()
	if completed {
		if cause = context.Canceled; !open {
			return nil
		}
	}
	_, err := g.Complete(ctx, c, Reply{Err: cause})
	if r, ok := errors.AsType[*Refusal](err); ok && r.Step != "ledger" {
		return nil
	}
	return err
}
