package wrap

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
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

// heldCall is what a person approves. It is stored, so it has no value from the vault.
func (c *Call) heldCall() state.Call {
	return state.Call{Agent: c.gate.agent, Server: c.gate.name, Tool: c.request.Tool, Arguments: c.gate.scanner.Data(c.judged, scan.Levels{}).Forward}
}

// approvedOnce passes a call that needs no approval, or uses up the one that it has.
func (c *Call) approvedOnce() error {
	if c.tool.Action == policy.Approve {
		c.holds = append(c.holds, deny(c.tool.Rule, "this tool needs a person's approval", ""))
	}
	// A no stands even if the call would no longer be held.
	if err := c.applyAnswer(); err != nil || len(c.holds) == 0 {
		return err
	}
	if c.approved = c.isExpectedRound(); c.approved {
		return nil
	}
	id, err := c.gate.state.Redeem(c.heldCall())
	if c.approved = id != ""; c.approved || err != nil {
		return err
	}
	why := *c.holds[0]
	why.Hint, why.held = "a person can allow it with `grit approve`", true
	return &why
}

// applyAnswer does what `grit approve` or `grit reject` would, for an answer given in the client.
func (c *Call) applyAnswer() error {
	g, answer, id := c.gate, c.request.answer, c.request.heldID
	if answer != declined && (answer != approved || len(c.holds) == 0) {
		return nil
	}
	held, err := g.state.Find(id)
	if err != nil { // it was answered in a terminal meanwhile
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
	return deny("held call "+id, "the person did not approve this call", "ask them what to do instead")
}

// stillHeld reports whether the call is only a retry to say that the person gave
// no answer. The first decision then stands, under its own id.
func (c *Call) stillHeld() bool {
	r, id := c.refusal, c.request.heldID
	if r == nil || r.outcome != ledger.Held || c.request.answer != noAnswer {
		return false
	}
	held, err := c.gate.state.Find(id)
	if err != nil || digest(held.Tool, held.Arguments) != digest(c.request.Tool, c.heldCall().Arguments) {
		return false
	}
	r.ID, r.advice = id, howToApprove(id)
	return true
}

func howToApprove(id string) string {
	return fmt.Sprintf("a person can run `grit approve %s`; then make the same call again, within %.0f minutes", id, state.ApprovalLife.Minutes())
}

// hold keeps the call, which is in the ledger as held, for a person to answer.
func (c *Call) hold(r *Refusal) error {
	r.advice = howToApprove(r.ID)
	return c.gate.state.Hold(r.ID, c.heldCall(), r.Reason)
}

// expectRound lets an approval hold for the next round of its call.
func (c *Call) expectRound() {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	c.gate.rounds.put(c.round(c.fields.state.Text()), time.Now().Add(state.ApprovalLife))
}

// isExpectedRound uses up what expectRound left.
func (c *Call) isExpectedRound() bool {
	if !c.request.retry {
		return false
	}
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	until, _ := c.gate.rounds.take(c.round(c.request.state))
	return time.Now().Before(until)
}
