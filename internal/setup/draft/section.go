// Package draft writes a server's section of a policy, from the tools that the
// server lists. Nothing that a server says is trusted: its names become quoted
// keys with their wildcards escaped, and its descriptions one line of comment.
package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/policy"
)

// A Section is what is to be added to a policy.
type Section struct {
	Remote     bool // the server touches no local file
	TrustHints bool // the person has agreed to the tools in ReadOnly
	Sandbox    bool
	Extends    bool // the server has a section, and only entries are added

	launch policy.Launch
	server *policy.Server
	tools  []*mcp.Tool
}

// New drafts entries for the tools that p does not yet speak of.
func New(p *policy.Policy, l policy.Launch, tools []*mcp.Tool) *Section {
	server := p.Server(l)
	s := &Section{launch: l, server: server, Extends: slices.Contains(p.Servers(), server.Name)}
	for _, tool := range tools {
		declared := slices.ContainsFunc(server.Tools, func(t *policy.Tool) bool { return t.Matches(tool.Name) })
		if tool.Name != "" && !(s.Extends && declared) {
			s.tools = append(s.tools, tool)
		}
	}
	return s
}

// Len returns the number of tools that the section declares.
func (s *Section) Len() int { return len(s.tools) }

// known returns the profile's entry for a tool, which outranks the server's word.
func (s *Section) known(tool *mcp.Tool) *policy.Tool {
	entry, _ := s.server.Tool(tool.Name)
	return entry
}

func (s *Section) claimsReadOnly(tool *mcp.Tool) bool {
	return s.known(tool) == nil && tool.Annotations != nil && tool.Annotations.ReadOnlyHint
}

// ReadOnly returns the tools that only read, by the server's word alone.
func (s *Section) ReadOnly() (names []string) {
	for _, tool := range s.tools {
		if s.claimsReadOnly(tool) {
			names = append(names, tool.Name)
		}
	}
	return names
}

// seemsNetworked reports whether a tool looks as if it reaches the network
// without the policy saying so.
func (s *Section) seemsNetworked(tool *mcp.Tool) bool {
	hinted := tool.Annotations != nil && tool.Annotations.OpenWorldHint != nil && *tool.Annotations.OpenWorldHint
	return !s.Remote && s.known(tool) == nil && (hinted || inspect(tool).url)
}

// SandboxDoubt says why the server's calls could fail in a sandbox even if it
// starts there, or returns "".
func (s *Section) SandboxDoubt() string {
	if i := slices.IndexFunc(s.tools, s.seemsNetworked); i >= 0 {
		return fmt.Sprintf("%s seems to need the network; set allow_network first", s.tools[i].Name)
	}
	if s.server.Profile == "" && slices.ContainsFunc(s.launch.Command, func(word string) bool { return strings.Contains(word, "://") }) {
		return "its command has an address in it, so it seems to need the network; set allow_network first"
	}
	if s.server.Profile == "memory" && len(s.server.Files) == 0 {
		return "the server could not write its own file; set MEMORY_FILE_PATH to an absolute path first"
	}
	return ""
}

// String returns the section as TOML, starting with an empty line.
func (s *Section) String() string { return s.render("") }

func (s *Section) render(extra string) string {
	var b strings.Builder
	if !s.Extends {
		fmt.Fprintf(&b, "\n# A tool that is not declared is denied. Give one action = \"approve\" or \"deny\"\n# to hold or stop it. Every key is in grit-policy(5).\n[%s]\n%s", s.heading(), extra)
		if s.server.Profile != "" {
			fmt.Fprintf(&b, "profile = %q\n", s.server.Profile)
		}
		switch {
		case s.Remote:
			b.WriteString("# Its changes are remote, so there is no undo. If results carry other people's\n# words, add untrusted = true: writes are then denied after one is read.\n")
			b.WriteString("defaults = { snapshot = \"none\", allow_network = true }\n")
		case s.Sandbox:
			b.WriteString("# It has no network unless a tool has allow_network = true, and no files beyond\n# the allowed roots, sandbox_read and sandbox_write.\nsandbox = \"auto\"\n")
		}
	}
	for _, tool := range s.tools {
		b.WriteByte('\n')
		if summary := summary(tool.Description); summary != "" {
			fmt.Fprintf(&b, "# %s\n", summary)
		}
		fmt.Fprintf(&b, "[%s.tools.%s]\n", s.heading(), key(literal(tool.Name)))
		s.entry(&b, tool)
	}
	return b.String()
}

func (s *Section) heading() string { return "servers." + key(s.server.Name) }

func (s *Section) entry(b *strings.Builder, tool *mcp.Tool) {
	mutates, found, networked := true, inspect(tool), s.seemsNetworked(tool)
	known := s.known(tool)
	if known != nil {
		mutates, found = known.Mutates, arguments{paths: known.Paths, unsure: known.Paths == nil}
	}
	switch {
	case !s.claimsReadOnly(tool):
		fmt.Fprintf(b, "mutates = %t\n", mutates)
	case s.TrustHints:
		b.WriteString("mutates = false # on the server's word\n")
	default:
		b.WriteString("mutates = true # though the server says that it only reads\n")
	}
	switch {
	case s.Remote:
		b.WriteString("paths = []\n")
	case found.unsure:
		b.WriteString("# No paths are listed, so grit checks every argument that looks like one.\n")
	default:
		quoted := make([]string, len(found.paths))
		for i, selector := range found.paths {
			quoted[i] = clients.Quote(selector)
		}
		fmt.Fprintf(b, "paths = [%s]\n", strings.Join(quoted, ", "))
	}
	if s.Remote && s.Extends {
		b.WriteString("snapshot = \"none\"\nallow_network = true\n")
	}
	if networked {
		b.WriteString("# allow_network = true\n")
	}
	if networked || known != nil && known.AllowNetwork {
		b.WriteString("# untrusted = true # denies writes once a result has been read\n")
	}
}

// summary returns the first sentence of a description, fit for a comment.
func summary(description string) string {
	line := strings.Join(strings.Fields(description), " ")
	if i := strings.Index(line, ". "); i >= 0 {
		line = line[:i+1]
	}
	return text.Escape(text.Clip(line, 90))
}

// literal returns the glob that matches only name.
func literal(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(name)
}

func key(name string) string {
	if name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" {
		return name
	}
	return clients.Quote(name)
}
