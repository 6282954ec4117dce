package project

import (
	"fmt"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/preview"
	"github.com/grit-mcp/grit/ledger"
)

// Where says where a person answered a held call, in the words of its record.
type Where string

// The places.
const (
	InTerminal Where = ""
	InClient   Where = ", in the client"
)

// Approve lets the held call h pass once. If length is not zero, the agent's
// other calls that the same rules would hold pass too, for that long. The
// approval is on record before it counts.
func (p *Project) Approve(h state.Held, length time.Duration, where Where) (state.Held, error) {
	event := answerEvent("approve", h, where)
	if length > 0 {
		if len(h.Rules) == 0 {
			return h, hint.With(fmt.Errorf("call %s was held by an older grit, which did not say by what rule", h.ID()),
				"approve it without --for, and restart the server in your client")
		}
		event.Detail += fmt.Sprintf(", and for %s whatever is held by", length)
		for _, rule := range h.Rules {
			event.Detail += fmt.Sprintf(" %q", rule.Place)
		}
	}
	id, err := p.appendSync(event)
	if err != nil {
		return h, err
	}
	h.Approval = state.Approval{Record: uint64(id), User: event.Approver}
	h, err = p.State.Approve(h)
	if err == nil && length > 0 {
		_, err = p.State.Stand(h, h.Approval, length)
	}
	return h, err
}

// Reject drops the held call h. That lets less through, so a broken ledger does not stop it.
func (p *Project) Reject(h state.Held, where Where) error {
	if err := p.State.Reject(h); err != nil {
		return err
	}
	return p.recordRejection(h, where)
}

// Withdraw ends the standing approvals that were given for the call with this id, and returns them.
func (p *Project) Withdraw(id string) ([]state.Standing, error) {
	withdrawn, err := p.State.Withdraw(id)
	if err != nil || withdrawn == nil {
		return nil, err
	}
	return withdrawn, p.recordRejection(state.Held{IDs: []string{id}, Call: state.Call{Agent: withdrawn[0].Agent}}, ", and its standing approval")
}

func (p *Project) recordRejection(h state.Held, where Where) error {
	if _, err := p.appendSync(answerEvent("reject", h, where)); err != nil {
		return fmt.Errorf("that is done, but the ledger has no record of it: %w", err)
	}
	return nil
}

// answerEvent leaves the arguments out: the call's own record has them, masked.
func answerEvent(name string, h state.Held, where Where) *ledger.Record {
	return &ledger.Record{
		Kind: ledger.KindEvent, Name: name, Agent: h.Agent, Server: h.Server, Tool: h.Tool,
		Detail: "call " + h.ID() + string(where), Approver: lineage.User(),
	}
}

// Preview returns what a person is shown of a call that may change these paths.
func (p *Project) Preview(c state.Call, paths []string) preview.Preview {
	return preview.Of(preview.Call{Tool: c.Tool, Arguments: c.Arguments, Paths: paths, Root: p.Root, Mask: func(text string) string {
		mask, _ := p.DisplayMask() // a vault that cannot be opened is skipped
		return mask(text)
	}})
}
