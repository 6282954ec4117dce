package wrap

import (
	"context"
	"errors"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

// A completion is one pass through Complete. It alone holds the result, which
// may be large, or lie in the host's buffer.
type completion struct {
	*review
	*measurement
	host.Delivery
	ctx      context.Context
	deadline time.Time
	err      error // why there is no result

	result  []byte          // on its way to the agent
	fields  protocol.Result // of result
	excerpt ledger.Excerpt  // of result, masked for the ledger
	exposed bool            // result shows a secret
}

func (call *Call) newCompletion(ctx context.Context, reply Reply) *completion {
	m := &call.measurement
	m.cancelled = m.cancelled || errors.Is(reply.Err, context.Canceled)
	if !m.completed {
		m.duration = time.Since(call.review.began)
	}
	return &completion{
		review: call.review, measurement: m, Delivery: reply.delivery, deadline: call.Deadline, err: reply.Err, result: reply.Result,
		ctx: context.WithoutCancel(ctx), // an undo is not left half done
	}
}

func (c *completion) hasResult() bool { return c.err == nil && c.Unreadable == nil && !c.Unfetched }

// toolStopped reports whether the tool can write no more.
func (c *completion) toolStopped() bool {
	return c.Unsent || !errors.Is(c.err, context.Canceled) && !errors.Is(c.err, context.DeadlineExceeded) && !errors.Is(c.err, host.ErrNoEnd)
}

// asksForInput reports whether the reply only asks for another round.
func (c *completion) asksForInput() bool {
	return c.Rounds && c.fields.Type.Is("input_required") && c.fields.Empty()
}

// conclude is Complete's ledger step. A result that cannot be recorded is withheld.
func (c *completion) conclude() ([]byte, error) {
	defer c.endTurn()
	_, err := c.gate.ledger.Append(c.outcome())
	c.completed = true
	if err != nil && c.refusal == nil {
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
	case c.asksForInput():
		c.expectRound()
	case !c.RPCError && !c.gate.hooked: // a hook has a place of its own for warnings
		method := protocol.CallTool
		if c.resource {
			method = c.name
		}
		for _, warning := range c.warnings {
			c.result = withWarning(method, c.result, warning)
		}
		c.warnInStructure()
	}
	return c.result, nil
}

func (c *completion) outcome() *ledger.Record {
	p := c.gate.project
	record := &ledger.Record{
		Kind: ledger.KindResult, Ref: c.id, Outcome: ledger.OK, Duration: c.duration, Result: c.excerpt, Findings: c.findings, RolledBack: c.undone,
		Changes: project.Changes(p.HideInPaths(c.found.Changes)), Shared: c.found.Shared, NotCovered: project.Notes(c.found.Uncovered),
	}
	record.Refs, record.Detail = c.movedRefs(), c.ran
	if c.heldFor != "" {
		record.Approval, record.Approver = ledger.ID(c.approval.Record), c.approval.User
	}
	c.adviseOnGit(record.Refs)
	if w := c.waived; w != nil {
		record.Step, record.Reason = w.step, w.reason
		// The decision's record could not say this.
		if w.ofResult {
			record.Reason = "would refuse the result: " + w.reason
		}
	}
	switch {
	case c.refusal != nil:
		record.Outcome, record.Step, record.Reason = ledger.Refused, c.refusal.Step, c.refusal.Reason
	case c.cancelled:
		record.Outcome = ledger.Cancelled
	case errors.Is(c.err, host.ErrNoEnd) && c.heldFor != "" && len(record.Changes) == 0: // nobody said yes
		record.Outcome, record.Step, record.Reason = ledger.Held, "approval", c.heldFor
	case errors.Is(c.err, host.ErrStopped), errors.Is(c.err, host.ErrFateUnknown), errors.Is(c.err, host.ErrClientGone), errors.Is(c.err, host.ErrNoEnd):
		record.Outcome, record.Reason = ledger.Interrupted, c.err.Error()
	case c.err != nil:
		record.Outcome, record.Reason = ledger.Error, p.Mask(c.err.Error())
	case c.RPCError || c.fields.IsError.Kind() == rawjson.True:
		record.Outcome = ledger.Error
	}
	return record
}

// finish ends a call whose result has not come. One that was given up on may
// have gone on writing, so it is measured again.
func (g *Gate) finish(ctx context.Context, call *Call, cause error) error {
	call.mu.Lock()
	m := call.measurement
	call.mu.Unlock()
	if m.completed {
		if m.window == nil || m.final {
			return nil
		}
		cause = context.Canceled
	}
	_, err := g.Complete(ctx, call, Reply{Err: cause})
	if r, ok := errors.AsType[*Refusal](err); ok && r.Step != "ledger" {
		return nil
	}
	return err
}
