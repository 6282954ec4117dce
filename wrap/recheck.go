package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/ledger"
)

// A Rechecked is a recorded call, and what another policy makes of it.
type Rechecked struct {
	Call *ledger.Call

	// Was is what the policy of its day decided, even if monitoring waived that.
	Was ledger.Decision

	// Would is empty if the record cannot tell, and Reason then says why.
	// Otherwise the rest is of the step that would stop the call, if one would.
	Would                    ledger.Decision
	Step, Rule, Reason, Hint string
}

// Recheck judges recorded calls again, as if config.Policy had been the project's
// from the first of them on. It runs and writes nothing. Of config it uses only
// Dir, Policy and KeyDir.
//
// records has the calls in order. Among them, and from before them, it should
// have the start records, by which a call that has no facts is known, and the
// events. partial says that calls came before these, and may have raised a label.
func Recheck(ctx context.Context, config Config, records iter.Seq2[*ledger.Call, error], partial bool) iter.Seq2[Rechecked, error] {
	return func(yield func(Rechecked, error) bool) {
		r, err := newRechecker(config)
		if err != nil {
			yield(Rechecked{}, err)
			return
		}
		r.labels.partial = partial
		for record, err := range records {
			var found Rechecked
			if err == nil {
				found, err = r.read(ctx, record)
			}
			if err != nil {
				yield(Rechecked{}, err)
				return
			}
			if found.Call != nil && !yield(found, nil) {
				return
			}
		}
	}
}

// A rechecker has what one recorded call leaves to the next.
type rechecker struct {
	file string
	here *project.Project

	gates    recent.Map[string, *Gate]
	commands map[string][]string // of each server's latest start
	held     recent.Map[heldCall, bool]
	rates    state.Buckets
	labels   labelHistory

	// otherPolicy is set once a call is met that was made under another policy than this.
	otherPolicy bool
}

func newRechecker(config Config) (*rechecker, error) {
	here, err := project.Find(cmp.Or(config.Dir, "."), project.Options{KeyDir: config.KeyDir, DryRun: true})
	if err != nil {
		return nil, err
	}
	// A policy that does not load is an error even if there is no call.
	_, _, err = here.AsRecorded(here.Root, here.Home, config.Policy)
	return &rechecker{file: config.Policy, here: here, commands: map[string][]string{}}, err
}

// read takes in one record. Its result has no Call unless the record is one.
func (r *rechecker) read(ctx context.Context, record *ledger.Call) (Rechecked, error) {
	r.labels.advance(record.ID)
	switch {
	case record.Kind == ledger.KindCall:
		return r.judge(ctx, record)
	case record.Kind == ledger.KindStart:
		r.commands[record.Server] = record.Command
	case record.Kind == ledger.KindEvent && record.Name == "taint clear":
		r.labels.clear(record.Agent)
	}
	return Rechecked{}, nil
}

func (r *rechecker) judge(ctx context.Context, call *ledger.Call) (Rechecked, error) {
	was := recordedDecision(call)
	same := Rechecked{Call: call, Was: was, Would: was, Step: call.Step, Rule: call.Rule, Reason: call.Reason}
	if stoppedByNoPolicy(call) {
		return same, nil
	}
	p, err := r.newReplay(call)
	if err != nil {
		return Rechecked{}, err
	}
	low, high := r.labels.of(p, !r.otherPolicy)
	found := p.authorise(ctx, low)
	if p.labelRead && policyLabel(high) != policyLabel(low) {
		// The second run is only compared, so it must leave nothing of itself.
		other := *p
		if other.authorise(ctx, high).Would != found.Would {
			p.doubt, found.Would = "the agent's label depends on calls that are not judged here, or cannot be", ""
		}
	}
	switch {
	case p.doubt == "", found.Would == ledger.DecisionDenied: // What a doubt hides could only deny it sooner.
	case p.samePolicy() && !r.otherPolicy: // The live gate has answered that very question.
		found = same
	default:
		found = Rechecked{Reason: p.doubt}
	}
	found.Call, found.Was = call, was
	r.labels.note(p, found)
	return found, nil
}

// recordedDecision returns a call's decision as it would have been with no monitoring.
func recordedDecision(call *ledger.Call) ledger.Decision {
	switch {
	case call.Decision != ledger.DecisionWouldDeny:
		return call.Decision
	case call.Step == "approval":
		return ledger.DecisionHeld
	}
	return ledger.DecisionDenied
}

// stoppedByNoPolicy reports whether every policy would have denied a call: it was
// malformed, or met a pause, a bad token, a broken file or a person's no.
func stoppedByNoPolicy(call *ledger.Call) bool {
	if call.Decision != ledger.DecisionDenied {
		return false
	}
	if call.Step == "identity" {
		return call.Rule == "" || strings.HasPrefix(call.Rule, "token ")
	}
	return call.Outcome == ledger.Cancelled || slices.Contains([]string{"parse", "ledger", "policy", "pause", "variable", "approval"}, call.Step)
}

func (r *rechecker) newReplay(call *ledger.Call) (p *replay, err error) {
	p = &replay{call: call, rates: &r.rates, hasFacts: len(call.Facts) > 0}
	p.approved = call.Approval != 0 && call.Decision != ledger.DecisionHeld
	if p.hasFacts {
		p.facts, err = decodeFacts(call.Facts)
	} else {
		p.facts, p.approved = r.guessFacts(call), p.approved || r.followsHold(call)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("the facts of call %s cannot be read: %w", call.ID, err), "check the chain with `grit audit verify`, or give a range without that call")
	}
	server, tool := call.Server, call.Tool
	if s := p.facts.Server; s != nil {
		server, tool = s.Name, s.Tool
	}
	p.gate, err = r.gate(server, call.Agent, &p.facts)
	if err == nil && p.gate.leavesToOther() {
		tool = host.ToolOther
		p.gate, err = r.gate(builtinServer, call.Agent, &p.facts)
	}
	if err != nil {
		return nil, err
	}
	p.tool = tool
	r.otherPolicy = r.otherPolicy || !p.samePolicy()
	return p, nil
}

// guessFacts stands in for the facts of a record that has none, as those of the first release have not.
func (r *rechecker) guessFacts(call *ledger.Call) facts {
	f := facts{Root: r.here.Root, Home: r.here.Home, Command: r.commands[call.Server], Resource: strings.HasPrefix(call.Tool, "resources/")}
	f.Redefined = call.Step == "pin" || slices.Contains(call.Findings, ledger.Finding{Kind: "pin", Rule: "changed"})
	f.Answers = map[string]bool{string(marked): call.Rule == "redaction"}
	if call.Client != "" && call.Server == builtinServer {
		f.Host, f.Partial = hostHook, true
	}
	return f
}

// followsHold stands in for the approval in a record of the first release, which
// named none: a call that was held, and then allowed under the same policy, had one.
func (r *rechecker) followsHold(call *ledger.Call) bool {
	key := heldCall{call.Agent, call.Server, call.Tool, call.Arguments.SHA256, call.Policy}
	if call.Decision == ledger.DecisionHeld {
		r.held.Put(key, true)
	}
	held, _ := r.held.Get(key)
	return held && call.Decision == ledger.DecisionAllowed
}

type heldCall struct{ agent, server, tool, arguments, policy string }

// gate returns one like that which judged a call, but with the other policy.
func (r *rechecker) gate(server, agent string, f *facts) (*Gate, error) {
	key := fmt.Sprintf("%q %q %q %q %q %q %v", server, agent, f.Root, f.Home, f.Command, f.Host, f.Token)
	if g, ok := r.gates.Get(key); ok {
		return g, nil
	}
	there, rules, err := r.here.AsRecorded(f.Root, f.Home, r.file)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		config: Config{Dir: f.Root, Server: server, Command: f.Command}, name: server, agent: agent, project: there,
		rechecking: true, hooked: f.Host == hostHook, goHost: f.Host == hostGo,
		hooksInstalled: func() bool { return false }, onVerdict: func(Verdict) {},
	}
	g.builtin = g.hooked && server == builtinServer
	if len(f.Command) == 2 && f.Command[0] == urlFlag {
		g.config.Command, g.config.URL = nil, f.Command[1]
	}
	if t := f.Token; t != nil {
		g.grant = &token.Grant{ID: t.ID, Agent: agent, Tools: t.Tools}
	}
	g.rules.Store(g.rulesOf(rules))
	r.gates.Put(key, g)
	return g, nil
}

// authorise puts the call through the gate, for an agent that has this label.
func (p *replay) authorise(ctx context.Context, label state.Label) Rechecked {
	p.agentLabel = label
	_, err := p.gate.Authorise(ctx, p.request())
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused {
		return Rechecked{Would: ledger.DecisionAllowed}
	}
	found := Rechecked{Would: ledger.Decision(refusal.outcome), Step: refusal.Step, Rule: refusal.rule, Reason: refusal.Reason, Hint: refusal.advice}
	if refusal.Held() {
		found.Hint = p.decision.holds[0].Hint
	}
	return found
}
