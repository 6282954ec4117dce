package doctor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/tomltree"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/policy"
)

// rules looks for names and globs that match no tool. A server's tools are known
// from its profile, and from its pins once a client has listed them.
func (e *exam) rules() {
	agents := e.agentTools()
	// Only tools that an agent may call are listed, and so pinned.
	hidden := func(t *policy.Tool) bool {
		return t.Action == policy.Deny || slices.ContainsFunc(slices.Collect(maps.Values(agents)), func(globs []string) bool {
			return !policy.MatchTool(globs, t.Server, t.Name)
		})
	}
	// Under a root with no policy file, a profile's name gives the bare profile.
	bare, err := policy.Load(policy.Options{Root: e.project.Path(), Home: e.project.Home})
	if e.failed(err) {
		return
	}
	tools := map[string][]string{} // of this project's servers
	e.ignored(e.policy.Scan)
	e.unanchored()
	for _, g := range e.servers {
		for _, folder := range g.OutOfReach() {
			e.add(Warning, fmt.Sprintf("%s is started with %s, which is outside the allowed roots", g.Server.Name, folder),
				fmt.Sprintf(`to allow it, have a line such as allow = [".", %q] at the top of %s`, folder, clients.Nearby(g.Policy.Files[0])))
		}
		known := e.pinned(g)
		for _, t := range bare.Server(policy.Launch{Name: g.Server.Profile}).Tools {
			known = append(known, t.Name)
		}
		var unseen []*policy.Tool
		for _, t := range g.Server.Tools {
			e.ignored(t.Scan)
			e.narrowed(t)
			if known != nil && !slices.ContainsFunc(known, t.Matches) && (g.Server.Profile != "" || !hidden(t)) && !e.project.IsUpper(t.Rule) {
				unseen = append(unseen, t)
			}
			if g.Project.Root == e.project.Root {
				tools[t.Server] = slices.Concat(tools[t.Server], []string{t.Name}, slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !t.Matches(name) }))
			}
		}
		e.unseen(g, unseen, known)
	}
	// A server that runs on its profile need not appear in any file.
	for _, name := range profileNames() {
		for _, t := range e.policy.Server(policy.Launch{Name: name}).Tools {
			if t.Name != "*" { // It would make any misspelt name look declared.
				tools[name] = append(tools[name], t.Name)
			}
		}
	}
	for _, t := range e.policy.Server(policy.Launch{Name: "builtin", Builtin: true}).Tools {
		tools[t.Server] = append(tools[t.Server], t.Name)
	}
	for _, h := range e.policy.Hooks {
		if !e.project.IsUpper(h.Rule) {
			e.unmatched(h.Tools, h.Rule, tools)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		if agent, _ := e.policy.Agent(name); agent != nil {
			e.unmatched(agents[name], agent.Rule, tools)
		}
	}
}

// unseen reports the entries that match no tool that is known. A server shows
// some tools only to some clients, so that is a fault only if the entry looks
// like a slip for a known tool, and that tool's own entry is not beside it.
func (e *exam) unseen(g *clients.Guard, entries []*policy.Tool, known []string) {
	var others []string
	for _, t := range entries {
		i := slices.IndexFunc(known, func(name string) bool {
			own := slices.ContainsFunc(g.Server.Tools, func(o *policy.Tool) bool { return o.Name == name && !fromProfile(o) })
			return !own && isSlip(t.Name, name)
		})
		if i < 0 {
			others = append(others, t.Name)
			continue
		}
		e.add(Problem, fmt.Sprintf("%q matches no tool of %s (%s)", t.Name, g.Server.Name, t.Rule), fmt.Sprintf("correct it to %q, or remove the entry", known[i]))
	}
	if others != nil {
		e.add(OK, fmt.Sprintf("%s has not shown %s to a client here; if it has no such tool, correct or remove the entry", g.Server.Name, some(others)), "")
	}
}

// isSlip reports whether two names differ only by case, punctuation, or a few letters.
func isSlip(a, b string) bool {
	plain := strings.NewReplacer("_", "", "-", "")
	changed := 0
	for _, edit := range udiff.Strings(plain.Replace(strings.ToLower(a)), plain.Replace(strings.ToLower(b))) {
		changed += edit.End - edit.Start + len(edit.New)
	}
	return changed <= 2 && len(b) > 2
}

// unmatched reports the globs that cover none of the servers' tools.
func (e *exam) unmatched(globs []string, rule string, tools map[string][]string) {
	for _, glob := range globs {
		_, toolGlob, both := strings.Cut(glob, "/")
		if !both {
			toolGlob = glob
		}
		matched := false
		for server, names := range tools {
			matched = matched || slices.ContainsFunc(names, func(name string) bool {
				// An entry that is itself a glob may declare the tool that glob names.
				if policy.MatchTool([]string{name}, server, toolGlob) {
					name = toolGlob
				}
				return policy.MatchTool([]string{glob}, server, name)
			})
		}
		if !matched {
			e.add(Problem, fmt.Sprintf("%q matches no declared tool (%s)", glob, rule), "correct it, or remove it; it is a glob on tool, or on server/tool")
		}
	}
}

// narrowed finds the allow that was meant for the top level, and added at the
// end of the file, where it belongs to the last tool.
func (e *exam) narrowed(t *policy.Tool) {
	for _, own := range t.Allow[1:] {
		for _, root := range own.Paths {
			switch {
			case clients.Overlaps(root, t.Allow[0].Paths) || e.project.IsUpper(own.Rule) || policy.FromOld(own.Rule):
			case e.project.IsUpper(t.Allow[0].Rule):
				e.add(Warning, fmt.Sprintf("allowing %s has no effect (%s), since %s does not allow it", root, own.Rule, t.Allow[0].Rule), "allow it in both, or remove it")
			default:
				e.add(Warning, fmt.Sprintf("allowing %s has no effect, since a tool's allow only narrows the top level's (%s)", root, own.Rule),
					"put it in an allow above the first [heading]")
			}
		}
	}
}

// unanchored finds patterns that start at the personal project's own folder, where no tool may go.
func (e *exam) unanchored() {
	for _, p := range slices.Concat(e.policy.Deny, e.policy.ReadOnly, e.policy.Unprotect) {
		if e.project.Personal && !e.project.IsUpper(p.Rule) && !slices.ContainsFunc([]string{"/", "~", "**/"}, func(start string) bool { return strings.HasPrefix(p.Glob, start) }) {
			e.add(Problem, fmt.Sprintf("%q matches nothing, since the personal project has no files of its own (%s)", p.Glob, p.Rule), `start it with "/" or "~/"`)
		}
	}
}

func (e *exam) ignored(s policy.Scan) {
	for _, name := range s.Ignore {
		if !scan.IsRule(name) {
			e.add(Problem, fmt.Sprintf("ignore lists %q, which is no rule of the scanner", name), "copy the rule's name from a finding in `grit log --json`")
		}
	}
}

// pinned returns the tools that a server has been seen to list.
func (e *exam) pinned(g *clients.Guard) []string {
	if g.Server.Pin == policy.Off {
		return nil
	}
	type pins struct {
		Servers map[string]map[string][]string `json:"servers"`
	}
	file, err := jsonfile.File[pins]{Path: g.Project.Path("pins.json"), Loss: "accepts whatever each server lists next"}.Read()
	e.failed(err)
	return slices.Sorted(maps.Keys(file.Servers[g.Server.Name]))
}

// agentTools returns the tools key of each agent that has one in the project's file.
func (e *exam) agentTools() map[string][]string {
	data, _ := os.ReadFile(e.policy.Files[0])
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	top, _ := tomltree.Parse("", data) // What is wrong with the file has been said.
	agents := map[string][]string{}
	for _, agent := range top.Get("agents").Members() {
		if tools := agent.Get("tools"); tools != nil {
			agents[agent.Key] = []string{}
			for _, glob := range tools.Members() {
				agents[agent.Key] = append(agents[agent.Key], glob.Text)
			}
		}
	}
	return agents
}

// profileNames repeats a list that package policy does not export.
func profileNames() []string {
	return []string{
		"filesystem", "memory", "git", "fetch", "time", "playwright", "chrome-devtools", "github", "context7",
		"sequential-thinking", "serena", "supabase", "desktop-commander", "dbhub",
	}
}
