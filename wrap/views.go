package wrap

import (
	"sync"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/policy"
)

// A view is one way to find the paths of a call, with the rules that judge them.
// A tool has its own, and one for each layer that would find other paths.
type view struct {
	policy.View
	rules func() *contain.Rules
}

func (r *rules) newView(v policy.View) view {
	return view{v, sync.OnceValue(func() *contain.Rules {
		// Hooks run in the personal project's folder, and would load what a tool left there.
		config := contain.Config{
			Project: r.Root(), Home: r.project.Home, Own: append([]string{r.project.Keys(), r.project.PersonalRoot()}, r.Files...),
			Deny: patterns(v.Deny), ReadOnly: patterns(v.ReadOnly), Unprotect: patterns(v.Unprotect), UnprotectWhereAll: globLists(v.UnprotectWhereAll),
		}
		for _, roots := range v.Allow {
			config.Allow = append(config.Allow, contain.Roots(roots))
		}
		return contain.New(config)
	})}
}

// ownView returns the view of a tool as the merged layers have it.
func (r *rules) ownView(t *policy.Tool) view {
	return r.newView(policy.View{
		Paths: t.Paths, Workdir: t.Workdir, Base: r.server.Base, Mutates: t.Mutates,
		Allow: t.Allow, Deny: t.Deny, ReadOnly: r.ReadOnly, Unprotect: r.Unprotect, UnprotectWhereAll: r.UnprotectWhereAll,
	})
}

func globLists(from []policy.Globs) (to []contain.Globs) {
	for _, list := range from {
		to = append(to, contain.Globs(list))
	}
	return to
}
