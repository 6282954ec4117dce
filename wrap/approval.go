package wrap

import (
	"cmp"
	"errors"
	"slices"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// heldCall is what a person approves. It is stored, so it has no value from the vault.
func (d *decision) heldCall() state.Call {
	return state.Call{Agent: d.gate.agent, Server: d.gate.name, Tool: d.name, Arguments: d.gate.project.Scanner.Data(d.arguments, scan.Levels{}).Forward}
}

// approvedOnce passes a call that needs no approval, that has one of its own,
// which it uses up, or whose every hold has a standing approval.
func (d *decision) approvedOnce() error {
	d.holdByAction()
	// A no stands even if the call would no longer be held.
	if err := d.applyAnswer(); err != nil || len(d.holds) == 0 {
		return err
	}
	if e := d.earlier; e != nil && e.approved == protocol.Digest(d.name, d.arguments) {
		d.approved, d.approval = true, e.approval
		return nil
	}

	call := d.heldCall()
	held, isHeld, err := d.gate.project.State.Lookup(call)
	if err == nil && isHeld && !held.Approved.IsZero() {
		err = d.redeem(held)
	}
	if err == nil && !d.approved {
		err = d.dropCoveredHolds()
	}
	switch {
	case err != nil || d.approved:
		return err
	case len(d.holds) == 0:
		if isHeld && !d.gate.explaining() {
			_ = d.gate.project.State.Reject(held) // it waits for nobody now, and would expire anyway
		}
		return nil
	}
	why := *d.holds[0]
	why.Hint, why.question = "a person can allow it with `grit approve`", d.ask(call, why.Reason)
	// The client runs the tool only after a yes, and tells of no other answer, so the snapshot comes first.
	if hook := d.origin.Hook; hook != nil && hook.CanAsk && !d.gate.monitoring() {
		d.question = d.refuse("approval", &why)
		d.heldFor = d.question.Reason
		return nil
	}
	return &why
}

func (d *decision) holdByAction() {
	if d.tool.Action == policy.Approve {
		hold := deny(d.tool.Rule, "this tool needs a person's approval", `to let it run unasked, set the tool's action to "allow"`)
		hold.entry = d.gate.name + "/" + d.tool.Name
		d.holds = append(d.holds, hold)
	}
}

// redeem uses up the call's approval, unless another wrapper has just done so.
func (d *decision) redeem(held state.Held) error {
	id, err := d.gate.project.State.Redeem(held.Call)
	if id != "" {
		d.approved, d.approval = true, held.Approval
	}
	return err
}

// dropCoveredHolds leaves in d.holds those that have no standing approval.
func (d *decision) dropCoveredHolds() error {
	uncovered, approval, err := d.gate.project.State.Cover(d.gate.agent, d.holdingRules())
	if err != nil {
		return err
	}
	d.holds = slices.DeleteFunc(d.holds, func(hold *denial) bool { return !slices.Contains(uncovered, d.ruleOf(hold)) })
	if len(d.holds) == 0 {
		d.approval = approval
	}
	return nil
}

func (d *decision) holdingRules() []state.Rule {
	var rules []state.Rule
	for _, hold := range d.holds {
		rules = distinct.Append(rules, d.ruleOf(hold))
	}
	return rules
}

// ruleOf returns what a standing approval for a hold is matched by. A hook is
// one rule, whatever it says. Any other hold that names no entry is as narrow as its reason.
func (d *decision) ruleOf(hold *denial) state.Rule {
	rule := state.Rule{Place: d.gate.project.Mask(hold.Rule), Reason: d.gate.project.Mask(hold.Reason)}
	if !hold.fromHook {
		rule.Entry = cmp.Or(hold.entry, rule.Reason)
	}
	return rule
}

// applyAnswer acts on an answer that was given in the client.
func (d *decision) applyAnswer() error {
	id := d.origin.HeldID
	switch {
	case d.origin.Answer == host.Approved && len(d.holds) > 0:
		return d.gate.answer(id, host.Approved)
	case d.origin.Answer == host.Declined:
		// The call may have been rejected in a terminal meanwhile.
		if err := d.gate.answer(id, host.Declined); err != nil && !errors.Is(err, state.ErrNotHeld) {
			return err
		}
		return deny("held call "+id, "the person did not approve this call", "ask them what to do instead")
	}
	return nil
}

// answer does what `grit approve` or `grit reject` would.
func (g *Gate) answer(id string, said host.Answer) error {
	held, err := g.project.State.Find(id)
	if err != nil {
		return err
	}
	held.IDs = []string{id}
	if said == host.Approved {
		_, err = g.project.Approve(held, 0, project.InClient)
		return err
	}
	return g.project.Reject(held, project.InClient)
}

// answered returns what has become of a held call outside the client.
func (g *Gate) answered(id string) host.Answer {
	held, err := g.project.State.Find(id)
	switch {
	case errors.Is(err, state.ErrNotHeld):
		return host.Declined
	case err == nil && !held.Approved.IsZero():
		return host.Approved
	}
	return host.NoAnswer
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
