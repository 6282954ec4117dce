// Package draft writes a server's section of a policy, from the tools that the
// server lists. Nothing that a server says is trusted: its names become quoted
// keys with their wildcards escaped, and its descriptions comments of one line.
package draft

import (
	"fmt"
	"path/filepath"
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

	// Narrows says that the entries take the place of the one with which install declared every tool.
	Narrows bool

	launch policy.Launch
	server *policy.Server
	listed []*mcp.Tool
	tools  []*mcp.Tool // those that get an entry
}

// New drafts entries for the tools that neither the project's policy nor the
// server's profile names. A layer above the project does not count, since a
// project's section takes the place of what that declares.
func New(rules *policy.Policy, l policy.Launch, tools []*mcp.Tool) (*Section, error) {
	f, err := Open(rules.Files[0])
	if err != nil {
		return nil, err
	}
	s := &Section{launch: l, server: rules.Server(l), listed: tools, Extends: f.Has(l.Name)}
	_, _, s.Narrows = f.declaresAll(l.Name)
	declared := func(tool *mcp.Tool) bool {
		return slices.ContainsFunc(s.server.Tools, func(t *policy.Tool) bool {
			if t.Name == "*" {
				return !s.Narrows && f.server(l.Name).Get("tools").Get("*") != nil
			}
			return t.Matches(tool.Name) && (s.Extends || s.server.Profile != "")
		})
	}
	for _, tool := range tools {
		repeated := slices.ContainsFunc(s.tools, func(other *mcp.Tool) bool { return other.Name == tool.Name })
		if tool.Name != "" && !declared(tool) && !repeated {
			s.tools = append(s.tools, tool)
		}
	}
	return s, nil
}

// Len returns the number of tools that the section declares, by an entry or by a profile.
func (s *Section) Len() int {
	if s.Extends {
		return len(s.tools)
	}
	return len(s.listed)
}

// Shells returns the tools that run shell commands.
func (s *Section) Shells() (names []string) {
	for _, tool := range s.listed {
		entry, _ := s.server.Tool(tool.Name)
		if entry != nil && entry.CommandArguments != nil || slices.Contains(s.tools, tool) && inspect(tool).command != "" {
			names = append(names, tool.Name)
		}
	}
	return names
}

// claimsReadOnly reports whether the server says that a tool only reads, and its arguments do not say otherwise.
func (s *Section) claimsReadOnly(tool *mcp.Tool) bool {
	found := inspect(tool)
	return hintsReadOnly(tool) && !found.output && found.command == ""
}

func hintsReadOnly(tool *mcp.Tool) bool {
	return tool.Annotations != nil && tool.Annotations.ReadOnlyHint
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

// seemsNetworked reports whether a tool looks as if it reaches the network.
func seemsNetworked(tool *mcp.Tool) bool {
	found := inspect(tool)
	return found.url || found.remote || tool.Annotations != nil && tool.Annotations.OpenWorldHint != nil && *tool.Annotations.OpenWorldHint
}

// SandboxDoubt says why the server's calls could fail in a sandbox even if it
// starts there, or returns "".
func (s *Section) SandboxDoubt() string {
	profile, command := s.server.Profile, s.launch.Command
	shells, networked := s.Shells(), slices.IndexFunc(s.tools, seemsNetworked)
	local := func(word string) bool { return says(word, `(sqlite|duckdb|file)\w*:|\.(db|sqlite3?)$`) }
	touchesFiles := func(tool *mcp.Tool) bool {
		found := inspect(tool)
		return found.paths != nil || found.workdir != ""
	}
	switch {
	case slices.Contains([]string{"docker", "podman", "docker-compose"}, filepath.Base(command[0])):
		return "it runs in a container, which the sandbox would not hold"
	case profile == "playwright" || profile == "chrome-devtools" || profile == "serena":
		return "at its first call it starts other programs, whose files are outside the project; list those in sandbox_read and sandbox_write first"
	case profile == "memory" && len(s.server.Files) == 0:
		return "the server could not write its own file; set MEMORY_FILE_PATH to an absolute path first"
	case shells != nil:
		return shells[0] + " runs any program; see \"A shell server\" in grit(1)"
	case profile != "":
		return ""
	case networked >= 0:
		return s.tools[networked].Name + " seems to need the network, and may need credentials from outside the project"
	case slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "://") && !local(word) }):
		return "its command has an address in it, so it seems to need the network; set allow_network first"
	case !slices.ContainsFunc(s.listed, touchesFiles) && !slices.ContainsFunc(command, local):
		return "no tool names a file, so its work may be on the network or outside the project"
	}
	return ""
}

// String returns what is added as TOML, starting with an empty line.
func (s *Section) String() string { return s.render("") }

func (s *Section) render(extra string) string {
	var b strings.Builder
	b.WriteByte('\n')
	if !s.Extends {
		fmt.Fprintf(&b, "# Give a tool action = \"approve\" or \"deny\" to hold or stop it. Every key is in grit-policy(5).\n[%s]\n%s", s.heading(), extra)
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
	for _, pair := range s.pairs("tools.") {
		b.WriteString(pair + "\n")
	}
	return b.String()
}

func (s *Section) heading() string { return "servers." + key(s.server.Name) }

// pairs returns a line for each tool, whose key starts with lead.
func (s *Section) pairs(lead string) (lines []string) {
	for _, tool := range s.tools {
		keys, remark := s.entry(tool)
		lines = append(lines, fmt.Sprintf("%s%s = { %s }%s", lead, key(literal(tool.Name)), strings.Join(keys, ", "), remark))
	}
	return lines
}

// addTo puts the section in a policy. Entries for a section that is there are written as its others are.
func (s *Section) addTo(f *File) error {
	if !s.Extends {
		return f.append(s.String())
	}
	if start, end, found := f.declaresAll(s.server.Name); found {
		return f.replace(start, end, strings.Join(s.pairs("tools."), "\n")+"\n")
	}
	added, err := f.addPairs(f.server(s.server.Name).Get("tools"), s.pairs(""))
	if added {
		return err
	}
	var tables strings.Builder
	for _, tool := range s.tools {
		keys, remark := s.entry(tool)
		fmt.Fprintf(&tables, "\n[%s.tools.%s]%s\n%s\n", s.heading(), key(literal(tool.Name)), remark, strings.Join(keys, "\n"))
	}
	return f.append(tables.String())
}

// entry returns a tool's keys, and the comment that follows them.
func (s *Section) entry(tool *mcp.Tool) (keys []string, remark string) {
	found := inspect(tool)
	keys = []string{fmt.Sprintf("mutates = %t", !s.TrustHints || !s.claimsReadOnly(tool))}
	if s.Remote {
		found.paths, found.unsure, found.workdir = nil, false, ""
	}
	if found.workdir != "" {
		keys = append(keys, "workdir = "+clients.Quote(found.workdir))
	}
	if !found.unsure {
		quoted := make([]string, len(found.paths))
		for i, selector := range found.paths {
			quoted[i] = clients.Quote(selector)
		}
		keys = append(keys, "paths = ["+strings.Join(quoted, ", ")+"]")
	}
	if found.command != "" && !s.Remote {
		keys = append(keys, "command_argument = "+clients.Quote(found.command))
	}
	if s.Remote && s.Extends {
		keys = append(keys, `snapshot = "none"`)
	}
	if s.Remote && s.Extends || !s.Remote && seemsNetworked(tool) {
		keys = append(keys, "allow_network = true")
	}

	switch {
	case found.command != "":
		remark = "Runs shell commands."
	case hintsReadOnly(tool) && found.output:
		remark = "Can write a file, though the server says that it only reads."
	case hintsReadOnly(tool) && s.TrustHints:
		remark = "Only reads, on the server's word."
	default:
		remark = summary(tool.Description)
	}
	if remark != "" {
		remark = " # " + remark
	}
	return keys, remark
}

// summary returns the first sentence of a description, fit for a comment.
func summary(description string) string {
	line := strings.Join(strings.Fields(description), " ")
	if i := strings.Index(line, ". "); i >= 0 {
		line = line[:i+1]
	}
	return text.Escape(text.Clip(line, 70))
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
