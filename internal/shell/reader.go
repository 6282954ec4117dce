package shell

import (
	"cmp"
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// Loops, functions and variables let a short text stand for any amount of
// work, so reading has a budget. Its unit is one byte of expanded text.
const (
	budget    = 12 << 20
	parseCost = 8    // for a byte of a script
	nodeCost  = 128  // for a statement, a word or a variable's copy
	pathCost  = 2048 // for a look at the disk

	maxDepth = 100 // of statements within statements
)

// A reader gathers the facts of one command.
type reader struct {
	at    Place
	facts Facts

	left    int // of the budget
	depth   int
	entries int // how many names globs and searches have listed
	queries int // how many nested repositories git was asked about

	functions map[string]*syntax.Stmt
	made      map[string]bool // paths that the command itself creates
	recorded  map[Path]bool   // the paths in facts, with their effects
}

func newReader(at Place) *reader {
	return &reader{
		at:        at,
		facts:     Facts{ReadOnly: true},
		left:      budget,
		functions: map[string]*syntax.Stmt{},
		made:      map[string]bool{},
		recorded:  map[Path]bool{},
	}
}

// spend takes from the budget, and reports whether reading may go on.
func (r *reader) spend(cost int) bool {
	r.left -= cost
	if r.left < 0 {
		r.giveUp("it expands to more than grit will read")
	}
	return r.left >= 0
}

// enter goes one level deeper, unless that is too deep. If it reports true,
// leave must follow.
func (r *reader) enter() bool {
	if r.depth >= maxDepth {
		r.giveUp("it is nested too deeply")
		return false
	}
	if !r.spend(nodeCost) {
		return false
	}
	r.depth++
	return true
}

func (r *reader) leave() { r.depth-- }

func (r *reader) giveUp(why string) {
	r.facts.Unread = cmp.Or(r.facts.Unread, why)
	r.mayWrite()
}

func (r *reader) mayWrite() { r.facts.ReadOnly = false }

// A scope is the state of one shell.
type scope struct {
	dir       string // empty if the text does not show it
	previous  string // where "cd -" goes
	pushed    []string
	variables map[string]value // one that is not here has an unknown value
	arguments []value          // $1 and on
	remote    bool             // paths are another machine's
	absent    []string         // paths that a test has just found missing
}

// subshell returns a copy of s, whose changes do not reach s.
func (r *reader) subshell(s *scope) *scope {
	r.spend(nodeCost * len(s.variables))
	child := *s
	child.variables = maps.Clone(s.variables)
	child.pushed = slices.Clip(s.pushed)
	return &child
}

// forget makes unknown whatever a branch, which may not have run, changed.
func (s *scope) forget(branch *scope) {
	if s.dir != branch.dir {
		s.dir = ""
	}
	maps.DeleteFunc(s.variables, func(name string, v value) bool { return branch.variables[name].text != v.text })
}
