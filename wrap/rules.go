package wrap

import (
	"cmp"
	"sync"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/policy"
)

// rules is one version of the policy, as it applies to one server.
type rules struct {
	*policy.Policy
	server  *policy.Server
	project *project.Project
	shared  bool // every call needs the shared state: a rate, or the label for Cedar

	hooks    *hook.Runner
	accepted int // It is the count of accepted changes from before the policy was read.

	// organisation returns that layer by itself, or nil. Those rules have alone set.
	organisation func() *rules
	alone        bool

	// resource stands in for a tool entry when a resource is read.
	resource *toolRules

	mu    sync.Mutex
	tools recent.Map[string, *toolRules]
}

// toolRules is all that the policy says about one tool.
type toolRules struct {
	*policy.Tool
	denial        *policy.Denial        // if set, Tool is the cautious entry that monitoring goes on with
	paths         func() *contain.Rules // of the first view
	views         []view
	before, after []hook.Hook
	wait          host.Wait
}

func newRules(proj *project.Project, p *policy.Policy, launch policy.Launch, agent string) *rules {
	a, undeclared := p.Agent(agent)
	r := &rules{Policy: p, server: p.Server(launch), project: proj, shared: p.HasCedar() || undeclared == nil && a.Rate.Calls > 0}
	r.resource = r.compile(r.server.StandIn(""))
	if len(p.Hooks) > 0 {
		r.hooks = proj.HooksOf(p)
	}
	r.organisation = sync.OnceValue(func() *rules {
		if r.alone {
			return r
		}
		layer := p.Organisation()
		if layer == nil {
			return nil
		}
		org := newRules(proj, layer, launch, agent)
		org.alone = true
		return org
	})
	return r
}

func (r *rules) tool(name string) *toolRules {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t, ok := r.tools.Get(name); ok {
		return t
	}
	entry, denial := r.server.Tool(name)
	if denial != nil {
		entry = r.server.StandIn(cmp.Or(name, "*"))
	}
	t := r.compile(entry)
	t.denial = denial
	for _, h := range r.Hooks {
		switch {
		case !policy.MatchTool(h.Tools, r.server.Name, name):
		case h.After:
			t.after = append(t.after, hook.From(h))
		default:
			t.before = append(t.before, hook.From(h))
		}
	}
	switch {
	case t.Snapshot != policy.CoverNone:
		t.wait = host.WaitTurn
	case t.Mutates:
		t.wait = host.WaitSync
	case t.before != nil, t.after != nil, t.Action == policy.Approve, len(t.Secrets) > 0,
		r.shared, t.Rate.Calls > 0, t.Variable, t.Untrusted, t.AllowNetwork:
		t.wait = host.WaitState
	}
	r.tools.Put(name, t)
	return t
}

func (r *rules) compile(t *policy.Tool) *toolRules {
	views := []view{r.ownView(t)}
	for _, v := range t.Views() {
		views = append(views, r.newView(v))
	}
	return &toolRules{Tool: t, paths: views[0].rules, views: views}
}

// ruleOf names the entry that decided one of the tool's keys, in whichever layer that is.
func (t *toolRules) ruleOf(key string) string { return cmp.Or(t.SetBy(key), t.Rule) }

// setAt adds to a rule's name the line that set it, if that is known.
func setAt(rule, line string) string {
	if line == "" {
		return rule
	}
	return rule + ", at " + line
}

func patterns(from []policy.Pattern) []contain.Pattern {
	to := make([]contain.Pattern, len(from))
	for i, p := range from {
		to[i] = contain.Pattern(p)
	}
	return to
}

func levels(s policy.Scan) scan.Levels {
	return scan.Levels{Secrets: scan.Level(s.Secrets), PII: scan.Level(s.PII), Injection: scan.Level(s.Injection), Ignore: s.Ignore}
}
