package shell

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/state/guarded"
	"github.com/grit-mcp/grit/policy"
)

// builtInList is the name of the rule that holds what nothing can undo.
const builtInList = "built-in list of commands"

// Rules are what a command's facts are judged by.
type Rules struct {
	Paths    *contain.Rules
	Commands *policy.Commands // nil if the policy has no [commands]
	Folders  Folders

	// Builtin is set for a client's own shell, where a file that is committed,
	// or is scratch, is not secret by its name.
	Builtin bool
}

// An Action is what becomes of a command. A later one is stricter.
type Action int

// The actions.
const (
	Run Action = iota
	Approve
	Deny
)

func (a Action) String() string { return [...]string{"run", "approve", "deny"}[a] }

// A Verdict is an action, and why. A denial has one cause, which is about
// grit's own files if any is. An approval has each that a person must agree to.
type Verdict struct {
	Action Action
	Causes []Cause
}

// A Cause says which rule stops a command, why, and what a person can do.
type Cause struct {
	Rule, Reason, Hint string

	// Entry tells apart the entries of a list, which may share a line.
	Entry string

	// Own is set if the command would reach grit's own files or commands.
	Own bool
}

func (v *Verdict) add(action Action, cause Cause) {
	if action > v.Action {
		*v = Verdict{Action: action}
	}
	same := func(c Cause) bool { return c.Rule == cause.Rule && c.Entry == cause.Entry }
	switch {
	case action == Run || action < v.Action:
	case action == Approve && !slices.ContainsFunc(v.Causes, same):
		v.Causes = append(v.Causes, cause)
	case action == Deny && (v.Causes == nil || cause.Own && !v.Causes[0].Own):
		v.Causes = []Cause{cause}
	}
}

// Judge decides on a command. It reads no disk.
func (r Rules) Judge(facts Facts) Verdict {
	var v Verdict
	for _, c := range facts.Commands {
		if len(c.Words) > 0 {
			r.judgeCommand(&v, c)
		}
	}
	for _, p := range facts.Paths {
		if p.Effect != Print && isDevice(p.Path) {
			r.judgeDevice(&v, p, facts.Commands)
		} else {
			r.judgePath(&v, p)
		}
	}
	if facts.Unread != "" && r.Commands != nil {
		v.add(Approve, Cause{
			Rule:   r.Commands.Rule,
			Entry:  "a command that cannot be read",
			Reason: "the command cannot be checked against [commands], since " + facts.Unread,
			Hint:   "write it as a shorter, plain shell command",
		})
	}
	return v
}

func (r Rules) judgeCommand(v *Verdict, c Command) {
	if !c.Remote && programName(c.Words[0]) == "grit" && guarded.Personal(c.Words[1:]) {
		v.add(Deny, Cause{
			Rule:   "built-in protection",
			Reason: c.quoted() + " is a person's command",
			Hint:   "a person can run it in a terminal of their own",
			Own:    true,
		})
	}
	if r.Commands != nil {
		judgeListed(v, c, Deny, r.Commands.Deny)
		judgeListed(v, c, Approve, r.Commands.Approve)
	}
	if act := irreversibleAct(c); act != "" && !r.exempts(c) {
		v.add(Approve, irreversibleCause(act, c.quoted(), &c))
	}
}

func judgeListed(v *Verdict, c Command, action Action, entries []policy.Command) {
	for _, e := range entries {
		if c.matches(e) {
			entry := strings.Join(e.Words, " ")
			v.add(action, Cause{
				Rule:   e.Rule,
				Entry:  entry,
				Reason: fmt.Sprintf("%s matches %q in commands.%s", c.quoted(), entry, action),
				Hint:   fmt.Sprintf("to let it run, take %q out of commands.%s", entry, action),
			})
		}
	}
}

// matches reports whether the command has an entry's program, and then its
// other words in order, among any others.
func (c Command) matches(e policy.Command) bool {
	if !policy.MatchName(e.Words[0], c.Words[0]) && !policy.MatchName(e.Words[0], programName(c.Words[0])) {
		return false
	}
	wanted := e.Words[1:]
	for _, word := range c.Words[1:] {
		if len(wanted) > 0 && policy.MatchName(wanted[0], word) {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

// exempts reports whether every layer that has an exempt list names the command.
func (r Rules) exempts(c Command) bool {
	if r.Commands == nil || len(r.Commands.Exempt) == 0 || len(c.Words) == 0 {
		return false
	}
	omits := func(list []policy.Command) bool { return !slices.ContainsFunc(list, c.matches) }
	return !slices.ContainsFunc(r.Commands.Exempt, omits)
}

func (c Command) quoted() string { return "`" + text.Clip(strings.Join(c.Words, " "), 120) + "`" }

// irreversibleCause describes an act on the built-in list. The command that
// does it is nil for a redirection.
func irreversibleCause(act, what string, c *Command) Cause {
	cause := Cause{Rule: builtInList, Entry: act, Reason: fmt.Sprintf("grit cannot undo %s: %s", act, what)}
	if c != nil {
		cause.Hint = "to let such commands run, add their program and words to commands.exempt"
	}
	return cause
}

func isDevice(path string) bool {
	return pathglob.Under(path, "/dev") && !pathglob.Under(path, "/dev/shm")
}

func (r Rules) judgeDevice(v *Verdict, p Path, commands []Command) {
	if p.Command < 0 || p.Command >= len(commands) {
		v.add(Approve, irreversibleCause(writesDevice, "output to "+p.Path, nil))
	} else if c := commands[p.Command]; !r.exempts(c) {
		v.add(Approve, irreversibleCause(writesDevice, c.quoted(), &c))
	}
}

func (r Rules) judgePath(v *Verdict, p Path) {
	for _, name := range []string{p.Path, p.Alias} {
		if name == "" {
			continue
		}
		d := r.denial(name, p.Effect)
		// A name that merely leads to the file need not be inside the roots.
		if d == nil || name != p.Path && d.Kind == contain.Outside {
			continue
		}
		cause := Cause{Rule: d.Rule, Hint: d.Hint, Own: d.Kind == contain.OwnFile, Entry: pathEntry(d.Kind, name)}
		cause.Reason = fmt.Sprintf("%s, and the command would %s it", d.Reason, p.Effect)
		if p.Effect == Delete && d.Kind <= contain.ReadOnly && r.Paths.Judge(name, contain.WorkIn) == nil {
			cause.Hint = "name the other files in it"
		}
		v.add(r.actionFor(p, name, d.Kind), cause)
	}
	if p.Unpushed != "" {
		v.add(Approve, Cause{
			Rule:   builtInList,
			Entry:  "deleting unpushed commits",
			Reason: fmt.Sprintf("the command would delete the repository %s, which has commits that no remote has", r.Folders.spell(p.Unpushed)),
			Hint:   "push them first",
		})
	}
}

// pathEntry says what an approval for a while would cover. The built-in
// protection is one rule for many files, and a yes to one is none to the rest.
func pathEntry(kind contain.Kind, name string) string {
	if kind == contain.Outside {
		return "deleting or overwriting outside the allowed roots"
	}
	return "deleting or overwriting " + name
}

// denial is what the path rules say of one name.
func (r Rules) denial(name string, effect Effect) *contain.Denial {
	if effect == Print {
		return r.Paths.Judge(name, contain.Read)
	}
	// Deleting a folder deletes what the policy names below it. A file that is
	// only protected by its name does not hold its folder back.
	if effect == Delete {
		d := r.Paths.Judge(name, contain.Write)
		if d != nil && d.Kind <= contain.ReadOnly {
			return d
		}
	}
	return r.Paths.Judge(name, contain.WorkIn)
}

// actionFor is the table of what each kind of denial means for a command.
func (r Rules) actionFor(p Path, name string, kind contain.Kind) Action {
	scratch := r.Folders.IsScratch(p.Path)
	switch {
	case kind <= contain.ReadOnly:
		return Deny
	case p.Effect == Print:
		if kind == contain.Secret && !(r.Builtin && (p.Committed || scratch)) {
			return Deny
		}
		return Run
	case scratch, pathglob.Under(p.Path, r.Folders.Cache):
		return Run
	case kind == contain.Git:
		if r.harmlessInGit(p, name) {
			return Run
		}
		return Deny
	case p.Effect == Change:
		return Run
	case kind == contain.Outside:
		return Approve
	case p.Missing:
		return Run
	case kind == contain.Secret && pathglob.Under(p.Path, r.Folders.Project):
		// A folder called .env is a Python environment.
		if r.Builtin && p.Committed || p.Folder && strings.HasPrefix(filepath.Base(name), ".env") {
			return Run
		}
	}
	return Approve
}

// harmlessInGit names the changes to a .git that are ordinary work.
func (r Rules) harmlessInGit(p Path, name string) bool {
	switch {
	case strings.HasSuffix(name, ".lock"), strings.HasSuffix(name, "/.git/info/exclude"):
		return true
	case strings.HasSuffix(name, "/.git/info"):
		return p.Effect == Change
	}
	// This is the .git of a clone that the same command makes, as of a template.
	return p.Effect == Delete && p.Missing && filepath.Base(name) == ".git" && filepath.Dir(name) != r.Folders.Project
}
