package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/distinct"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/smallfile"
)

// When a guarded call may have changed a policy, calls must pass the old policy
// as well as the new. Unlike layers, each of the two counts with its defaults.
// Checks ask the new one first, so that the old is named only where it alone
// refuses. Where a key has no stricter value, the old one's stands.

const (
	oldMark     = ", in the old policy"
	trustAdvice = "the policy changed during a call; a person can run `grit trust` to see the difference, and accept it"
)

// FromOld reports whether a rule is one that holds only because of [Layers.Old].
func FromOld(rule string) bool { return strings.Contains(rule, oldMark) }

// Old returns the paths of the files whose old text still holds, and why the
// policy that is now on disk does not load, if it does not.
func (p *Policy) Old() (paths []string, broken error) { return p.oldFiles, p.broken }

// loadOld returns the policies that layers.Old makes, oldest first. now has
// already read the files that are on disk.
func loadOld(o Options, layers Layers, now *loader) (old []*Policy, changed []string, err error) {
	versions := 0
	for _, s := range *now.sources {
		texts := s.oldTexts(layers)
		if len(texts) > 0 {
			changed, versions = append(changed, s.path), max(versions, len(texts))
		}
	}
	for version := range versions {
		ld := newLoader(o, now.sources)
		ld.instead = func(s *source) ([]byte, bool) {
			texts := s.oldTexts(layers)
			if len(texts) == 0 {
				return nil, false
			}
			changed = distinct.Append(changed, s.path)
			return texts[min(version, len(texts)-1)], true
		}
		p, err := ld.load(layers)
		if err == nil {
			old = append(old, p)
		} else if version == 0 { // A later text that does not load was never in force.
			return nil, nil, err
		}
	}
	return old, changed, nil
}

// oldTexts returns the file's texts that hold beside the one on disk. Once the
// first has returned, none does.
func (s *source) oldTexts(layers Layers) [][]byte {
	onDisk := func(text []byte) bool { return smallfile.Same(text, s.text) }
	texts := layers.Old[s.path]
	if len(texts) == 0 || onDisk(texts[0]) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(texts), onDisk)
}

// both returns the policy that passes what fresh and each of old pass. fresh is
// nil if it did not load.
func both(fresh *Policy, old []*Policy) *Policy {
	first := cmp.Or(fresh, old[0])
	p := &Policy{
		Files: slices.Clone(first.Files), Scan: first.Scan, Snapshot: first.Snapshot, OmitPrompts: first.OmitPrompts, Notify: old[0].Notify,
		options: first.options, project: first.project, name: first.name, sources: first.sources,
	}
	if fresh != nil {
		p.parts = []part[*Policy]{{value: fresh}}
	}
	for _, o := range old {
		p.parts = append(p.parts, part[*Policy]{o, true})
	}
	var hashes []string
	for _, part := range p.parts {
		o := part.value
		hashes = append(hashes, o.Hash)
		p.Files = distinct.Append(p.Files, o.Files...)
		p.Deny = p.addPatterns(p.Deny, part, o.Deny)
		p.ReadOnly = p.addPatterns(p.ReadOnly, part, o.ReadOnly)
		p.UnprotectWhereAll = append(p.UnprotectWhereAll, p.exemptions(part)...)
		p.RequireToken = p.RequireToken || o.RequireToken
		p.OmitPrompts = p.OmitPrompts || o.OmitPrompts
		p.Scan = stricterWhole(p.Scan, o.Scan)
		p.Snapshot = saferSnapshot(p.Snapshot, o.Snapshot)
		p.Hooks = addHooks(p.Hooks, part)
	}
	// A hook that a call may have added needs a review, whatever its layer.
	for i, h := range p.Hooks {
		p.Hooks[i].Trusted = h.Trusted && slices.ContainsFunc(old[0].Hooks, h.same)
	}
	p.Commands = commandsOfAll(p.parts)
	p.setBy = whoSet(p.parts, p, (*Policy).SetBy, func(p *Policy) map[string]string {
		values := scanValues(p.Scan)
		values["require_token"] = fmt.Sprint(p.RequireToken)
		return values
	})
	p.Hash = hashes[0]
	if len(hashes) > 1 {
		p.Hash = sum([]byte(strings.Join(hashes, " ") + "\n"))
	}
	return p
}

// A part is the new or an old policy, or what it says about a server, a tool or an agent.
type part[T any] struct {
	value T
	old   bool
}

func (p part[T]) mark(rule string) string {
	if p.old && rule != "" {
		return rule + oldMark
	}
	return rule
}

func (p part[T]) denial(d *Denial) *Denial {
	if d == nil || !p.old {
		return d
	}
	return &Denial{Rule: p.mark(d.Rule), Reason: d.Reason, Hint: trustAdvice}
}

func (p part[T]) rates(rates []Rate) (marked []Rate) {
	for _, r := range rates {
		marked = append(marked, Rate{r.Calls, r.Per, p.mark(r.Rule)})
	}
	return marked
}

// addRoots adds the sets that are not in all yet.
func (p part[T]) addRoots(all, sets []Roots) []Roots {
	for _, set := range sets {
		if !slices.ContainsFunc(all, func(r Roots) bool { return slices.Equal(r.Paths, set.Paths) }) {
			all = append(all, Roots{set.Paths, p.mark(set.Rule)})
		}
	}
	return all
}

// firstDenial asks each part in turn.
func firstDenial[T any](parts []part[T], ask func(i int, value T) *Denial) *Denial {
	for i, part := range parts {
		if d := ask(i, part.value); d != nil {
			return part.denial(d)
		}
	}
	return nil
}

// whoSet returns, for each key that values gives, the rule of the first part
// that has the merged value.
func whoSet[T any](parts []part[T], merged T, setBy func(T, string) string, values func(T) map[string]string) map[string]string {
	rules := map[string]string{}
	for key, value := range values(merged) {
		i := slices.IndexFunc(parts, func(p part[T]) bool { return values(p.value)[key] == value })
		rules[key] = setBy(parts[i].value, key)
		if parts[i].old {
			rules[key] = parts[i].mark(cmp.Or(rules[key], key))
		}
	}
	return rules
}

func scanValues(s Scan) map[string]string {
	values := map[string]string{}
	for key, level := range s.levels() {
		values["scan."+key] = string(level)
	}
	return values
}

// addPatterns adds those of a part's patterns that are not in all yet.
func (p *Policy) addPatterns(all []Pattern, from part[*Policy], patterns []Pattern) []Pattern {
	for _, pattern := range patterns {
		glob := p.anchor(pattern.Glob, from.value)
		if !slices.ContainsFunc(all, func(known Pattern) bool { return known.Glob == glob }) {
			all = append(all, Pattern{glob, from.mark(pattern.Rule)})
		}
	}
	return all
}

// anchor keeps the meaning of a glob from a policy that has another root, as
// when an inner project has gained or lost a policy of its own.
func (p *Policy) anchor(glob string, from *Policy) string {
	if from.Root() == p.Root() || filepath.IsAbs(glob) || glob == "~" || strings.HasPrefix(glob, "~/") || strings.HasPrefix(glob, "**/") {
		return glob
	}
	return filepath.Join(pathglob.Escape(from.Root()), glob)
}

// exemptions returns lists that all cover a path just if the part unprotects it.
func (p *Policy) exemptions(from part[*Policy]) (lists []Globs) {
	own := from.value.UnprotectWhereAll
	if own == nil {
		own = []Globs{{globs(from.value.Unprotect), "built-in protection"}}
	}
	for _, list := range own {
		anchored := Globs{Rule: from.mark(list.Rule)}
		for _, glob := range list.Globs {
			anchored.Globs = append(anchored.Globs, p.anchor(glob, from.value))
		}
		lists = append(lists, anchored)
	}
	return lists
}

// stricterWhole merges scans in which no ignore means that nothing is ignored.
func stricterWhole(a, b Scan) Scan {
	s := stricterScan(a, b)
	s.Ignore = common(a.Ignore, b.Ignore)
	return s
}

// saferSnapshot covers what either covers, and prunes only what both would.
func saferSnapshot(a, b Snapshot) Snapshot {
	exclude := common(a.Exclude, b.Exclude)
	for _, glob := range slices.Concat(a.Exclude, b.Exclude) {
		if strings.HasPrefix(glob, "!") {
			exclude = distinct.Append(exclude, glob)
		}
	}
	return Snapshot{exclude, min(a.MaxFiles, b.MaxFiles), min(a.MaxBytes, b.MaxBytes), max(a.MaxStore, b.MaxStore), max(a.Keep, b.Keep)}
}

func (h Hook) same(other Hook) bool {
	return h.After == other.After && slices.Equal(h.Tools, other.Tools) && slices.Equal(h.Command, other.Command)
}

// addHooks adds the part's hooks that are not in all yet, so that none runs
// twice. They go furthest from the tool, since the upper layers' are nearest.
func addHooks(all []Hook, from part[*Policy]) []Hook {
	var before, after []Hook
	for _, h := range from.value.Hooks {
		h.Rule = from.mark(h.Rule)
		switch {
		case slices.ContainsFunc(all, h.same):
		case h.After:
			after = append(after, h)
		default:
			before = append(before, h)
		}
	}
	return slices.Concat(before, all, after)
}

func commandsOfAll(parts []part[*Policy]) *Commands {
	var all *Commands
	exemptsNothing := false
	for _, part := range parts {
		c := part.value.Commands
		exemptsNothing = exemptsNothing || c == nil || c.Exempt == nil
		if c == nil {
			continue
		}
		marked := func(commands []Command) (marked []Command) {
			for _, command := range commands {
				marked = append(marked, Command{command.Words, part.mark(command.Rule)})
			}
			return marked
		}
		all = addCommands(all, &Commands{part.mark(c.Rule), marked(c.Deny), marked(c.Approve), c.Exempt})
	}
	if all != nil && exemptsNothing {
		all.Exempt = nil
	}
	return all
}

// oldestFirst orders readings so that the old policy's value stands where none is stricter.
func oldestFirst[T any](parts []part[*T], rule func(*T) string) (readings []reading[T]) {
	for _, old := range []bool{true, false} {
		for _, part := range parts {
			if part.old == old {
				readings = append(readings, reading[T]{value: part.value, rule: part.mark(rule(part.value)), whole: true})
			}
		}
	}
	return readings
}

func (p *Policy) serverOfAll(l Launch) *Server {
	s := &Server{Name: l.Name, policy: p, builtin: l.Builtin}
	var names []string
	for _, from := range p.parts {
		one := from.value.Server(l)
		s.parts = append(s.parts, part[*Server]{one, from.old})
		s.allow = from.addRoots(s.allow, one.allow)
		s.Rule = cmp.Or(s.Rule, one.Rule)
		for _, t := range one.Tools {
			names = distinct.Append(names, t.Name)
		}
	}
	readings := oldestFirst(s.parts, func(s *Server) string { return s.Rule })
	mergeServerKeys(s, readings, l.Env)
	// A root in files is writable in the sandbox, so the new policy may not add one.
	oldest := readings[0].value
	s.Profile, s.Base, s.Files, s.Child.SecretEnv = oldest.Profile, oldest.Base, oldest.Files, oldest.Child.SecretEnv
	s.Allow = Roots{rootsOfAll(s.allow), s.allow[0].Rule}
	for _, name := range names {
		if t, _ := s.toolOfAll(name); t != nil {
			s.Tools = append(s.Tools, t)
		}
	}
	s.setBy = whoSet(s.parts, s, (*Server).SetBy, func(s *Server) map[string]string { return map[string]string{"pin": string(s.Pin)} })
	s.mergeChildren()
	return s
}

// mergeChildren confines the server as every part that has a sandbox would.
func (s *Server) mergeChildren() {
	var confined []Child
	for _, part := range s.parts {
		if part.value.Child.Sandbox != SandboxOff {
			confined = append(confined, part.value.Child)
		}
	}
	for i, c := range confined {
		if i == 0 {
			s.Child.ExtraRead, s.Child.ExtraWrite = c.ExtraRead, c.ExtraWrite
		}
		s.Child.ExtraRead, s.Child.ExtraWrite = intersect(s.Child.ExtraRead, c.ExtraRead), intersect(s.Child.ExtraWrite, c.ExtraWrite)
	}
	s.confine()
}

func (s *Server) toolOfAll(name string) (*Tool, *Denial) {
	t := &Tool{Server: s.Name, base: s.Base}
	for i, from := range s.parts {
		one, d := from.value.Tool(name)
		if d != nil {
			return nil, from.denial(d)
		}
		t.parts = append(t.parts, part[*Tool]{one, from.old})
		t.Allow = from.addRoots(t.Allow, one.Allow)
		t.Deny = s.policy.addPatterns(t.Deny, s.policy.parts[i], one.Deny)
	}
	mergeToolKeys(t, oldestFirst(t.parts, func(t *Tool) string { return t.Rule }))
	first := t.parts[0].value
	t.Name, t.Rule, t.Scan, t.Roots = first.Name, t.parts[0].mark(first.Rule), first.Scan, first.Roots
	if first.Action != t.Action {
		t.Rule = t.setBy["action"]
	}
	t.Secrets, t.rates = first.Secrets, nil
	for i, part := range t.parts {
		t.addPart(s.policy, s.parts[i].value, part)
	}
	t.setBy = whoSet(t.parts, t, (*Tool).SetBy, func(t *Tool) map[string]string {
		values := scanValues(t.Scan)
		values["stray"], values["timeout"], values["max_result"] = fmt.Sprint(t.UndoStray), t.Timeout.String(), fmt.Sprint(t.MaxResult)
		return values
	})
	for _, part := range t.parts {
		t.setBy["allow"] = cmp.Or(t.setBy["allow"], part.mark(part.value.SetBy("allow")))
	}
	return t, nil
}

// addPart adds to a tool what the merge of keys does not cover.
func (t *Tool) addPart(whole *Policy, s *Server, from part[*Tool]) {
	one, source := from.value, part[*Policy]{s.policy, from.old}
	t.Scan, t.Roots = stricterWhole(t.Scan, one.Scan), set(intersect(t.Roots, one.Roots))
	t.rates = addRates(t.rates, from.rates(one.rates))
	if from.old {
		t.Secrets = one.Secrets
	}
	known := len(t.views)
	t.views = append(t.views, one.views...)
	t.addView(s, one)
	for i, v := range t.views[known:] {
		v.Allow = from.addRoots(nil, v.Allow)
		v.Deny, v.ReadOnly = whole.addPatterns(nil, source, v.Deny), whole.addPatterns(nil, source, v.ReadOnly)
		t.views[known+i] = v
	}
}
