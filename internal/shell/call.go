package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A call is one simple command that is being read.
type call struct {
	*reader
	scope *scope
	index int // in Facts.Commands

	name string // as programName gives it
	args []value
	in   value
}

// simple follows a command with its assignments.
func (r *reader) simple(s *scope, command *syntax.CallExpr, in value) result {
	words := r.fields(s, command.Args)
	if len(words) == 0 {
		for _, a := range command.Assigns {
			r.assign(s, a)
		}
		return result{}
	}
	// The IFS in "IFS= read line" is for read alone, whose variables must stay.
	if len(command.Assigns) > 0 && words[0].text == "read" {
		for _, a := range command.Assigns {
			r.substitutions(s, a)
		}
	} else if len(command.Assigns) > 0 {
		s = r.subshell(s)
		for _, a := range command.Assigns {
			r.assign(s, a)
			r.export(a.Name.Value, s.variable(a.Name.Value))
		}
	}
	return r.run(s, words, in)
}

// run lists a simple command, and follows what its program does.
func (r *reader) run(s *scope, words []value, in value) result {
	if len(words) == 0 || !r.spend(nodeCost*len(words)) || !r.enter() {
		return result{}
	}
	defer r.leave()
	listed := Command{Remote: s.remote}
	for _, word := range words {
		listed.Words = append(listed.Words, shown(word.text))
	}
	c := call{r, s, len(r.facts.Commands), programName(words[0].text), words[1:], in}
	r.facts.Commands = append(r.facts.Commands, listed)

	// A program of the project's own may have any name.
	if folder := path.Dir(words[0].text); !oneOf(folder, "/bin /usr/bin") && words[0].text != c.name {
		r.mayWrite()
	}
	if !words[0].known() {
		r.execute(words[0])
	}
	if body := r.functions[words[0].text]; body != nil {
		return c.function(words[0].text, body)
	}
	return c.follow()
}

// programName reduces a program's path, or a package with a version, to a name.
func programName(word string) string {
	name, _, _ := strings.Cut(path.Base(word), "@")
	return name
}

func (c call) function(name string, body *syntax.Stmt) result {
	// A function that calls itself has been read once by then.
	delete(c.functions, name)
	before := c.scope.arguments
	c.scope.arguments = c.args
	res := c.statement(c.scope, body, c.in)
	c.scope.arguments = before
	c.functions[name] = body
	return res
}

// follow finds what the program does. Each kind of program says for itself
// when it may write; one that is not known here may always.
func (c call) follow() result {
	if res, ok := c.builtin(); ok {
		return res
	}
	if len(c.args) == 1 && oneOf(c.args[0].text, "--help --version") && oneOf(c.name, wellKnown) {
		return result{out: unknownValue()}
	}
	for _, kind := range []func() (value, bool){c.wrapper, c.filter, c.fileTool} {
		if out, ok := kind(); ok {
			return result{out: out}
		}
	}
	switch c.name {
	case "find":
		return result{out: c.find()}
	case "git":
		return result{out: c.git()}
	}
	c.database()
	if !onlyReads(c.name, c.args) {
		c.mayWrite()
	}
	return result{out: unknownValue()}
}

// checkHiddenOptions notes that the program may write if the text does not show
// all of its options, some of which could make it do so.
func (c call) checkHiddenOptions() {
	if slices.ContainsFunc(c.args, mayHideOption) {
		c.mayWrite()
	}
}

func mayHideOption(word value) bool {
	return strings.HasPrefix(word.text, unknown) || strings.HasPrefix(word.text, "-") && !word.known()
}

// within returns the call as it is when its program first changes to a folder.
func (c call) within(folder value) call {
	if folder.text != "" {
		c.scope = c.subshell(c.scope)
		c.scope.dir = c.scope.abs(folder.text)
	}
	return c
}
