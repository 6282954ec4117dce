package wrap

import (
	"fmt"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// heldCall is what a person approves. It is stored, so it has no value from the vault.
func (d *decision) heldCall() state.Call {
	return state.Call{Agent: d.gate.agent, Server: d.gate.name, Tool: d.name, Arguments: d.gate.project.Scanner.Data(d.arguments, scan.Levels{}).Forward}
}

// approvedOnce passes a call that needs no approval, or uses up the one that it has.
func (d *decision) approvedOnce() error {
	if d.tool.Action == policy.Approve {
		d.holds = append(d.holds, deny(d.tool.Rule, "this tool needs a person's approval", ""))
	}
	// A no stands even if the call would no longer be held.
	if err := d.applyAnswer(); err != nil || len(d.holds) == 0 {
		return err
	}
	if d.origin.Retry {
		d.approved = d.gate.rounds.take(d.round(d.origin.State))
	}
	if d.approved {
		return nil
	}
	id, err := d.gate.project.State.Redeem(d.heldCall())
	d.approved = id != ""
	if d.approved || err != nil {
		return err
	}
	why := *d.holds[0]
	why.Hint, why.question = "a person can allow it with `grit approve`", d.question(why.Reason)
	return &why
}

// applyAnswer does what `grit approve` or `grit reject` would, for an answer given in the client.
func (d *decision) applyAnswer() error {
	g, answer, id := d.gate, d.origin.Answer, d.origin.HeldID
	if answer != host.Declined && (answer != host.Approved || len(d.holds) == 0) {
		return nil
	}
	held, err := g.project.State.Find(id)
	if err != nil { // it was answered in a terminal meanwhile
		return err
	}
	if answer == host.Approved {
		g.event("approve", fmt.Sprintf("call %s, in the client", id))
		_, err = g.project.State.Approve(held)
		return err
	}
	g.event("reject", fmt.Sprintf("call %s, in the client", id))
	if err := g.project.State.Reject(held); err != nil {
		return err
	}
	return deny("held call "+id, "the person did not approve this call", "ask them what to do instead")
}

// stillHeld reports whether the call is only a retry to say that the person gave
// no answer. The first decision then stands, under its own id.
func (d *decision) stillHeld() bool {
	if d.refusal == nil || !d.refusal.Held() || d.origin.Answer != host.NoAnswer {
		return false
	}
	held, err := d.gate.project.State.Find(d.origin.HeldID)
	return err == nil && protocol.Digest(held.Tool, held.Arguments) == protocol.Digest(d.name, d.heldCall().Arguments)
}

// question returns what a person is asked about a held call.
func (d *decision) question(why string) string {
	const most = 4000
	arguments := text.EscapeJSON(string(d.heldCall().Arguments))
	if len(arguments) > most {
		arguments = fmt.Sprintf("%s (cut short; `grit approve` shows all %d bytes)", text.Clip(arguments, most), len(d.arguments))
	}
	return fmt.Sprintf("grit: %s wants to call %s with:\n%s\nIt needs your approval: %s",
		text.Escape(d.gate.agent), text.Escape(d.fullName()), arguments, text.Escape(d.gate.project.Mask(text.Clip(why, 2000))))
}
