package shell

import (
	"slices"
	"strings"
)

// arguments are a program's words, taken apart as getopt does.
type arguments struct {
	options  []option
	operands []value
}

// An option is named with its dashes, as in "-f" or "--force".
type option struct {
	name  string
	value value
}

// parseArguments takes options from among all the words before "--". valued
// lists those that take a value.
func parseArguments(words []value, valued string) arguments {
	var all arguments
	for len(words) > 0 {
		options, rest, ended := leadingOptions(words, valued)
		all.options = append(all.options, options...)
		if ended || len(rest) == 0 {
			all.operands = append(all.operands, rest...)
			break
		}
		all.operands = append(all.operands, rest[0])
		words = rest[1:]
	}
	return all
}

// parseLeading takes options only up to the first operand, as a program does
// whose operands are another command.
func parseLeading(words []value, valued string) arguments {
	options, rest, _ := leadingOptions(words, valued)
	return arguments{options, rest}
}

// leadingOptions also reports whether "--" ended the options.
func leadingOptions(words []value, valued string) (options []option, rest []value, ended bool) {
	for len(words) > 0 && len(words[0].text) > 1 && words[0].text[0] == '-' {
		word := words[0]
		words = words[1:]
		if word.text == "--" {
			return options, words, true
		}
		found, wantsValue := splitOption(word, valued)
		if wantsValue && len(words) > 0 {
			found[len(found)-1].value = words[0]
			words = words[1:]
		}
		options = append(options, found...)
	}
	return options, words, false
}

// splitOption returns the options in one word, and whether the last of them
// takes the next word as its value.
func splitOption(word value, valued string) (options []option, wantsValue bool) {
	const maxLetters = 16
	name, attached, hasValue := strings.Cut(word.text, "=")
	if strings.HasPrefix(name, "--") || len(name) > 2 && oneOf(name, valued) {
		return []option{{name, word.with(attached)}}, !hasValue && oneOf(name, valued)
	}
	for i := 1; i < min(len(word.text), maxLetters); i++ {
		name, attached = "-"+word.text[i:i+1], word.text[i+1:]
		if oneOf(name, valued) {
			return append(options, option{name, word.with(attached)}), attached == ""
		}
		options = append(options, option{name: name})
	}
	return options, false
}

// has reports whether any of the named options was given.
func (a arguments) has(names string) bool {
	return slices.ContainsFunc(a.options, func(o option) bool { return oneOf(o.name, names) })
}

// only reports whether no option but the named ones was given.
func (a arguments) only(names string) bool {
	return !slices.ContainsFunc(a.options, func(o option) bool { return !oneOf(o.name, names) })
}

// values returns the values of the named options.
func (a arguments) values(names string) []value {
	var found []value
	for _, o := range a.options {
		if oneOf(o.name, names) {
			found = append(found, o.value)
		}
	}
	return found
}

// last returns the value that counts for an option, which is empty if the
// option was not given.
func (a arguments) last(names string) value {
	found := a.values(names)
	if len(found) == 0 {
		return value{}
	}
	return found[len(found)-1]
}

// operand returns the text of an operand, or "" if there are too few.
func (a arguments) operand(i int) string {
	if i >= len(a.operands) {
		return ""
	}
	return a.operands[i].text
}

// after returns the operands but for the first n.
func (a arguments) after(n int) []value { return a.operands[min(n, len(a.operands)):] }
