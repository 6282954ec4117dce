package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/grit-mcp/grit/internal/argpath"
)

// Tool returns a tool with the keys of every layer merged. Each layer picks one
// entry for it: a matching one that denies, else the one with its exact name,
// else the longest glob. The result is nil if the tool is denied.
func (s *Server) Tool(name string) (*Tool, *Denial) {
	if s.parts != nil {
		return s.toolOfAll(name)
	}
	entries, denial := s.pick(name)
	if denial != nil {
		return nil, denial
	}
	return s.resolve(name, entries), nil
}

// StandIn returns the cautious entry, with inferred paths, for what has none of
// its own. With a name, that is a denied tool that monitoring lets run: it
// mutates, unless it is a client's own, and keeps what an organisation's layer
// says of it. With an empty name it is the read of a resource.
func (s *Server) StandIn(name string) *Tool {
	p := s.policy
	t := &Tool{
		Server: s.Name, Action: Allow, Snapshot: CoverNone, MaxResult: defaultMaxResult,
		Allow: s.allow, Roots: s.Allow.Paths, Deny: p.Deny, Scan: p.Scan, base: s.Base,
	}
	if name == "" {
		return t
	}
	t.Mutates, t.Snapshot = true, CoverTree
	if p.options.Personal {
		t.Snapshot = CoverPaths
	}
	if s.remote {
		t.Snapshot, t.Paths, t.AllowNetwork = CoverNone, []string{}, true
	}
	if s.parts != nil && (s.builtin || s.parts[0].value.hasOrganisation()) {
		return s.parts[0].value.StandIn(name)
	}
	var entries []*entry
	if s.hasOrganisation() {
		e, _ := s.sections[0].pick(name) // What it denies is refused before any other key matters.
		entries = append(entries, e)
	} else if !s.builtin {
		return t
	}
	known := s.merged(name, entries, nil)
	if !s.builtin {
		known.Snapshot, known.Secrets = t.Snapshot, nil
	}
	s.addLayers(known, name)
	return known
}

func (s *Server) hasOrganisation() bool {
	return len(s.sections) > 0 && s.sections[0].layer.rank == organisation
}

// pick returns each layer's entry for a tool, and why the tool is denied, if it is.
func (s *Server) pick(name string) (entries []*entry, denial *Denial) {
	for _, section := range s.sections {
		e, tie := section.pick(name)
		entries = append(entries, e)
		// A project's own defaults say nothing of a tool that it does not declare.
		if e.name != "" || e.layer.rank != project {
			denial = cmp.Or(denial, tie, e.denial())
		}
	}
	if denial == nil && s.declaring(name, entries) == nil && !s.policy.alone {
		denial = s.undeclared(name)
	}
	return entries, denial
}

// declaring returns the lowest entry that declares a tool, or nil. An upper
// layer declares only where the project has no section for the server.
func (s *Server) declaring(name string, entries []*entry) *entry {
	for i, e := range slices.Backward(entries) {
		if e.name != "" {
			return e
		}
		if e.layer.rank == project && s.sections[i].own != nil {
			return nil
		}
	}
	if s.builtin && slices.Contains(builtinNames(), name) {
		return &entry{reading: reading[Tool]{rule: byDefault}, name: name}
	}
	return nil
}

func (s *Server) resolve(name string, entries []*entry) *Tool {
	if s.whole != nil {
		whole, denial := s.whole.Tool(name)
		if denial != nil {
			whole = s.whole.StandIn(name)
		}
		return s.merged(name, entries, whole)
	}
	t := s.merged(name, entries, nil)
	s.addLayers(t, name)
	return t
}

func (s *Server) addLayers(t *Tool, name string) {
	for _, alone := range s.alone {
		entries, _ := alone.pick(name) // What the layer denies, the whole policy has denied.
		t.addAlone(alone, alone.merged(name, entries, t))
	}
}

// merged merges entries over the defaults. For a layer by itself, whole is the
// tool as all the layers have it.
func (s *Server) merged(name string, entries []*entry, whole *Tool) *Tool {
	t := &Tool{Server: s.Name, Name: name, Rule: byDefault, Mutates: true, MaxResult: defaultMaxResult, action: setting{response: Allow}, base: s.Base}
	declaring := s.declaring(name, entries)
	if declaring != nil {
		t.Name, t.Rule = declaring.name, declaring.rule
	}
	if s.builtin {
		builtinDefaults(t, name)
	}
	if s.remote {
		t.coverage, t.AllowNetwork = CoverNone, true
	}
	if whole != nil {
		t.MaxResult, t.whole = math.MaxInt64, whole
		t.borrow(whole, declaring != nil, entries)
	}

	var readings []reading[Tool]
	var scans []Scan
	var tables [][]*node
	for _, e := range entries {
		readings, scans = append(readings, e.reading), append(scans, e.value.Scan)
		tables = append(tables, append([]*node{e.layer.top}, e.nodes...))
	}
	mergeToolKeys(t, readings)
	t.Scan = s.policy.mergeScans(scans)
	s.policy.noteScanLines(t.setBy, t.Scan, tables)
	t.entries = entries
	if t.Action != Allow {
		t.Rule = t.setBy["action"]
	}
	s.mergePaths(t, entries)
	asksForPaths := slices.ContainsFunc(entries, func(e *entry) bool { return e.sets("allow") || e.sets("deny") })
	if s.remote && t.Paths == nil && !asksForPaths {
		t.Paths = []string{}
	}
	s.finish(t)
	return t
}

// borrow takes from the whole policy what a layer by itself cannot know, so that
// the layer does not refuse every read of a tool that it has never heard of.
func (t *Tool) borrow(whole *Tool, declared bool, entries []*entry) {
	if !declared {
		t.Mutates, t.Class, t.AllowNetwork = whole.Mutates, whole.Class, whole.AllowNetwork
	}
	// Judged as a path that the tool changes, the project's root would be denied.
	// Only the argument's name is trusted, since a lower layer may be lying.
	namesPaths := slices.ContainsFunc(entries, func(e *entry) bool { return e.sets("paths") })
	if !namesPaths && argpath.NamesWorkdir(whole.Workdir) {
		t.Workdir = whole.Workdir
	}
}

// mergePaths adds the entries' own allow and deny to the top level's.
func (s *Server) mergePaths(t *Tool, entries []*entry) {
	var own []Roots
	t.Deny = slices.Clone(s.policy.Deny)
	for _, e := range entries {
		own, t.Deny = append(own, e.value.Allow...), append(t.Deny, e.value.Deny...)
		if e.sets("allow") {
			t.setBy["allow"] = cmp.Or(t.setBy["allow"], e.rule)
		}
	}
	t.Allow = slices.Concat(s.allow, own)
	if s.builtin && t.Name == "read" {
		t.Allow = own
		if own == nil {
			t.Allow = []Roots{anywhere()}
		}
	}
	t.Roots = rootsOfAll(t.Allow)
	if s.builtin && t.Name == "read" {
		// Should a policy mark reads as mutating, their snapshots must not cover the whole disk.
		t.Roots = intersect(s.Allow.Paths, t.Roots)
	}
}

func anywhere() Roots { return Roots{[]string{"/"}, byDefault} }

// finish fills in the keys of a tool whose defaults depend on others.
func (s *Server) finish(t *Tool) {
	switch {
	case t.Snapshot != "":
	case !t.Mutates:
		t.Snapshot = CoverNone
	case s.Profile == "filesystem" && s.policy.options.Personal:
		t.Snapshot = CoverPaths
	default:
		t.Snapshot = cmp.Or(t.coverage, CoverTree)
	}

	if t.Class == "" {
		domain := cmp.Or(t.domain, "other")
		if t.AllowNetwork {
			domain = "network"
		} else if len(t.Paths) > 0 || t.Workdir != "" {
			domain = "filesystem"
		}
		t.Class = domain + ":" + t.operation()
	}
}

// addAlone notes how one layer, by itself, sees the tool. That layer's rules
// are applied to both, so that no other layer can take a call out of their reach
// by saying that it has no paths, does not write, or is of another class.
func (t *Tool) addAlone(s *Server, seen *Tool) {
	p := s.policy
	l := p.layers[0]
	if t.alone == nil {
		t.alone = map[*layer]*Tool{}
	}
	t.alone[l] = seen
	if l.top.Get("commands") != nil {
		t.CommandArguments = union(t.CommandArguments, seen.CommandArguments)
	}
	if s.builtin {
		// Its host finds the paths, so a second look is had by treating the tool as a write.
		if seen.Mutates && !t.Mutates && l.rank != project && (len(l.readOnly) > 0 || l.commands != nil) {
			t.Mutates = true
		}
		return
	}
	judgesPaths := l.sets("allow") || l.sets("unprotect") || l.sets("flow") || l.cedar != nil ||
		len(seen.Deny) > 0 || len(l.readOnly) > 0 || seen.SetBy("allow") != ""
	if judgesPaths {
		t.addView(s, seen)
	}
}

// addView keeps how s finds and judges the paths of seen, unless t finds the same.
func (t *Tool) addView(s *Server, seen *Tool) {
	if seen.selectsAs(t) && s.Base == t.base && (t.Mutates || !seen.Mutates) {
		return
	}
	p := s.policy
	t.views = append(t.views, View{
		Paths: seen.Paths, Workdir: seen.Workdir, Base: s.Base, Mutates: seen.Mutates || t.Mutates,
		Allow: seen.Allow, Deny: seen.Deny, ReadOnly: p.ReadOnly, Unprotect: p.Unprotect, UnprotectWhereAll: p.UnprotectWhereAll,
	})
}

// selectsAs reports whether two tools take the same arguments for paths.
func (t *Tool) selectsAs(other *Tool) bool {
	return slices.Equal(t.Paths, other.Paths) && (t.Paths == nil) == (other.Paths == nil) && t.Workdir == other.Workdir
}

// seenBy returns the tool as the merged layers have it, and as one layer does.
func (t *Tool) seenBy(l *layer) []*Tool {
	if seen := t.alone[l]; seen != nil {
		return []*Tool{t, seen}
	}
	return []*Tool{t}
}
