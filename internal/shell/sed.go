package shell

import (
	"slices"
	"strings"
)

func (c call) sed() value {
	c.checkHiddenOptions()
	words, inPlace := withoutInPlace(c.args)
	a := parseArguments(words, "-e -f -l --expression --file")
	scripts, files := a.values("-e --expression"), a.operands
	if !a.has("-e -f --expression --file") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	if inPlace {
		c.mayWrite()
		c.edit(files...)
		return value{}
	}
	script := c.join(scripts, "\n")
	edits, plain := readSed(script.text)
	if !plain || !script.known() || !a.only("-n -e -E -r -s -u -z --quiet --silent --expression --regexp-extended") {
		c.mayWrite()
	}
	in := c.input(files)
	if slices.ContainsFunc(edits, substitution.hidesValues) {
		return namesOnly(in)
	}
	return in.with(unknown)
}

// withoutInPlace takes -i out of sed's words. Its suffix is joined to it, but
// for the BSD form, in which an empty word follows.
func withoutInPlace(words []value) (rest []value, inPlace bool) {
	for i, word := range words {
		letters, isOption := strings.CutPrefix(word.text, "-")
		switch {
		case isOption && strings.HasPrefix(strings.TrimLeft(letters, "nErsuz"), "i"), strings.HasPrefix(word.text, "--in-place"):
			inPlace = true
		case word.text != "" || i == 0 || words[i-1].text != "-i":
			rest = append(rest, word)
		}
	}
	return rest, inPlace
}

// A substitution is sed's s command.
type substitution struct{ pattern, replacement string }

// hidesValues reports whether it replaces all that follows "=" in a line.
func (s substitution) hidesValues() bool {
	pattern := strings.TrimSuffix(s.pattern, "$")
	for _, anything := range []string{"..*", ".*", ".+", `.\+`} {
		if name, ok := strings.CutSuffix(pattern, anything); ok {
			return strings.HasSuffix(strings.TrimRight(name, `\)`), "=") && !strings.Contains(s.replacement, "&")
		}
	}
	return false
}

// readSed returns a script's substitutions, and whether it has only commands
// that are known to write no file and run no program.
func readSed(script string) (edits []substitution, plain bool) {
	for script != "" {
		command, rest, ok := script[0], script[1:], true
		switch {
		case strings.IndexByte("0123456789$,~+! \t\n;{}pPdDqQnNgGhHxl=I", command) >= 0:
		case command == '/':
			_, rest, ok = delimited(rest, '/')
		case command == 's' && rest != "":
			var edit substitution
			delimiter := rest[0]
			edit.pattern, rest, ok = delimited(rest[1:], delimiter)
			if !ok {
				return edits, false
			}
			edit.replacement, rest, ok = delimited(rest, delimiter)
			rest = strings.TrimLeft(rest, "gpiImM0123456789")
			edits = append(edits, edit)
		default:
			ok = false
		}
		if !ok {
			return edits, false
		}
		script = rest
	}
	return edits, true
}

// delimited cuts text at the first delimiter that is not escaped. It reports
// false if that may be inside brackets, where versions of sed disagree.
func delimited(text string, delimiter byte) (before, after string, found bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[:i], text[i+1:], strings.LastIndexByte(text[:i], '[') <= strings.LastIndexByte(text[:i], ']')
		case '\\':
			i++
		}
	}
	return "", "", false
}
