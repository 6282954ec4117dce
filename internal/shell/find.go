package shell

import (
	"cmp"
	"slices"
	"strings"
)

// find follows find, which is judged by the folders in which it starts. What
// it finds in one is a path below it whose name is unknown.
func (c call) find() value {
	c.checkHiddenOptions()
	words := c.args
	for len(words) > 0 && oneOf(words[0].text, "-H -L -P -E") {
		words = words[1:]
	}
	end := slices.IndexFunc(words, func(word value) bool { return strings.HasPrefix(word.text, "-") || oneOf(word.text, "( !") })
	if end < 0 {
		end = len(words)
	}
	starts, expression := words[:end], words[end:]
	if len(starts) == 0 {
		starts = []value{{text: "."}}
	}
	suffix := ""
	if findsOnlyLocks(expression) {
		suffix = ".lock"
	}
	found := slices.Clone(starts)
	for i, start := range starts {
		if c.isFolder(start) || c.isMissing(start) {
			found[i] = value{text: inside(start).text + suffix}
		}
	}
	return c.findActions(found, expression)
}

// isMissing reports whether a word names nothing that is on disk.
func (c call) isMissing(word value) bool {
	path := c.scope.abs(word.text)
	return path == "" || c.resolve(path, keepLink).Missing
}

// findsOnlyLocks tells the usual way to clear git's stale locks.
func findsOnlyLocks(expression []value) bool {
	locks := false
	for i, word := range expression {
		if oneOf(word.text, "-o -or -not ! ,") {
			return false
		}
		locks = locks || i > 0 && expression[i-1].text == "-name" && strings.HasSuffix(word.text, ".lock")
	}
	return locks
}

// findActions follows what find does with the paths, and returns its output.
func (c call) findActions(found, expression []value) value {
	var outs []value
	lists := true
	for i := 0; i < len(expression); i++ {
		switch word := expression[i].text; word {
		case "-delete":
			c.remove(found...)
		case "-exec", "-execdir", "-ok", "-okdir":
			command := expression[i+1:]
			if end := slices.IndexFunc(command, func(w value) bool { return w.text == ";" || w.text == "+" }); end >= 0 {
				command = command[:end]
			}
			outs = append(outs, c.findExec(word, command, found), unknownValue())
			i += len(command)
		case "-fprint", "-fprint0", "-fprintf", "-fls":
			c.write(expression[i+1 : min(i+2, len(expression))]...)
		case "-printf", "-ls":
			lists = false
		}
	}
	if len(outs) > 0 || !lists {
		return c.join(append(outs, unknownValue()), "")
	}
	paths := c.join(found, "\n")
	return paths.with(paths.text + "\n")
}

func (c call) findExec(action string, command, found []value) value {
	if !strings.HasSuffix(action, "dir") {
		return c.runEach(command, "{}", found)
	}
	// The command runs beside each path, so only {} can be placed.
	absolute := make([]value, len(found))
	for i, path := range found {
		absolute[i].text = cmp.Or(c.scope.abs(path.text), unknown)
	}
	return c.within(unknownValue()).runEach(command, "{}", absolute)
}
