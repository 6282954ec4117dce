package install

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/internal/setup/draft"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
	"github.com/grit-mcp/grit/wrap"
)

// policyAt adds a policy file to the plan, unless it is there already.
func (in *installer) policyAt(path string, owner *project.Project) (*Part, *draft.File, error) {
	for _, part := range in.Parts {
		if f, ok := part.File.(*draft.File); ok && f.Path == path {
			return part, f, nil
		}
	}
	if owner != nil {
		if err := owner.Check(); err != nil {
			return nil, nil, err
		}
	}
	f, err := draft.Open(path)
	if err != nil {
		return nil, nil, err
	}
	part := &Part{File: f, Policy: true, owner: owner}
	in.Parts = append(in.Parts, part)
	return part, f, nil
}

// declareAll gives a server that nothing covers a section for all its tools. A
// project that obeys another's policy has it added there, since a file of its
// own would end the rules that it inherits.
func (in *installer) declareAll(from *clients.File, g *clients.Guard, name string) (string, error) {
	path, owner := g.Policy.Files[0], g.Project
	if from.Root == "" {
		path, owner = in.here.PersonPolicy(), nil
	}
	part, f, err := in.policyAt(path, owner)
	if err != nil {
		return "", err
	}
	if !f.Has(name) {
		if err := f.DeclareAll(name); err != nil {
			return "", err
		}
		said := "any tool may be called, with its paths checked, a snapshot, and its result screened"
		if g.Launch.Remote {
			said = "any tool may be called, with its result screened; nothing that it does can be undone"
		}
		part.say(name, said, nil)
	}
	return "wrap, with all its tools declared in " + f.Name(), nil
}

// nameFor returns the name under which a server is wrapped. A new section must
// not take that of another client's server that has a profile, since it would
// switch the profile off or widen it.
func (in *installer) nameFor(g *clients.Guard) string {
	name := g.Launch.Name
	if g.Server.Rule != "" {
		return name
	}
	for n := 2; name == "" || name == "builtin" || in.hasProfile(name); n++ {
		name = fmt.Sprintf("%s-%d", g.Launch.Name, n)
	}
	return name
}

func (in *installer) hasProfile(name string) bool {
	for _, f := range in.known {
		for _, s := range f.Servers {
			if s.Command == nil || s.Key != name && (s.Wrapper == nil || s.Wrapper.Name != name) {
				continue
			}
			if g, err := in.guard(s); err == nil && g.Launch.Name == name && g.Server.Profile != "" {
				return true
			}
		}
	}
	return false
}

// excludeOversized leaves out of snapshots the git-ignored paths that would
// break their bounds, and so have every write refused.
func (in *installer) excludeOversized(ctx context.Context, rules *policy.Policy) {
	here := in.here
	defer here.Close()
	paths, err := here.Store().Oversized(ctx, snap.Scope{
		Roots: []string{here.Root}, Exclude: here.Exclusions(rules), Limits: project.Limits(rules), Optional: here.Ignored,
	})
	if err != nil {
		in.note("Calls that write will be refused: %v; %s.", err, hint.Of(err))
		return
	}
	if paths == nil {
		return
	}
	for i, path := range paths {
		paths[i], _ = filepath.Rel(rules.Root(), path) // Both are absolute.
	}
	what := strings.Join(paths, ", ")
	for _, upper := range []string{here.OrganisationPolicy(), here.PersonPolicy()} {
		if f, err := draft.Open(upper); err == nil && f.SetsExclude() {
			in.note("Servers' writes will be refused until %s is in exclude in %s, which stands above the project's.", what, upper)
			return
		}
	}
	part, f, err := in.policyAt(rules.Files[0], here)
	if err == nil {
		err = f.Exclude(paths)
	}
	if err != nil {
		in.note("Servers' writes will be refused until %s is in exclude, under [snapshot] in the policy: %v.", what, err)
		return
	}
	part.say(what, "exclude from snapshots, since git ignores it and it would break their bounds; changes there will have no undo", nil)
}

// noteOwnToolRules asks the gate about one harmless call of each of a client's
// own tools. A policy that was written for servers alone may deny them all.
func (in *installer) noteOwnToolRules(ctx context.Context) {
	if !slices.ContainsFunc(clients.HookClients(), func(c clients.HookClient) bool { return c.Present(in.here.Home) }) {
		return
	}
	var refusals []wrap.Verdict
	tools := map[wrap.Verdict][]string{}
	for _, call := range []struct{ tool, arguments string }{
		{"read", `{"file_path":"any-file"}`}, {"write", `{"file_path":"any-file"}`}, {"shell", `{"command":"make"}`}, {"web", `{}`}, {"other", `{}`},
	} {
		verdicts, err := wrap.Explain(ctx, wrap.Config{Dir: in.here.Root, Server: "builtin"}, wrap.Request{Tool: call.tool, Arguments: []byte(call.arguments)})
		v := wrap.Verdict{Outcome: "denied", Rule: "the policy", Hint: hint.Of(err)}
		if err == nil {
			v = verdicts[len(verdicts)-1]
		} else {
			v.Reason = err.Error()
		}
		if v.Outcome == "pass" {
			continue
		}
		if tools[v] == nil {
			refusals = append(refusals, v)
		}
		tools[v] = append(tools[v], "builtin/"+call.tool)
	}
	for _, v := range refusals {
		in.note("A client's own %s would be %s by %s: %s; %s.", strings.Join(tools[v], ", "), v.Outcome, v.Rule, v.Reason, v.Hint)
	}
}
