package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (s *scope) variable(name string) value {
	if v, ok := s.variables[name]; ok {
		return v
	}
	if name == "PWD" && s.dir != "" {
		return value{text: s.dir}
	}
	n, err := strconv.Atoi(name)
	if err == nil && n >= 1 && n <= len(s.arguments) {
		return s.arguments[n-1]
	}
	return unknownValue()
}

// set gives a variable a value. A variable that the environment already has is
// passed on without an export, so setting one that steers programs counts.
func (r *reader) set(s *scope, name string, v value) {
	s.variables[name] = v
	steers := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	if oneOf(name, "PATH path IFS ENV HOME PAGER CDPATH PS4 SHELL") ||
		slices.ContainsFunc([]string{"LD_", "DYLD_", "BASH", "GIT_", "XDG_", "LESS", "RIPGREP_", "NODE_", "PYTHON"}, steers) {
		r.export(name, v)
	}
}

// export notes that programs will see a variable. Any but a few could make one
// of them write, or run another.
func (r *reader) export(name string, v value) {
	harmless := strings.HasPrefix(name, "LC_") || oneOf(name, "LANG TZ TERM COLUMNS NO_COLOR FORCE_COLOR CLICOLOR CI GIT_OPTIONAL_LOCKS") ||
		strings.HasSuffix(name, "PAGER") && (v.text == "" || v.text == "cat")
	if !harmless {
		r.mayWrite()
	}
}

func (r *reader) assign(s *scope, a *syntax.Assign) {
	if a.Name == nil || a.Index != nil || a.Array != nil {
		r.substitutions(s, a)
		if a.Name != nil {
			r.set(s, a.Name.Value, unknownValue())
		}
		return
	}
	if a.Naked {
		return
	}
	v := r.word(s, a.Value)
	if a.Append {
		v = r.join([]value{s.variable(a.Name.Value), v}, "")
	}
	r.set(s, a.Name.Value, v)
}

// declare follows export, local, declare and their like.
func (r *reader) declare(s *scope, clause *syntax.DeclClause) {
	for _, a := range clause.Args {
		r.assign(s, a)
		if a.Name == nil {
			r.mayWrite()
		} else if clause.Variant.Value == "export" {
			r.export(a.Name.Value, s.variable(a.Name.Value))
		}
	}
}
