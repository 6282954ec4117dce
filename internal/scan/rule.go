package scan

import (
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

	// matchAll takes the place of match where one keyword leads to several
	// secrets. It returns how far it has read.
	matchAll func(text []byte, at int, found func(start, end int)) (read int)
}

// A collector gathers what a rule's matchAll finds. One serves a whole search,
// since a new function for each keyword would cost more than most rules do.
type collector struct {
	rule  *rule
	spans []span
	found func(start, end int)
}

func newCollector() *collector {
	c := new(collector)
	c.found = func(start, end int) { c.spans = append(c.spans, span{start, end, c.rule}) }
	return c
}

// The ranks of secrets. One that lies within another of a lower rank is dropped.
const (
	rankVault    = iota
	rankKnown    // a value from a denied file or a server's environment
	rankProvider // a private key, or the token of a named provider
	rankShape    // a format that many use
	rankPlace    // a value where only a secret goes
	rankGeneric  // a value with a secret's name
)

// minMatch is the length of the shortest text that any rule matches.
const minMatch = 3

type ruleSet struct {
	rules  []*rule
	filter *filter
}

var catalogue = sync.OnceValue(func() ruleSet {
	rules := slices.Concat(providerRules(), privateKeyRules(), urlRules(), headerRules(), commandRules(), []*rule{secretObject, assignedRule()},
		personalRules(), injectionRules(), hiddenTextRules())
	return ruleSet{rules, newFilter(rules)}
})

// Warm loads the rules, which the first scan does otherwise. Call it in a
// goroutine while waiting for something else.
func Warm() { catalogue() }

// IsRule reports whether name is a rule that can be ignored.
func IsRule(name string) bool {
	return name == knownRuleName || slices.ContainsFunc(catalogue().rules, func(r *rule) bool { return r.name == name })
}
