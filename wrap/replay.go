package wrap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

// A replay takes one recorded call through Authorise. It is the call's witness,
// and it stands in for the steps that would act or ask a person.
//
// Where the record lacks an answer, it notes a doubt and gives the answer that
// lets most through. So a denial is sure even then, and no other decision is.
type replay struct {
	call     *ledger.Call
	facts    facts
	hasFacts bool
	approved bool // a person had said yes before it was made
	gate     *Gate
	tool     string

	rates      *state.Buckets
	taken      map[string]*state.Shortage // so that a second run takes nothing
	agentLabel state.Label

	decision    *decision
	noArguments bool
	labelRead   bool
	doubt       string // the first
}

func (p *replay) doubtf(format string, args ...any) {
	if p.doubt == "" {
		p.doubt = fmt.Sprintf(format, args...)
	}
}

func (p *replay) samePolicy() bool { return p.call.Policy == p.gate.rules.Load().Hash }

// request returns the call as its host made it.
func (p *replay) request() Request {
	f := &p.facts
	req := Request{Tool: p.tool, Arguments: p.arguments(), replay: p, origin: host.Origin{
		Policy: &currentPolicy{gate: p.gate, rules: p.gate.rules.Load()}, Resource: f.Resource, URIs: f.URIs,
	}}
	if p.hasFacts {
		req.origin.Dir = cmp.Or(f.Dir, f.Root)
	} else if uri := rawjson.Of(req.Arguments).Get("uri").Text(); f.Resource && uri != "" {
		req.origin.URIs = []string{uri}
	}
	if f.Again {
		req.earlier = new(progress)
	}
	if p.gate.hooked {
		req.origin.Hook = &host.HookCall{WritesNothing: f.Reads}
		for _, path := range f.Paths {
			req.origin.Hook.Paths = append(req.origin.Hook.Paths, path.Given)
		}
	}
	return req
}

// arguments returns them as the agent gave them, as far as the record has that.
func (p *replay) arguments() []byte {
	recorded := []byte(cmp.Or(p.facts.Outline, p.call.Arguments.Text))
	parsed, err := rawjson.Parse(recorded)
	if err != nil {
		p.noArguments = len(recorded) > 0
		return nil
	}
	var edits []rawjson.Edit
	for s := range parsed.Strings() {
		i := slices.IndexFunc(p.facts.Paths, func(f pathFact) bool { return f.Rewrite && f.Sent != "" && s.Is(f.Sent) })
		if i >= 0 && !s.IsKey() {
			edits = append(edits, s.Replace(rawjson.Quote(p.facts.Paths[i].Given)))
		}
	}
	return rawjson.Splice(recorded, edits)
}

// standIn makes d a decision on this call.
func (p *replay) standIn(d *decision) {
	p.decision = d
	d.witness, d.around = p, p.step
}

// step runs a check that only judges, and stands in for any other.
func (p *replay) step(name string, check func() error) error {
	switch name {
	case "pause", "snapshot", "secret":
		return nil
	case "variable":
		return p.variables()
	case "argument", "cedar":
		return p.byArguments(check)
	case "path":
		return p.byPaths(check)
	case "hook":
		return p.hooks()
	case "approval":
		return p.approval()
	case "ledger":
		p.doubtFailure()
		return nil
	}
	return check()
}

// doubtFailure is for a call that has passed every step, though it once failed at one, perhaps for want of what its policy asked for.
func (p *replay) doubtFailure() {
	if p.call.Decision == ledger.DecisionDenied && p.call.Rule == "" {
		p.doubtf("it failed at the %s step, which cannot be run again", p.call.Step)
	}
}

func (p *replay) variables() error {
	if label := p.facts.Variables; label != (state.Label{}) {
		p.decision.variables = []state.Value{{Label: label, JSON: []byte("null")}}
	}
	if !p.gate.hooked && strings.Contains(p.call.Arguments.Text, variablePrefix) && p.call.Decision == ledger.DecisionDenied {
		p.doubtf("the record lacks the values of its variables")
	}
	return nil
}

// isWhole reports whether a string of the record is the agent's own, and neither masked nor cut.
func isWhole(text string) bool { return text != cutMarker && !scan.HoldsMarker(text) }

// byArguments runs a check that reads any of the arguments. It runs it again with
// an object in the place of each string that is not whole, which no rule for text
// accepts. If the verdict is the same, it does not rest on those.
func (p *replay) byArguments(check func() error) error {
	d := p.decision
	if p.noArguments {
		p.doubtf("the record has only the start of its arguments")
		return nil
	}
	var holes []rawjson.Edit
	for s := range rawjson.Of(d.arguments).Strings() {
		if !s.IsKey() && !isWhole(p.belowProject(s.Text())) {
			holes = append(holes, s.Replace([]byte("{}")))
		}
	}
	err := check()
	if holes == nil {
		return err
	}
	recorded := d.arguments
	d.arguments = rawjson.Splice(recorded, holes)
	other := check()
	d.arguments = recorded
	if fmt.Sprint(err) == fmt.Sprint(other) {
		return err
	}
	p.doubtf("a rule reads an argument that the record has only masked or cut")
	return nil
}

// hooks gives the recorded verdict of the policy's hooks, if they are the ones that gave it.
func (p *replay) hooks() error {
	d, call := p.decision, p.call
	if p.facts.Rewritten {
		p.doubtf("a hook rewrote its arguments")
	}
	switch {
	case !slices.Equal(d.hookNames(), p.facts.Hooks):
		if d.tool.before != nil {
			p.doubtf("the hook %s would have to run", d.tool.before[0])
		}
	case p.facts.Hooks == nil:
	case call.Step == "hook" && call.Decision != ledger.DecisionAllowed && call.Rule != "":
		stop := deny(call.Rule, strings.TrimSuffix(call.Reason, " ("+call.Rule+")"), "change the call, or the hook in the policy's [[hooks]]")
		if call.Decision == ledger.DecisionSimulated {
			stop.simulated = []byte("{}")
		}
		return stop
	case p.facts.HeldByHook:
		d.holds = append(d.holds, deny("hooks", "a hook asks for a person's approval", "change the hook in the policy's [[hooks]]"))
	}
	return nil
}

// approval holds the call unless a person did approve it.
func (p *replay) approval() error {
	d := p.decision
	d.holdByAction()
	if len(d.holds) == 0 || p.approved {
		return nil
	}
	why := *d.holds[0]
	why.question = why.Reason
	return &why
}

func (p *replay) take(buckets []state.Rate) (*state.Shortage, error) {
	names := bucketNames(buckets)
	key := strings.Join(names, "\n")
	short, known := p.taken[key]
	if !known {
		short = p.rates.Take(p.call.Time, buckets...)
	}
	// Under the same limits the record knows better: it was exact about the time, and knew of earlier calls.
	if slices.Equal(names, p.facts.Rates) || !p.hasFacts && p.samePolicy() {
		short = nil
		if i := slices.Index(names, p.facts.Empty); i >= 0 || p.call.Step == "rate" {
			short = &state.Shortage{Rate: buckets[max(i, 0)]}
		}
	}
	if p.taken == nil {
		p.taken = map[string]*state.Shortage{}
	}
	p.taken[key] = short
	return short, nil
}

func (p *replay) pinAccepted() (bool, error) { return !p.facts.Redefined, nil }

func (p *replay) label() (state.Label, error) {
	p.labelRead = true
	return p.agentLabel, nil
}

func (p *replay) temp() string { return cmp.Or(p.facts.Temp, "/tmp") }

func (p *replay) is(q question, path string, _ func() bool) bool {
	answer, known := p.facts.Answers[q.about(path)]
	if known || q == marked {
		return answer
	}
	p.doubtf("the record does not say whether %s was %s", path, map[question]string{committed: "committed", folder: "a folder", workplace: "in a worktree"}[q])
	return true
}

func (p *replay) staged(string, []string) ([]string, error) {
	if p.facts.Staged == nil {
		p.doubtf("the record does not say what git would have staged")
	}
	return p.facts.Staged, nil
}

func (p *replay) readCommands(scripts []string, at shell.Place) shell.Facts {
	recorded := p.facts.Shell
	if recorded == nil || !slices.Equal(recorded.Arguments, p.decision.tool.CommandArguments) {
		return p.readUnrecorded(scripts, at)
	}
	found := recorded.Facts
	found.Paths = slices.Clone(found.Paths)
	for i, path := range found.Paths {
		if !isWhole(p.belowProject(path.Path)) {
			p.doubtf("the record has one of its paths only masked")
		}
		// Whether it is asked depends on the policy.
		if at.Committed != nil && path.Effect != shell.Change && !path.Missing {
			found.Paths[i].Committed = at.Committed(path.Path)
		}
	}
	return found
}

// readUnrecorded reads commands that the call's own policy did not take for any.
// Their words are as they were, but their paths depend on how the disk was.
func (p *replay) readUnrecorded(scripts []string, at shell.Place) shell.Facts {
	if p.noArguments || slices.Contains(scripts, cutMarker) {
		p.doubtf("the record has only the start of its command")
		return shell.Facts{ReadOnly: true}
	}
	for i, script := range scripts {
		scripts[i] = scan.ReplaceMarkers(script, "…")
	}
	found := shell.ReadAll(scripts, at)
	if !found.ReadOnly || len(found.Paths) > 0 {
		p.doubtf("the record does not say which files its command would have reached")
	}
	return found
}
