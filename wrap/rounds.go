package wrap

import (
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/state"
)

// One call may go through Authorise many times: once for each round in which
// its server asks for more input, and again if the policy is edited while it
// waits. Every pass is judged in full, but the call pays its rate once, needs
// one approval, and is not stopped by the label that it raised itself.

// A progress is what the earlier passes of a call have settled.
type progress struct {
	approved [sha256.Size]byte // the call, as a person approved it; zero if none did
	approval state.Approval
	causes   []string // of the labels that its rounds may have raised
	restarts int
}

func (r *review) progress() progress {
	var p progress
	if r.earlier != nil {
		p = *r.earlier
	}
	if r.approved {
		p.approved, p.approval = protocol.Digest(r.name, r.arguments), r.approval
	}
	return p
}

// ownLabel returns the agent's label, less what this call's earlier rounds raised.
func (d *decision) ownLabel() (state.Label, error) {
	label, err := d.witness.label()
	for _, cause := range []*string{&label.Untrusted, &label.Secret} {
		if d.earlier != nil && slices.Contains(d.earlier.causes, *cause) {
			*cause = ""
		}
	}
	return label, err
}

// outdated reports whether the policy has been edited during a wait for a hook or for the turn.
func (d *decision) outdated() bool {
	if d.refusal != nil || d.gate.explaining() || d.window == nil && d.tool.before == nil {
		return false
	}
	current := d.gate.currentPolicy()
	return current.err != nil || current.rules.Hash != d.rules.Hash
}

// restart gives up this pass, and makes another under the policy as it is now.
func (d *decision) restart(req Request) (*Call, error) {
	const maxRestarts = 3
	made := d.progress()
	if made.restarts == maxRestarts {
		d.refusal = d.refuse("policy", hint.With(errors.New("the policy kept changing while the call waited"), "make the call again"))
		return d.decide()
	}
	if d.window != nil {
		d.window.Abandon()
	}
	made.restarts++
	req.earlier, req.origin.Policy, req.origin.Answer = &made, nil, host.Unasked
	return d.gate.Authorise(d.ctx, req)
}

// A round is the retry that a call has been asked to make, with more input.
type round struct {
	call  [sha256.Size]byte
	state [sha256.Size]byte
}

func (r *review) round(requestState string) round {
	return round{protocol.Digest(r.name, r.asked), sha256.Sum256([]byte(requestState))}
}

// expectRound lets the retry that the server has asked for go on with this call.
func (c *completion) expectRound() {
	const maxCauses = 100 // a label keeps its first cause, so the late ones matter least
	made := c.progress()
	made.restarts = 0
	if len(made.causes) < maxCauses {
		made.causes = append(slices.Clip(made.causes), c.cause())
	}
	c.gate.rounds.expect(c.round(c.fields.State.Text()), made)
}

// rounds keeps the progress of calls for their next round, for as long as an approval would last.
type rounds struct {
	mu       sync.Mutex
	expected recent.Map[round, expectation]
}

type expectation struct {
	progress
	until time.Time
}

func (r *rounds) expect(next round, made progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expected.Put(next, expectation{made, time.Now().Add(state.ApprovalLife)})
}

// take uses up what expect left. It returns nil if there is nothing, or that is no longer good.
func (r *rounds) take(next round) *progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, _ := r.expected.Take(next)
	if !time.Now().Before(e.until) {
		return nil
	}
	return &e.progress
}
