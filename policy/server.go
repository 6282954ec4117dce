package policy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// A Launch is how a server is started.
type Launch struct {
	Name    string
	Command []string // if empty, Name alone chooses a profile
	Dir     string   // the working directory; the project if empty
	Env     []string // as NAME=value
}

// A Server is what a policy says about one server, with every default resolved.
type Server struct {
	Name    string
	Profile string // the built-in profile that applies, if any
	Rule    string // its section or profile; empty if it has neither

	// Tools are the declared entries, the profile's first. To judge a call, use
	// [Server.Tool].
	Tools []*Tool

	Allow Roots    // for paths that are no tool's argument
	Base  string   // the folder that relative paths start at
	Files []string // where it keeps its own state
	Pin   Response // Block, Warn or Off
	Child Child

	policyName  string
	fitting     string // the profile made for its command, which may not apply
	exact       map[string]*Tool
	globs       []*Tool
	denyMethods limit
}

// A SandboxMode says whether the kernel confines a server.
type SandboxMode string

// The modes.
const (
	SandboxOff     SandboxMode = "off"
	SandboxAuto    SandboxMode = "auto"
	SandboxRequire SandboxMode = "require"
)

// Child holds the settings that are fixed when a server starts.
type Child struct {
	SecretEnv  map[string]string // a variable, and its name in the vault
	InheritEnv []string          // globs
	Sandbox    SandboxMode

	// The rest is zero if the sandbox is off.
	Network               bool     // some tool has allow_network
	Read, Write           []string // the absolute roots of its tools, and of those that mutate
	ExtraRead, ExtraWrite []string // sandbox_read and sandbox_write

	files, deny, readOnly, unprotect []string // only for Equal
}

// Equal reports whether a server that was started under c may go on under o.
func (c Child) Equal(o Child) bool { return reflect.DeepEqual(c, o) }

// Servers returns the names of the servers that have a section, in order.
func (p *Policy) Servers() []string { return slices.Sorted(maps.Keys(p.servers)) }

// Server resolves the settings of a server. One with neither a section nor a
// profile has no tools. The result is meant to be kept while p is.
func (p *Policy) Server(l Launch) *Server {
	s := &Server{
		Name:       l.Name,
		Allow:      p.allow,
		Base:       cmp.Or(l.Dir, p.options.Root),
		Pin:        Block,
		Child:      Child{InheritEnv: []string{"*"}, Sandbox: SandboxOff},
		policyName: p.name,
		exact:      map[string]*Tool{},
	}
	section := p.servers[l.Name]
	program, args := target(l.Command)
	s.fitting = profileFor(program)
	if len(l.Command) == 0 && slices.Contains(profileNames(), l.Name) {
		s.fitting = l.Name
	}
	if section == nil {
		s.Profile = s.fitting
	} else if named := section.Get("profile"); named != nil {
		s.Profile = named.Text
	}
	profile := loadProfile(s.Profile)
	if n := cmp.Or(section, profile); n != nil {
		s.Rule = n.Place()
	}

	// Load has checked the section, so d meets no error.
	d := &decoder{Policy: p}
	d.server(profile, s)
	d.server(section, s)
	base := Tool{Server: s.Name, Action: Allow, Mutates: true, MaxResult: 8 << 20, Scan: p.Scan}
	switch s.Profile {
	case "filesystem":
		p.takeFolders(s, args)
	case "memory":
		if file := lookupEnv(l.Env, "MEMORY_FILE_PATH"); filepath.IsAbs(file) {
			s.Files = append(s.Files, filepath.Clean(file))
		}
	}
	d.tool(profile.Get("defaults"), &base)
	d.tool(section.Get("defaults"), &base)
	for _, entry := range slices.Concat(profile.Get("tools").Members(), section.Get("tools").Members()) {
		if s.exact[entry.Key] != nil {
			continue
		}
		built, own := profile.Get("tools").Get(entry.Key), section.Get("tools").Get(entry.Key)
		t := new(base)
		t.Name, t.Rule = entry.Key, cmp.Or(own, built).Place()
		if defaults := section.Get("defaults"); own == nil && defaults != nil {
			t.Rule += ", with " + defaults.Place()
		}
		d.tool(built, t)
		d.tool(own, t)
		p.finish(s, t)
		s.Tools, s.exact[t.Name] = append(s.Tools, t), t
		if isGlob(t.Name) {
			s.globs = append(s.globs, t)
		}
	}
	p.confine(s)
	return s
}

// takeFolders reads the command line of the reference filesystem server.
func (p *Policy) takeFolders(s *Server, args []string) {
	var folders []string
	for _, arg := range args {
		folder := pathglob.Abs(arg, s.Base, p.options.Home)
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			folders = append(folders, folder)
		}
	}
	if len(folders) == 0 {
		return
	}
	s.Base = folders[0]
	if p.options.Personal {
		s.Allow.Paths = slices.Concat(folders, s.Allow.Paths)
		if s.Allow.Rule == byDefault {
			s.Allow.Rule = "the server's command line"
		}
	}
}

func lookupEnv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// finish fills in the keys of a tool whose defaults depend on others.
func (p *Policy) finish(s *Server, t *Tool) {
	t.Roots = s.Allow.Paths
	for _, narrower := range t.Allow {
		t.Roots = intersect(t.Roots, narrower.Paths)
	}
	t.Allow = append([]Roots{s.Allow}, t.Allow...)
	t.Deny = slices.Concat(p.Deny, t.Deny)

	switch {
	case t.Snapshot != "":
	case !t.Mutates:
		t.Snapshot = CoverNone
	case s.Profile == "filesystem" && p.options.Personal:
		t.Snapshot = CoverPaths
	default:
		t.Snapshot = CoverTree
	}

	if t.Class == "" {
		domain := "other"
		if t.AllowNetwork {
			domain = "network"
		} else if len(t.Paths) > 0 || t.Workdir != "" {
			domain = "filesystem"
		}
		t.Class = domain + ":" + t.operation()
	}
}

// intersect returns the folders that are under a root of both a and b.
func intersect(a, b []string) []string {
	var both []string
	for _, x := range a {
		for _, y := range b {
			switch realX, realY := pathglob.Real(x), pathglob.Real(y); {
			case pathglob.Under(realY, realX):
				both = append(both, y)
			case pathglob.Under(realX, realY):
				both = append(both, x)
			}
		}
	}
	return both
}

// confine derives the sandbox from the tools. Lists are sorted, so that only a
// change of meaning calls for a restart.
func (p *Policy) confine(s *Server) {
	c := &s.Child
	c.InheritEnv = set(c.InheritEnv)
	if len(c.SecretEnv) == 0 {
		c.SecretEnv = nil
	}
	if c.Sandbox == SandboxOff {
		c.ExtraRead, c.ExtraWrite = nil, nil
		return
	}
	for _, t := range s.Tools {
		if t.Action == Deny {
			continue
		}
		c.Network = c.Network || t.AllowNetwork
		if t.Mutates {
			c.Write = append(c.Write, t.Roots...)
		}
	}
	c.Read, c.Write, c.ExtraRead, c.ExtraWrite = set(s.Allow.Paths), set(c.Write), set(c.ExtraRead), set(c.ExtraWrite)
	c.files, c.deny, c.readOnly, c.unprotect = set(s.Files), globs(p.Deny), globs(p.ReadOnly), globs(p.Unprotect)
}

func set(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func globs(patterns []Pattern) []string {
	var all []string
	for _, p := range patterns {
		all = append(all, p.Glob)
	}
	return set(all)
}

// Tool returns the one entry that applies to a tool: a matching one that
// denies, else the one with its exact name, else the longest glob. The entry
// is nil if the tool is denied.
func (s *Server) Tool(name string) (*Tool, *Denial) {
	best, tie := s.exact[name], (*Tool)(nil)
	exact := best != nil
	for _, t := range s.globs {
		switch {
		case !matchName(t.Name, name):
		case t.Action == Deny:
			return nil, t.denied()
		case exact:
		case best == nil || len(t.Name) > len(best.Name):
			best, tie = t, nil
		case len(t.Name) == len(best.Name):
			tie = t
		}
	}
	switch {
	case s.Rule == "":
		return nil, &Denial{
			Rule:   byDefault,
			Reason: fmt.Sprintf("the policy has no section for the server %q", s.Name),
			Hint:   fmt.Sprintf("to declare its tools, run `grit init --name %s --` followed by the server's command", s.Name),
		}
	case best == nil:
		return nil, s.undeclared(name)
	case tie != nil:
		return nil, &Denial{
			Rule:   tie.Rule,
			Reason: fmt.Sprintf("the entries %q and %q match the tool equally well", best.Name, tie.Name),
			Hint:   "give the tool an entry under its exact name",
		}
	case best.Action == Deny:
		return nil, best.denied()
	}
	return best, nil
}

func (s *Server) undeclared(name string) *Denial {
	heading := fmt.Sprintf("[servers.%s.tools.%s]", tomlKey(s.Name), tomlKey(name))
	advice := fmt.Sprintf("to allow it, add %s to %s", heading, s.policyName)
	// A section of its own would otherwise switch the profile off.
	if s.Profile != "" && s.Rule == profileRule(s.Profile) {
		advice += fmt.Sprintf(", after [servers.%s] with profile = %q", tomlKey(s.Name), s.Profile)
	} else if s.Profile == "" && s.fitting != "" {
		advice += fmt.Sprintf(", or set profile = %q under [servers.%s]", s.fitting, tomlKey(s.Name))
	}
	return &Denial{Rule: s.Rule, Reason: "the tool is not declared in the policy", Hint: advice}
}

// tomlKey quotes a name if a heading needs it to be, so that a hint can be
// pasted, and escapes wildcards so that it declares one tool.
func tomlKey(name string) string {
	if name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" {
		return name
	}
	return fmt.Sprintf("%.200q", pathglob.Escape(name))
}

// CheckMethod applies deny_methods to a request or notification, whichever
// way it travels.
func (s *Server) CheckMethod(method string) *Denial {
	for _, glob := range s.denyMethods.globs {
		if matchName(glob, method) {
			return &Denial{
				Rule:   s.denyMethods.rule,
				Reason: fmt.Sprintf("the method is denied by %q", glob),
				Hint:   fmt.Sprintf("to allow it, take %q out of deny_methods", glob),
			}
		}
	}
	return nil
}
