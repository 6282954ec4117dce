package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// An Agent is a caller that the policy declares.
type Agent struct {
	Rule string
	Rate Rate // the slowest of [Agent.Rates]

	name     string
	policy   *Policy
	rates    []Rate
	sections []agentSection // One for each layer that binds the agent, highest first.
	parts    []part[*Agent] // While an old policy holds, it stands in place of sections.
}

// An agentSection is one layer's [agents.NAME]. What it does not set is zero.
type agentSection struct {
	layer                      *layer
	rule                       string
	rate                       Rate
	tools, operations, classes limit
	taintedWrite               setting
}

// A limit is a list of globs, and the rule that set it.
type limit struct {
	globs []string
	rule  string
}

// excludes is false for a limit that is not set.
func (l limit) excludes(name string) bool { return l.rule != "" && !matchAny(l.globs, name) }

// A setting is a response, and the rule that set it.
type setting struct {
	response Response
	rule     string
}

func (s setting) strictness() int { return s.response.strictness() }

// Agent returns a declared agent. The one named "default" always is. An upper
// layer that does not name an agent binds it by its agents.default.
func (p *Policy) Agent(name string) (*Agent, *Denial) {
	a := &Agent{Rule: byDefault, name: name, policy: p}
	declared := name == "default" || p.alone || p.parts != nil
	for _, from := range p.parts {
		one, d := from.value.Agent(name)
		if d != nil {
			return nil, from.denial(d)
		}
		a.parts = append(a.parts, part[*Agent]{one, from.old})
		a.Rule, a.rates = a.parts[0].value.Rule, addRates(a.rates, from.rates(one.rates))
	}
	for _, l := range p.layers {
		section, found := l.agents[name]
		if found {
			a.Rule, declared = section.rule, true
		} else if l.rank != project {
			section, found = l.agents["default"]
		}
		if found {
			a.sections = append(a.sections, section)
		}
		if section.rate.Calls > 0 {
			a.rates = addRates(a.rates, []Rate{section.rate})
		}
	}
	if !declared {
		return nil, &Denial{
			Rule:   byDefault,
			Reason: fmt.Sprintf("the agent %q is not declared in the policy", name),
			Hint:   fmt.Sprintf("to allow it, add [agents.%s] to %s", tomlKey(name), p.name),
		}
	}
	for _, rate := range a.rates {
		if isSlower(rate, a.Rate) {
			a.Rate = rate
		}
	}
	return a, nil
}

// Rates returns each layer's rate, highest first. A call must be within all.
func (a *Agent) Rates() []Rate { return a.rates }

// CheckTool applies the agent's tool globs.
func (a *Agent) CheckTool(server, tool string) *Denial {
	for _, s := range a.sections {
		if s.tools.rule != "" && !MatchTool(s.tools.globs, server, tool) {
			return a.deny(s.tools, "may not use this tool", server+"/"+tool, "tools")
		}
	}
	return firstDenial(a.parts, func(_ int, a *Agent) *Denial { return a.CheckTool(server, tool) })
}

// CheckOperation applies the agent's operations. A tool writes if it mutates,
// or if its class says that it does.
func (a *Agent) CheckOperation(t *Tool) *Denial {
	for _, s := range a.sections {
		for _, t := range t.seenBy(s.layer) {
			operation := t.operation()
			if strings.HasSuffix(t.Class, ":write") {
				operation = "write"
			}
			if s.operations.excludes(operation) {
				return a.deny(s.operations, "may not "+operation, operation, "operations")
			}
		}
	}
	return firstDenial(a.parts, func(i int, a *Agent) *Denial { return a.CheckOperation(t.part(i)) })
}

// CheckClass applies the agent's classes.
func (a *Agent) CheckClass(t *Tool) *Denial {
	for _, s := range a.sections {
		for _, t := range t.seenBy(s.layer) {
			if s.classes.excludes(t.Class) {
				return a.deny(s.classes, "may not use tools of the class "+t.Class, t.Class, "classes")
			}
		}
	}
	return firstDenial(a.parts, func(i int, a *Agent) *Denial { return a.CheckClass(t.part(i)) })
}

func (a *Agent) deny(l limit, reason, value, key string) *Denial {
	return &Denial{
		Rule:   l.rule,
		Reason: fmt.Sprintf("the agent %q %s", a.name, reason),
		Hint:   fmt.Sprintf("to allow it, add %.200q to the agent's %s", value, key),
	}
}

// A Label is what an agent has been shown.
type Label struct {
	Untrusted, Secret bool
}

// CheckFlow says what the label means for a call: Allow, Warn, Approve or
// Deny. For all but Allow, the Denial gives the rule and the reason.
func (a *Agent) CheckFlow(t *Tool, label Label) (Response, *Denial) {
	if a.parts != nil {
		return a.flowOfAll(t, label)
	}
	if label.Secret && a.mayLeak(t) {
		return Deny, &Denial{
			Rule:   cmp.Or(t.SetBy("clearance"), t.Rule),
			Reason: fmt.Sprintf("the agent %q has seen a secret, and this tool can reach the network", a.name),
			Hint:   "start a new conversation and run `grit taint clear`, or set the tool's clearance to \"secret\"",
		}
	}
	if !label.Untrusted {
		return Allow, nil
	}
	write := a.taintedWrite(t)
	if write.response == Allow {
		return Allow, nil
	}
	return write.response, &Denial{
		Rule:   write.rule,
		Reason: fmt.Sprintf("the agent %q has read untrusted content, and this tool makes changes", a.name),
		Hint:   "start a new conversation and run `grit taint clear`, or change tainted_write",
	}
}

// mayLeak reports whether a tool could carry a secret to the network against the policy.
func (a *Agent) mayLeak(t *Tool) bool {
	network := t.AllowNetwork
	for _, seen := range t.alone {
		network = network || seen.AllowNetwork
	}
	if a.policy.alone && t.SetBy("clearance") == "" && len(a.policy.layers[0].secret) == 0 {
		return false
	}
	return network && !t.cleared
}

// taintedWrite returns the strictest of the layers' settings. In each, the
// tool's overrides the agent's. A tool that does not mutate gets Allow.
func (a *Agent) taintedWrite(t *Tool) setting {
	strictest, set := setting{response: Allow}, false
	for _, l := range a.policy.layers {
		var own setting
		for _, s := range a.sections {
			if s.layer == l {
				own = s.taintedWrite
			}
		}
		for _, e := range t.entries {
			if e.layer == l {
				own = cmp.Or(e.value.taintedWrite, own)
			}
		}
		set = set || own.response != ""
		if isStricter(own, strictest) && slices.ContainsFunc(t.seenBy(l), func(t *Tool) bool { return t.Mutates }) {
			strictest = own
		}
	}
	if set || !t.Mutates || a.policy.alone && !a.policy.layers[0].marksUntrusted() {
		return strictest
	}
	return setting{Deny, a.Rule}
}

func (l *layer) marksUntrusted() bool { return len(l.untrusted) > 0 }

func (a *Agent) flowOfAll(t *Tool, label Label) (strictest Response, why *Denial) {
	strictest = Allow
	for i, part := range a.parts {
		response, d := part.value.CheckFlow(t.part(i), label)
		if isStricter(response, strictest) {
			strictest, why = response, part.denial(d)
		}
	}
	return strictest, why
}

// Raises returns the label that reading these absolute paths gives.
func (p *Policy) Raises(paths []string) Label {
	covered := func(globs []*pathglob.Glob) bool {
		return slices.ContainsFunc(globs, func(g *pathglob.Glob) bool {
			return slices.ContainsFunc(paths, func(path string) bool { return g.MayCover(path, pathglob.Fold(path)) })
		})
	}
	var label Label
	for _, l := range p.layers {
		label = Label{label.Untrusted || covered(l.untrusted), label.Secret || covered(l.secret)}
	}
	for _, part := range p.parts {
		raised := part.value.Raises(paths)
		label = Label{label.Untrusted || raised.Untrusted, label.Secret || raised.Secret}
	}
	return label
}
