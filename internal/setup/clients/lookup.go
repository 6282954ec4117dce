package clients

import (
	"cmp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/builtin"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/policy"
)

// ServerOf says what the MCP server is that a client has called by key. command
// is what the client says starts it; without that, its configuration is read.
func ServerOf(p *project.Project, client *builtin.Client, key string, command []string) builtin.Server {
	if len(command) == 0 {
		if s := configured(p, client, key); s != nil && s.Wrapper != nil {
			return builtin.Server{Wrapped: true}
		} else if s != nil {
			key = s.Key
			command, _, _ = s.Launch(p.Home) // a placeholder does not change which profile fits
		}
	}
	if len(command) == 0 { // a plugin or a flag has configured it, so only a running wrapper can tell
		running, _ := p.State.Running()
		return builtin.Server{Name: key, Wrapped: slices.ContainsFunc(running, func(w state.Wrapper) bool { return sameKey(w.Server, key) })}
	}
	if IsGrit(command[0]) && slices.Contains(command, "run") {
		return builtin.Server{Wrapped: true}
	}
	server := builtin.Server{Name: key, Command: command}
	if rules, err := p.Policy(); err == nil {
		server.Name = policyName(rules, key, command)
	}
	return server
}

// policyName names a server that is not wrapped: by its key, unless only the name that its command gives has a section.
func policyName(rules *policy.Policy, key string, command []string) string {
	derived, _ := policy.ServerName(command)
	if sections := rules.Servers(); !slices.Contains(sections, key) && slices.Contains(sections, derived) {
		return derived
	}
	return key
}

// configured returns the entry that a client uses for a key in p, or nil.
func configured(p *project.Project, client *builtin.Client, key string) (found *Server) {
	i := slices.IndexFunc(HookClients(), func(c HookClient) bool { return c.Name == client.Name })
	title := HookClients()[i].Title
	for _, l := range Find(p.Root, p.Home) {
		if l.Client != title {
			continue
		}
		f, err := Read(l)
		if err != nil {
			continue
		}
		for _, s := range f.Servers {
			switch {
			case !sameKey(s.Key, key) || s.Fault != nil || s.SettingsOnly:
			case s.Project == p.Root: // a person's entry for this project comes before all others
				return s
			case s.Project == "":
				found = cmp.Or(found, s)
			}
		}
	}
	return found
}

// sameKey compares keys as they stand in the names of tools, where Codex also turns - into _.
func sameKey(a, b string) bool {
	spell := func(key string) string { return strings.ReplaceAll(builtin.ToolPrefix(key), "-", "_") }
	return spell(a) == spell(b)
}
