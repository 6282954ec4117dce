package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// This file holds how the keys of several layers merge. A default applies only
// where no layer sets the key. Lists keep the highest layer first, so that the
// rule named in a refusal is one that a lower layer cannot lift.

// merge fills in the top-level keys from p.layers.
func (p *Policy) merge() {
	p.Snapshot = Snapshot{MaxFiles: 250_000, MaxBytes: 2 << 30, MaxStore: 4 << 30, Keep: 30 * 24 * time.Hour}
	p.setBy = map[string]string{}
	var scans []Scan
	var tables [][]*node
	var unprotects []*layer
	for _, l := range p.layers {
		p.Files = union(p.Files, l.files)
		p.Deny = append(p.Deny, l.deny...)
		p.ReadOnly = append(p.ReadOnly, l.readOnly...)
		p.RequireToken = p.RequireToken || l.requireToken
		p.Commands = addCommands(p.Commands, l.commands)
		scans, tables = append(scans, l.scan), append(tables, []*node{l.top})
		if l.requireToken && p.layered() {
			p.setBy["require_token"] = cmp.Or(p.setBy["require_token"], l.top.Get("require_token").Place())
		}
		if l.sets("unprotect") {
			unprotects = append(unprotects, l)
		}
	}
	// The highest layer is read last, so that its value stands.
	for _, l := range slices.Backward(p.layers) {
		if n := l.top.Get("snapshot"); n != nil {
			p.decoder().snapshot(n, &p.Snapshot)
		}
		if l.sets("prompts") {
			p.OmitPrompts = !l.prompts
		}
		if l.sets("notify") {
			p.Notify = l.notify
		}
	}
	p.Scan = p.mergeScans(scans)
	p.noteScanLines(p.setBy, p.Scan, tables)
	p.mergeUnprotect(unprotects)
	p.mergeHooks()
	p.Hash = hashOf(p.layers)
}

func (p *Policy) mergeUnprotect(setters []*layer) {
	if len(setters) == 1 {
		p.Unprotect = setters[0].unprotect
		return
	}
	// No one list of globs is what two lists agree on.
	for _, l := range setters {
		p.UnprotectWhereAll = append(p.UnprotectWhereAll, Globs{globs(l.unprotect), l.top.Get("unprotect").Place()})
	}
}

// mergeHooks puts the upper layers' hooks nearest to the tool: last before it,
// and first after it. A lower hook could otherwise rewrite arguments that an
// upper one has passed, or hide a result from it.
func (p *Policy) mergeHooks() {
	for _, l := range p.layers {
		if l.rank == project && len(p.Hooks) == 0 {
			p.Hooks = l.hooks
			continue
		}
		before := slices.DeleteFunc(slices.Clone(l.hooks), func(h Hook) bool { return h.After })
		after := slices.DeleteFunc(slices.Clone(l.hooks), func(h Hook) bool { return !h.After })
		p.Hooks = slices.Concat(before, p.Hooks, after)
	}
}

func hashOf(layers []*layer) string {
	switch len(layers) {
	case 0:
		return sum(nil)
	case 1:
		return layers[0].hash
	}
	hashes := make([]string, project+1)
	for _, l := range layers {
		hashes[l.rank] = l.hash
	}
	return sum([]byte(strings.Join(hashes, "\n") + "\n"))
}

func addCommands(high, low *Commands) *Commands {
	if high == nil || low == nil {
		return cmp.Or(high, low)
	}
	return &Commands{high.Rule, slices.Concat(high.Deny, low.Deny), slices.Concat(high.Approve, low.Approve), slices.Concat(high.Exempt, low.Exempt)}
}

// mergeScans takes scans in which what is not set is zero.
func (p *Policy) mergeScans(scans []Scan) Scan {
	var merged Scan
	for _, s := range scans {
		merged = stricterScan(merged, s)
	}
	defaults := Scan{Secrets: Redact, PII: Record, Injection: Warn}
	if p.alone {
		defaults = Scan{Secrets: Off, PII: Off, Injection: Off}
	}
	merged.Secrets = cmp.Or(merged.Secrets, defaults.Secrets)
	merged.PII = cmp.Or(merged.PII, defaults.PII)
	merged.Injection = cmp.Or(merged.Injection, defaults.Injection)
	return merged
}

// levels returns a scan's levels by their keys.
func (s Scan) levels() map[string]Response {
	return map[string]Response{"secrets": s.Secrets, "pii": s.PII, "injection": s.Injection}
}

// noteScanLines notes the highest line that gave each of the merged levels. For
// each layer, tables has those that may hold a scan, of which the last counts.
func (p *Policy) noteScanLines(setBy map[string]string, merged Scan, tables [][]*node) {
	if !p.layered() {
		return
	}
	for key, level := range merged.levels() {
		for _, ofLayer := range slices.Backward(tables) {
			var last *node
			for _, table := range ofLayer {
				last = cmp.Or(table.Get("scan").Get(key), last)
			}
			if last != nil && Response(last.Text) == level {
				setBy["scan."+key] = last.Place()
			}
		}
	}
}

func stricterScan(a, b Scan) Scan {
	s := Scan{stricter(a.Secrets, b.Secrets), stricter(a.PII, b.PII), stricter(a.Injection, b.Injection), a.Ignore}
	if a.Ignore == nil {
		s.Ignore = b.Ignore
	} else if b.Ignore != nil {
		s.Ignore = common(a.Ignore, b.Ignore)
	}
	return s
}

// strictness orders the responses. No key takes two that are not comparable.
func (r Response) strictness() int {
	return slices.Index([]Response{Off, Allow, Record, Warn, Approve, Redact, Block, Deny}, r)
}

func stricter(a, b Response) Response {
	if b.strictness() > a.strictness() {
		return b
	}
	return a
}

func (m SandboxMode) strictness() int {
	return slices.Index([]SandboxMode{SandboxOff, SandboxAuto, SandboxRequire}, m)
}

func (c Coverage) strictness() int {
	return slices.Index([]Coverage{CoverNone, CoverPaths, CoverTree}, c)
}

// A reading is what one layer says about a server or a tool.
type reading[T any] struct {
	value *T
	nodes []*node // The tables that value was read from. Some may be nil.
	rule  string

	// whole is set if value is a whole policy's, in which a default counts as set.
	whole bool
}

func (r reading[T]) sets(key string) bool {
	return r.whole || slices.ContainsFunc(r.nodes, func(n *node) bool { return n.Get(key) != nil })
}

// A merger gathers the keys of readings, highest first, in a value that starts
// as the defaults.
type merger[T any] struct {
	into     *T
	readings []reading[T]
	setBy    map[string]string // For each key that is set, it has the rule of the reading that decided.
}

func newMerger[T any](into *T, readings []reading[T]) merger[T] {
	return merger[T]{into, readings, map[string]string{}}
}

// choose takes the highest reading's value, unless a lower one beats it.
func choose[T, V any](m merger[T], key string, field func(*T) *V, beats func(lower, higher V) bool) {
	for _, r := range m.readings {
		_, found := m.setBy[key]
		if r.sets(key) && (!found || beats(*field(r.value), *field(m.into))) {
			*field(m.into), m.setBy[key] = *field(r.value), r.rule
		}
	}
}

// join combines the values of all the readings that set a key.
func join[T, V any](m merger[T], key string, field func(*T) *V, combine func(higher, lower V) V) {
	for _, r := range m.readings {
		switch _, found := m.setBy[key]; {
		case !r.sets(key):
		case found:
			*field(m.into) = combine(*field(m.into), *field(r.value))
		default:
			*field(m.into), m.setBy[key] = *field(r.value), r.rule
		}
	}
}

func never[V any](_, _ V) bool        { return false }
func isTrue(lower, higher bool) bool  { return lower && !higher }
func isFalse(lower, higher bool) bool { return !lower && higher }

func isStricter[V interface{ strictness() int }](lower, higher V) bool {
	return lower.strictness() > higher.strictness()
}

// isSmaller compares limits, of which zero is none.
func isSmaller[V int64 | time.Duration](lower, higher V) bool {
	return lower > 0 && (higher == 0 || lower < higher)
}

func isSlower(lower, higher Rate) bool {
	return lower.Calls > 0 && (higher.Calls == 0 || float64(lower.Calls)/float64(lower.Per) < float64(higher.Calls)/float64(higher.Per))
}

func concat[V any](higher, lower []V) []V { return slices.Concat(higher, lower) }

func union(higher, lower []string) []string { return distinct.Append(slices.Clone(higher), lower...) }

func common(higher, lower []string) []string {
	return slices.DeleteFunc(slices.Clone(higher), func(s string) bool { return !slices.Contains(lower, s) })
}

// byName merges two tables of names. The higher stands where both have a key.
func byName(higher, lower map[string]string) map[string]string {
	if len(lower) == 0 {
		return higher
	}
	names := maps.Clone(lower)
	maps.Copy(names, higher)
	return names
}

// addRates keeps every distinct rate, since neither of 10/1s and 100/1h implies the other.
func addRates(higher, lower []Rate) []Rate {
	for _, rate := range lower {
		same := func(r Rate) bool { return r.Calls == rate.Calls && r.Per == rate.Per }
		if !slices.ContainsFunc(higher, same) {
			higher = append(slices.Clip(higher), rate)
		}
	}
	return higher
}

// mergeToolKeys merges what an entry may set, apart from allow, deny and scan,
// which go with the top level's.
func mergeToolKeys(t *Tool, readings []reading[Tool]) {
	m := newMerger(t, readings)
	choose(m, "action", func(t *Tool) *setting { return &t.action }, isStricter)
	choose(m, "mutates", func(t *Tool) *bool { return &t.Mutates }, isTrue)
	choose(m, "snapshot", func(t *Tool) *Coverage { return &t.Snapshot }, isStricter)
	choose(m, "stray", func(t *Tool) *bool { return &t.UndoStray }, isTrue)
	choose(m, "untrusted", func(t *Tool) *bool { return &t.Untrusted }, isTrue)
	choose(m, "clearance", func(t *Tool) *bool { return &t.cleared }, isFalse)
	choose(m, "timeout", func(t *Tool) *time.Duration { return &t.Timeout }, isSmaller)
	choose(m, "max_result", func(t *Tool) *int64 { return &t.MaxResult }, isSmaller)
	choose(m, "rate", func(t *Tool) *Rate { return &t.Rate }, isSlower)

	choose(m, "paths", func(t *Tool) *[]string { return &t.Paths }, never)
	choose(m, "workdir", func(t *Tool) *string { return &t.Workdir }, never)
	choose(m, "class", func(t *Tool) *string { return &t.Class }, never)
	choose(m, "allow_network", func(t *Tool) *bool { return &t.AllowNetwork }, never)
	choose(m, "result", func(t *Tool) *bool { return &t.Variable }, never)

	join(m, "match", func(t *Tool) *[]match { return &t.matches }, concat)
	join(m, "secrets", func(t *Tool) *map[string]string { return &t.Secrets }, byName)
	for _, r := range readings {
		t.rates = addRates(t.rates, r.value.rates)
		t.CommandArguments = union(t.CommandArguments, r.value.CommandArguments)
	}
	t.Action, t.setBy = t.action.response, m.setBy
}

// mergeServerKeys merges what a server's section may set. env is the
// environment that the server could inherit.
func mergeServerKeys(s *Server, readings []reading[Server], env []string) {
	m := newMerger(s, readings)
	choose(m, "pin", func(s *Server) *Response { return &s.Pin }, isStricter)
	choose(m, "sandbox", func(s *Server) *SandboxMode { return &s.Child.Sandbox }, isStricter)
	join(m, "files", func(s *Server) *[]string { return &s.Files }, union)
	join(m, "deny_methods", func(s *Server) *[]limit { return &s.denyMethods }, concat)
	join(m, "secret_env", func(s *Server) *map[string]string { return &s.Child.SecretEnv }, byName)
	join(m, "sandbox_read", func(s *Server) *[]string { return &s.Child.ExtraRead }, intersect)
	join(m, "sandbox_write", func(s *Server) *[]string { return &s.Child.ExtraWrite }, intersect)
	join(m, "inherit_env", func(s *Server) *[]string { return &s.Child.InheritEnv }, func(higher, lower []string) []string {
		return agreedNames(higher, lower, env)
	})
	s.setBy = m.setBy
}

// agreedNames returns globs for the variables that two lists both cover. Where
// the lists differ, it spells out those of env, since no glob need mean both.
func agreedNames(higher, lower, env []string) []string {
	switch {
	case slices.Contains(higher, "*"):
		return lower
	case slices.Contains(lower, "*"):
		return higher
	}
	agreed := common(higher, lower)
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if matchAny(higher, name) && matchAny(lower, name) && !matchAny(agreed, name) {
			agreed = append(agreed, pathglob.Escape(name))
		}
	}
	return agreed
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

// rootsOfAll returns the folders that are under a root of each set.
func rootsOfAll(sets []Roots) []string {
	roots := sets[0].Paths
	for _, narrower := range sets[1:] {
		roots = intersect(roots, narrower.Paths)
	}
	return roots
}
