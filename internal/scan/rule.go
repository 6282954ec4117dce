package scan

import (
	"regexp"
	"slices"
	"sync"
)

// A rule finds one sort of thing, near one of its keywords.
type rule struct {
	name string
	kind Kind
	rank int // among secrets: the lower, the more that a match says

	// In a keyword, letters match either case, a digit matches any digit, and
	// a space matches any white space.
	keywords []string

	// match is given the offset of a keyword, and returns what to mask. An end
	// of 0 means no match; an empty range, a harmless match that ends there.
	match func(text []byte, at int) (start, end int)
}

const (
	rankVault = iota
	rankSpecific
	rankGeneric
)

// minMatch is the length of the shortest text that any rule matches.
const minMatch = 3

type ruleSet struct {
	rules  []*rule
	filter *filter
}

var catalogue = sync.OnceValue(func() ruleSet {
	rules := slices.Concat(secretRules(), personalRules(), injectionRules(), hiddenTextRules())
	return ruleSet{rules, newFilter(rules)}
})

// Warm loads the rules, which the first scan does otherwise. Call it in a
// goroutine while waiting for something else.
func Warm() { catalogue() }

// IsRule reports whether name is a rule that can be ignored.
func IsRule(name string) bool {
	return slices.ContainsFunc(catalogue().rules, func(r *rule) bool { return r.name == name })
}

// lazy returns a pattern that is compiled when first used.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// byteAt returns text[i], or 0 outside the text.
func byteAt(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// ahead returns at most n bytes of text from at.
func ahead(text []byte, at, n int) []byte { return text[at:min(len(text), at+n)] }

// runEnd returns the end of the run of at most limit bytes from i that satisfy in.
func runEnd(text []byte, i, limit int, in func(byte) bool) int {
	for end := min(len(text), i+limit); i < end && in(text[i]); {
		i++
	}
	return i
}

// runStart is runEnd, backwards.
func runStart(text []byte, i, limit int, in func(byte) bool) int {
	for start := max(0, i-limit); i > start && in(text[i-1]); {
		i--
	}
	return i
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' }
func isName(c byte) bool   { return isWord(c) || c == '.' || c == '-' }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' < 5 }
func inLine(c byte) bool   { return c != '\n' && c != '\r' }
