package wrap

import (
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

	// resource stands in for a tool entry when a resource is read.
	resource *toolRules

	mu    sync.Mutex
	tools recent.Map[string, *toolRules]
}

// toolRules is all that the policy says about one tool.
type toolRules struct {
	*policy.Tool
	denial        *policy.Denial // if set, Tool is the cautious entry that monitoring goes on with
	paths         func() *contain.Rules
	before, after []hook.Hook
	wait          host.Wait
}

const defaultMaxResult = 8 << 20

func newRules(proj *project.Project, p *policy.Policy, server *policy.Server, agent string) *rules {
	a, undeclared := p.Agent(agent)
	r := &rules{Policy: p, server: server, project: proj, shared: p.HasCedar() || undeclared == nil && a.Rate.Calls > 0}
	r.resource = r.compile(r.standIn(false))
	return r
}

func (r *rules) standIn(mutates bool) *policy.Tool {
	t := &policy.Tool{
		Server: r.server.Name, Action: policy.Allow, Mutates: mutates, Snapshot: policy.CoverNone, MaxResult: defaultMaxResult,
		Allow: []policy.Roots{r.server.Allow}, Roots: r.server.Allow.Paths, Deny: r.Deny, Scan: r.Scan,
	}
	if mutates {
		t.Snapshot = policy.CoverTree
		if r.project.Personal {
			t.Snapshot = policy.CoverPaths
		}
	}
	return t
}

func (r *rules) tool(name string) *toolRules {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t, ok := r.tools.Get(name); ok {
		return t
	}
	entry, denial := r.server.Tool(name)
	if denial != nil {
		entry = r.standIn(true)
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
	return &toolRules{Tool: t, paths: sync.OnceValue(func() *contain.Rules {
		// Hooks run in the personal project's folder, and would load what a tool left there.
		config := contain.Config{
			Project: r.project.Root, Home: r.project.Home, Own: append([]string{r.project.Keys(), r.project.PersonalRoot()}, r.Files...),
			Deny: patterns(t.Deny), ReadOnly: patterns(r.ReadOnly), Unprotect: patterns(r.Unprotect),
		}
		for _, roots := range t.Allow {
			config.Allow = append(config.Allow, contain.Roots(roots))
		}
		return contain.New(config)
	})}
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
