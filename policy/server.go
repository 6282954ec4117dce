package policy

import (
	"cmp"
	"fmt"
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

	// Builtin asks for a client's own tools, as [builtin] has them: read, write,
	// shell, web and other. No [servers.NAME] section applies to them.
	Builtin bool

	// Remote says that the server is reached over HTTP, so no profile fits it by
	// itself. Its tools use the network, and have no paths or snapshot unless a key asks.
	Remote bool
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

	policy      *Policy
	builtin     bool
	remote      bool
	fitting     string     // the profile made for its command, which may not apply
	sections    []*section // one for each layer, highest first
	allow       []Roots    // Allow is what these agree on.
	denyMethods []limit
	setBy       map[string]string

	alone []*Server       // Where there are several layers, it has the server as each has it by itself.
	whole *Server         // In [Policy.Organisation], it is the server as all the layers have it.
	parts []part[*Server] // While an old policy holds, it stands in place of sections.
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

	// Deny and ReadOnly are what the tools' own deny adds to the top level's
	// lists: what every tool denies, and what every tool that mutates does.
	// Like those lists, they are not in the JSON form of a Child.
	Deny, ReadOnly []string `json:"-"`

	// These are only for Equal.
	files, deny, readOnly []string
	unprotect             [][]string
}

// Equal reports whether a server that was started under c may go on under o.
func (c Child) Equal(o Child) bool { return reflect.DeepEqual(c, o) }

// SetBy returns the section that decided a key such as "pin". It is "" for a
// default, and where the project's file is all of the policy.
func (s *Server) SetBy(key string) string { return s.setBy[key] }

// Servers returns the names of the servers that have a section, in order.
func (p *Policy) Servers() []string {
	var names []string
	for _, part := range p.parts {
		names = append(names, part.value.Servers()...)
	}
	for _, l := range p.layers {
		for _, section := range l.top.Get("servers").Members() {
			names = append(names, section.Key)
		}
	}
	return set(names)
}

// Server resolves the settings of a server. One with neither a section nor a
// profile has no tools. The result is meant to be kept while p is.
func (p *Policy) Server(l Launch) *Server {
	if p.parts != nil {
		return p.serverOfAll(l)
	}
	s := p.newServer(l)
	if p.whole != nil {
		s.whole = p.whole.Server(l)
	}
	if len(p.layers) > 1 {
		for _, one := range p.layers {
			s.alone = append(s.alone, p.byItself(one).newServer(l))
		}
	}
	s.listTools()
	s.confine()
	return s
}

// newServer resolves all but the tools and the sandbox.
func (p *Policy) newServer(l Launch) *Server {
	s := &Server{
		Name: l.Name, Base: cmp.Or(l.Dir, p.project), Pin: Block, Child: Child{InheritEnv: []string{"*"}, Sandbox: SandboxOff},
		policy: p, builtin: l.Builtin, remote: l.Remote,
	}
	program, args := target(l.Command)
	switch {
	case l.Builtin:
		s.readBuiltin()
	case l.Remote:
		s.readSections(l.Env)
	default:
		s.fitting = profileFor(program)
		if len(l.Command) == 0 && slices.Contains(profileNames(), l.Name) {
			s.fitting = l.Name
		}
		s.readSections(l.Env)
	}

	var folders []string
	switch s.Profile {
	case "filesystem":
		folders = s.takeFolders(args)
	case "memory":
		if file := lookupEnv(l.Env, "MEMORY_FILE_PATH"); filepath.IsAbs(file) {
			s.Files = append(slices.Clip(s.Files), filepath.Clean(file))
		}
	}
	s.allow = p.allowed(folders)
	s.Allow = Roots{rootsOfAll(s.allow), s.allow[0].Rule}
	return s
}

// readSections gives each layer a section, and merges the server's own keys.
func (s *Server) readSections(env []string) {
	p := s.policy
	var readings []reading[Server]
	ownSection := false // The project has one.
	for _, l := range p.layers {
		own := l.top.Get("servers").Get(s.Name)
		var profile *node
		if named := own.Get("profile"); named != nil {
			profile, s.Profile = loadProfile(named.Text), cmp.Or(s.Profile, named.Text)
		}
		s.sections = append(s.sections, p.newSection(l, own, profile, own.Get("tools")))
		if own == nil {
			continue
		}
		r := reading[Server]{value: new(Server), nodes: []*node{profile, own}}
		if p.layered() {
			r.rule = own.Place()
		}
		p.decoder().server(profile, r.value)
		p.decoder().server(own, r.value)
		readings = append(readings, r)
		s.Rule, ownSection = own.Place(), l.rank == project
	}
	if p.alone {
		s.Pin = Off
	}
	// The profile that fits stands in for the project's section. Its own keys are only defaults.
	if !ownSection && s.Profile == "" && s.fitting != "" {
		s.Profile, s.Rule = s.fitting, profileRule(s.fitting)
		profile := loadProfile(s.Profile)
		s.sections = append(s.sections, p.newSection(&layer{rank: project}, nil, profile, nil))
		p.decoder().server(profile, s)
	}
	mergeServerKeys(s, readings, env)
}

func (s *Server) readBuiltin() {
	s.Rule, s.Pin = byDefault, Off
	for _, l := range s.policy.layers {
		s.sections = append(s.sections, s.policy.newSection(l, nil, nil, l.top.Get("builtin")))
	}
}

// listTools fills in Tools, with the lowest layer's entries first.
func (s *Server) listTools() {
	var names []string
	if s.builtin {
		names = builtinNames()
	}
	listed := map[string]bool{}
	for _, section := range slices.Backward(s.sections) {
		for _, e := range section.entries {
			names = append(names, e.name)
		}
	}
	for _, name := range names {
		if listed[name] {
			continue
		}
		listed[name] = true
		var entries []*entry
		for _, section := range s.sections {
			e := section.byName[name]
			if e == nil {
				e, _ = section.pick(name) // A tie denies the calls, not the entry.
			}
			entries = append(entries, e)
		}
		if s.declaring(name, entries) != nil {
			t := s.merged(name, entries, nil)
			t.Name = name
			s.Tools = append(s.Tools, t)
		}
	}
}

// takeFolders reads the command line of the reference filesystem server, and
// returns the folders that it adds to allow.
func (s *Server) takeFolders(args []string) (folders []string) {
	options := s.policy.options
	for _, arg := range args {
		folder := pathglob.Abs(arg, s.Base, options.Home)
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			folders = append(folders, folder)
		}
	}
	if len(folders) > 0 {
		s.Base = folders[0]
	}
	if !options.Personal {
		return nil
	}
	return folders
}

// allowed returns the allow of each layer that sets it, or else the default.
// The folders that a person gave a server widen all but an organisation's.
func (p *Policy) allowed(folders []string) (sets []Roots) {
	for _, l := range p.layers {
		switch {
		case !l.sets("allow"):
		case l.rank == organisation || folders == nil:
			sets = append(sets, l.allow)
		default:
			sets = append(sets, Roots{slices.Concat(folders, l.allow.Paths), l.allow.Rule})
		}
	}
	switch {
	case sets != nil:
		return sets
	case p.alone:
		return []Roots{anywhere()}
	case folders != nil:
		return []Roots{{folders, "the server's command line"}}
	case p.options.Personal:
		return []Roots{{nil, byDefault}}
	}
	return []Roots{{[]string{p.options.Root}, byDefault}}
}

func lookupEnv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// confine derives the sandbox from the tools. Lists are sorted, so that only a
// change of meaning calls for a restart.
func (s *Server) confine() {
	p, c := s.policy, &s.Child
	c.InheritEnv = set(c.InheritEnv)
	if len(c.SecretEnv) == 0 {
		c.SecretEnv = nil
	}
	if c.Sandbox == SandboxOff {
		c.ExtraRead, c.ExtraWrite = nil, nil
		return
	}
	var callable, mutating []*Tool
	for _, t := range s.Tools {
		if t.Action == Deny {
			continue
		}
		callable = append(callable, t)
		c.Network = c.Network || t.AllowNetwork
		if t.Mutates {
			mutating = append(mutating, t)
			c.Write = append(c.Write, t.Roots...)
		}
	}
	c.Deny, c.ReadOnly = p.deniedByEach(callable), p.deniedByEach(mutating)
	c.Read, c.Write, c.ExtraRead, c.ExtraWrite = set(s.Allow.Paths), set(c.Write), set(c.ExtraRead), set(c.ExtraWrite)
	c.files, c.deny, c.readOnly = set(s.Files), globs(p.Deny), globs(p.ReadOnly)
	c.unprotect = [][]string{globs(p.Unprotect)}
	if p.UnprotectWhereAll != nil {
		c.unprotect = nil
		for _, list := range p.UnprotectWhereAll {
			c.unprotect = append(c.unprotect, set(list.Globs))
		}
		c.unprotect = slices.CompactFunc(c.unprotect, slices.Equal)
	}
}

func set(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func globs(patterns []Pattern) []string {
	var all []string
	for _, p := range patterns {
		all = append(all, p.Glob)
	}
	return set(all)
}

func (s *Server) undeclared(name string) *Denial {
	switch {
	case s.builtin:
		return &Denial{Rule: byDefault, Reason: "a client has no such tool", Hint: "use one of: " + strings.Join(builtinNames(), ", ")}
	case s.Rule == "":
		return &Denial{
			Rule:   byDefault,
			Reason: fmt.Sprintf("the policy has no section for the server %q", s.Name),
			Hint:   fmt.Sprintf("to declare its tools, run `grit init --name %s --` followed by the server's command", s.Name),
		}
	}
	// A section in the project's file would end the declarations of an upper one.
	file := s.policy.name
	for _, section := range s.sections {
		if section.own != nil && section.own.Place() == s.Rule {
			file = section.layer.name
		}
	}
	advice := fmt.Sprintf("to allow it, add [servers.%s.tools.%s] to %s", tomlKey(s.Name), tomlKey(name), file)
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
	if s.parts != nil {
		return firstDenial(s.parts, func(_ int, s *Server) *Denial { return s.CheckMethod(method) })
	}
	for _, list := range s.denyMethods {
		for _, glob := range list.globs {
			if MatchName(glob, method) {
				return &Denial{
					Rule:   list.rule,
					Reason: fmt.Sprintf("the method is denied by %q", glob),
					Hint:   fmt.Sprintf("to allow it, take %q out of deny_methods", glob),
				}
			}
		}
	}
	return nil
}
