package wrap

import (
	"crypto/sha256"
	"fmt"

	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// A round is the retry that an approved call has been asked to make.
type round struct {
	call  [sha256.Size]byte
	state [sha256.Size]byte
}

func (c *Call) round(requestState string) round {
	return round{digest(c.request.Tool, c.judged), sha256.Sum256([]byte(requestState))}
}

// heldCall is what a person approves.
func (c *Call) heldCall() state.Call {
	return state.Call{Agent: c.gate.agent, Server: c.gate.name, Tool: c.request.Tool, Arguments: c.judged}
}

// approvedOnce passes a call that needs no approval, or uses up the one that it has.
func (c *Call) approvedOnce() error {
	if c.tool.Action == policy.Approve {
		c.holds = append(c.holds, deny(c.tool.Rule, "this tool needs a person's approval", ""))
	}
	if len(c.holds) == 0 {
		return nil
	}
	g, why := c.gate, c.holds[0]
	if c.request.retry {
		g.mu.Lock()
		_, c.approved = g.rounds.take(c.round(c.request.state))
		g.mu.Unlock()
		if c.approved {
			return nil
		}
	}
	if err := c.applyAnswer(); err != nil {
		return err
	}
	id, err := g.state.Redeem(c.heldCall())
	if c.approved = id != ""; c.approved || err != nil {
		return err
	}
	return &denial{Denial: policy.Denial{Rule: why.Rule, Reason: why.Reason, Hint: "a person can allow it with `grit approve`"}, held: true}
}

// applyAnswer does what `grit approve` or `grit reject` would, for an answer given in the client.
func (c *Call) applyAnswer() error {
	g, answer, id := c.gate, c.request.answer, c.request.heldID
	if answer != approved && answer != declined {
		return nil
	}
	held, err := g.state.Find(id)
	if err != nil { // it was answered, or rejected, in a terminal meanwhile
		return err
	}
	if answer == approved {
		g.event("approve", fmt.Sprintf("call %s, in the client", id))
		_, err = g.state.Approve(held)
		return err
	}
	g.event("reject", fmt.Sprintf("call %s, in the client", id))
	if err := g.state.Reject(held); err != nil {
		return err
	}
	return deny(c.holds[0].Rule, "the person did not approve this call", "ask them what to do instead")
}

// hold keeps the call, which is in the ledger as held, for a person to answer.
func (c *Call) hold(r *Refusal) error {
	r.advice = fmt.Sprintf("a person can run `grit approve %s`; then make the same call again, within 15 minutes", r.ID)
	return c.gate.state.Hold(r.ID, c.heldCall(), r.Reason)
}

// expectRound lets an approval hold for the next round of its call.
func (c *Call) expectRound() {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	c.gate.rounds.put(c.round(c.fields.state.Text()), struct{}{})
}
