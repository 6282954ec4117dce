package shell

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// builtin follows the commands that change the shell's state, test for files,
// or print a text that can be worked out. It reports false for any other.
func (c call) builtin() (result, bool) {
	var out value
	switch c.name {
	case "cd", "pushd", "popd":
		c.changeFolder()
	case "read":
		c.read()
	case "unset":
		for _, name := range c.args {
			c.set(c.scope, name.text, unknownValue())
		}
	case "set", "shift":
		c.scope.arguments = nil
	case "true", "false", ":", "exit", "return", "break", "continue", "wait":
	case "test", "[":
		return c.test(), true
	case "ls", "stat":
		return c.listing(), true
	case "echo":
		out = c.echo()
	case "printf":
		out = c.printf()
	case "pwd":
		out = c.scope.variable("PWD")
	case "dirname", "basename", "realpath", "readlink":
		out = c.pathPart()
	case "mktemp":
		out = c.mktemp()
	case "eval":
		out = c.script(c.scope, c.join(c.args, " "), c.in)
	case "trap":
		c.mayWrite()
		if a := parseLeading(c.args, ""); len(a.operands) > 1 {
			out = c.script(c.subshell(c.scope), a.operands[0], value{})
		}
	case "source", ".":
		c.mayWrite()
		if len(c.args) > 0 {
			c.execute(c.input(c.args[:1]))
		}
	default:
		return result{}, false
	}
	return result{out: out}, true
}

func (c call) changeFolder() {
	s := c.scope
	target := s.variable("HOME")
	if a := parseLeading(c.args, ""); len(a.operands) > 0 {
		target = a.operands[0]
	}
	next := s.abs(target.text)
	switch {
	case c.name == "popd" && len(s.pushed) > 0:
		// A subshell shares the stack's array, so a later pushd must not write to it.
		next, s.pushed = s.pushed[len(s.pushed)-1], slices.Clip(s.pushed[:len(s.pushed)-1])
	case c.name == "popd":
		next = ""
	case target.text == "-":
		next = s.previous
	case c.name == "pushd":
		s.pushed = append(s.pushed, s.dir)
	}
	s.previous, s.dir = s.dir, next
}

// read gives the last variable a line of the input, which may be a path that
// find has found. Those before it get the start of a line, such as a name.
func (c call) read() {
	a := parseArguments(c.args, "-a -d -n -N -p -t -u")
	for _, name := range append(a.values("-a"), a.operands...) {
		c.set(c.scope, name.text, unknownValue())
	}
	if len(a.operands) == 0 {
		return
	}
	line, _, _ := strings.Cut(c.in.text, "\n")
	if line == "" || len(a.operands) > 1 || c.in.known() && len(c.in.text) > len(line)+1 {
		line = unknown
	}
	// Later lines are not followed, and any of them could be an option.
	if len(c.in.text) > len(line)+1 && line != unknown {
		c.mayWrite()
	}
	c.set(c.scope, a.operand(len(a.operands)-1), c.in.with(line))
}

func (c call) test() result {
	words := c.args
	if c.name == "[" && len(words) > 0 {
		words = words[:len(words)-1]
	}
	switch {
	case len(words) == 2:
		return c.scope.tested(words[0].text, words[1])
	case len(words) == 3 && words[0].text == "!":
		return c.scope.tested(words[1].text, words[2]).negated()
	}
	return result{}
}

// listing follows ls and stat, which people also use to test for a file.
func (c call) listing() result {
	var res result
	if a := parseArguments(c.args, "-c --format"); len(a.operands) == 1 {
		res = c.scope.tested("-e", a.operands[0])
	}
	res.out = unknownValue()
	return res
}

func (c call) echo() value {
	words := c.args
	for len(words) > 0 && oneOf(words[0].text, "-n -e -E -ne -en") {
		words = words[1:]
	}
	line := c.join(words, " ")
	return line.with(line.text + "\n")
}

func (c call) printf() value {
	a := parseLeading(c.args, "-v")
	all := c.join(a.operands, " ")
	var out value
	switch format := a.operand(0); {
	case oneOf(format, `%s\n %s\0 %s`):
		out = c.join(a.after(1), "\n")
		out.text += "\n"
	case len(a.operands) == 1 && !strings.Contains(format, "%"):
		text, _, err := expand.Format(nil, format, nil)
		out = all.with(text)
		if err != nil {
			out.text = unknown
		}
	default:
		out = all.with(unknown)
	}
	if a.has("-v") {
		c.set(c.scope, a.last("-v").text, out.with(unknown))
		return value{}
	}
	return out
}

func (c call) pathPart() value {
	a := parseArguments(c.args, "")
	if len(a.operands) != 1 || !a.operands[0].known() {
		return unknownValue()
	}
	switch absolute := c.scope.abs(a.operand(0)); {
	case c.name == "dirname":
		return value{text: path.Dir(path.Clean(a.operand(0))) + "\n"}
	case c.name == "basename":
		return value{text: path.Base(a.operand(0)) + "\n"}
	case absolute != "" && a.only("-f -e -m") && (c.name == "realpath" || len(a.options) > 0):
		if resolved := c.resolve(absolute, followLink).Path; resolved != "" {
			return value{text: resolved + "\n"}
		}
	}
	return unknownValue()
}

func (c call) mktemp() value {
	c.mayWrite()
	if a := parseArguments(c.args, ""); len(a.operands) > 0 || !a.only("-d --directory -q") {
		return unknownValue()
	}
	return value{text: filepath.Join(c.scope.variable("TMPDIR").text, "tmp."+unknown) + "\n"}
}
