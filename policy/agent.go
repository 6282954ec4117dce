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
	Rate Rate

	name                       string
	tools, operations, classes limit
	taintedWrite               setting
}

// A limit is a list of globs, and the rule that set it.
type limit struct {
	globs []string
	rule  string
}

func (l limit) covers(name string) bool {
	return slices.ContainsFunc(l.globs, func(glob string) bool { return matchName(glob, name) })
}

// A setting is a response, and the rule that set it.
type setting struct {
	response Response
	rule     string
}

func newAgent(name, rule string) *Agent {
	all := limit{[]string{"*"}, rule}
	return &Agent{Rule: rule, name: name, tools: all, operations: all, classes: all, taintedWrite: setting{Deny, rule}}
}

// Agent returns a declared agent. The one named "default" always is.
func (p *Policy) Agent(name string) (*Agent, *Denial) {
	if a := p.agents[name]; a != nil {
		return a, nil
	}
	return nil, &Denial{
		Rule:   byDefault,
		Reason: fmt.Sprintf("the agent %q is not declared in the policy", name),
		Hint:   fmt.Sprintf("to allow it, add [agents.%s] to %s", tomlKey(name), p.name),
	}
}

// CheckTool applies the agent's tool globs.
func (a *Agent) CheckTool(server, tool string) *Denial {
	if MatchTool(a.tools.globs, server, tool) {
		return nil
	}
	return a.deny(a.tools, "may not use this tool", server+"/"+tool, "tools")
}

// CheckOperation applies the agent's operations. A tool writes if it mutates,
// or if its class says that it does.
func (a *Agent) CheckOperation(t *Tool) *Denial {
	operation := t.operation()
	if strings.HasSuffix(t.Class, ":write") {
		operation = "write"
	}
	if a.operations.covers(operation) {
		return nil
	}
	return a.deny(a.operations, "may not "+operation, operation, "operations")
}

// CheckClass applies the agent's classes.
func (a *Agent) CheckClass(t *Tool) *Denial {
	if a.classes.covers(t.Class) {
		return nil
	}
	return a.deny(a.classes, "may not use tools of the class "+t.Class, t.Class, "classes")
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
	if label.Secret && t.AllowNetwork && !t.cleared {
		return Deny, &Denial{
			Rule:   t.Rule,
			Reason: fmt.Sprintf("the agent %q has seen a secret, and this tool can reach the network", a.name),
			Hint:   "start a new conversation and run `grit taint clear`, or set the tool's clearance to \"secret\"",
		}
	}
	write := cmp.Or(t.taintedWrite, a.taintedWrite)
	if !label.Untrusted || !t.Mutates || write.response == Allow {
		return Allow, nil
	}
	return write.response, &Denial{
		Rule:   write.rule,
		Reason: fmt.Sprintf("the agent %q has read untrusted content, and this tool makes changes", a.name),
		Hint:   "start a new conversation and run `grit taint clear`, or change tainted_write",
	}
}

// Raises returns the label that reading these absolute paths gives.
func (p *Policy) Raises(paths []string) Label {
	covered := func(globs []*pathglob.Glob) bool {
		return slices.ContainsFunc(globs, func(g *pathglob.Glob) bool {
			return slices.ContainsFunc(paths, func(path string) bool { return g.MayCover(path, pathglob.Fold(path)) })
		})
	}
	return Label{Untrusted: covered(p.untrusted), Secret: covered(p.secret)}
}
