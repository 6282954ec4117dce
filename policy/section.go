package policy

import (
	"cmp"
	"fmt"
	"slices"
)

// A section is what one layer says about one server: its [servers.NAME] or
// [builtin] table, over a profile. Either may be missing.
type section struct {
	layer   *layer
	own     *node
	entries []*entry // The profile's come first.
	byName  map[string]*entry
	unnamed *entry // It has the defaults alone, for a tool that no entry covers.
}

// An entry is one layer's keys for a tool, or for a glob of tools.
type entry struct {
	reading[Tool]
	layer *layer
	name  string // It is empty for a section's defaults.
}

// newSection reads the entries in the table tools, over those of the profile.
func (p *Policy) newSection(l *layer, own, profile, tools *node) *section {
	s := &section{layer: l, own: own, byName: map[string]*entry{}}
	read := func(name, rule string, nodes ...*node) *entry {
		e := &entry{reading[Tool]{value: &Tool{Scan: l.scan}, rule: rule}, l, name}
		e.nodes = append([]*node{profile.Get("defaults"), own.Get("defaults")}, nodes...)
		for _, n := range e.nodes {
			p.decoder().tool(n, e.value)
		}
		return e
	}
	s.unnamed = read("", "")
	if defaults := cmp.Or(own.Get("defaults"), profile.Get("defaults")); defaults != nil {
		s.unnamed.rule = defaults.Place()
	}
	for _, n := range slices.Concat(profile.Get("tools").Members(), tools.Members()) {
		if s.byName[n.Key] != nil {
			continue
		}
		built, written := profile.Get("tools").Get(n.Key), tools.Get(n.Key)
		rule := cmp.Or(written, built).Place()
		if defaults := own.Get("defaults"); written == nil && defaults != nil {
			rule += ", with " + defaults.Place()
		}
		s.byName[n.Key] = read(n.Key, rule, built, written)
		s.entries = append(s.entries, s.byName[n.Key])
	}
	return s
}

// pick returns the one entry that applies to a tool: a matching one that
// denies, else the one with its exact name, else the longest glob, else the
// defaults. Two globs that fit equally well are a denial.
func (s *section) pick(name string) (*entry, *Denial) {
	best, tie := s.byName[name], (*entry)(nil)
	exact := best != nil
	for _, e := range s.entries {
		switch {
		case !isGlob(e.name) || !MatchName(e.name, name):
		case e.value.action.response == Deny:
			return e, nil
		case exact:
		case best == nil || len(e.name) > len(best.name):
			best, tie = e, nil
		case len(e.name) == len(best.name):
			tie = e
		}
	}
	if tie != nil {
		return best, &Denial{
			Rule:   tie.rule,
			Reason: fmt.Sprintf("the entries %q and %q match the tool equally well", best.name, tie.name),
			Hint:   "give the tool an entry under its exact name",
		}
	}
	return cmp.Or(best, s.unnamed), nil
}

func (e *entry) denial() *Denial {
	action := e.value.action
	switch {
	case action.response != Deny:
		return nil
	case e.name == "":
		return &Denial{Rule: action.rule, Reason: "the server's defaults deny the tool", Hint: `to allow it, give it an entry in that file with action = "allow"`}
	}
	return &Denial{
		Rule:   action.rule,
		Reason: fmt.Sprintf("the entry %q denies the tool", e.name),
		Hint:   `to allow it, set that entry's action to "allow" or "approve"`,
	}
}
