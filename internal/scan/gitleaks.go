package scan

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/zricethezav/gitleaks/v8/config"
)

// A definition is a rule as gitleaks writes it.
type definition struct {
	id, regex string
	keywords  []string
	entropy   float64
	group     int
	needsPath bool

	allowlistText string // most of the file, and seldom needed
}

// An allowlist excuses a match if one of its regexes or stop words fits.
type allowlist struct {
	target    string // what the regexes read: "match", "line", or else the secret
	regexes   []string
	stopwords []string
	all       bool // every condition must hold
	hasPaths  bool

	once     sync.Once
	compiled *pattern // the regexes, as one
}

// readGitleaks returns the rules that gitleaks embeds, and its common allowlist.
// Its own loader compiles every pattern, which takes longer than grit has to start.
func readGitleaks() (defs []*definition, common func() []*allowlist) {
	const nextRule = "\n[[rules]]\n"
	header, rules, _ := strings.Cut(config.DefaultConfig, nextRule)
	var parser unstable.Parser
	var text []byte
	for section := range strings.SplitSeq(rules, nextRule) {
		own, _, _ := strings.Cut(section, "\n[[rules.allowlists]]")
		def := &definition{allowlistText: section[len(own):]}
		text = append(text[:0], own...)
		for parser.Reset(text); parser.NextExpression(); {
			def.set(entry(parser.Expression()))
		}
		defs = append(defs, def)
	}
	return defs, sync.OnceValue(func() []*allowlist { return readAllowlists(header) })
}

// readAllowlists returns one allowlist for each table in text.
func readAllowlists(text string) (lists []*allowlist) {
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind != unstable.KeyValue {
			lists = append(lists, new(allowlist))
		} else if len(lists) > 0 {
			lists[len(lists)-1].set(entry(node))
		}
	}
	return lists
}

func entry(node *unstable.Node) (key []byte, value *unstable.Node) {
	parts := node.Key()
	parts.Next()
	return parts.Node().Data, node.Value()
}

// The text is fixed when grit is built, and a test compares what is read here
// with a full decoding, so no error is checked.
func (d *definition) set(key []byte, value *unstable.Node) {
	switch string(key) {
	case "id":
		d.id = string(value.Data)
	case "regex":
		d.regex = string(value.Data)
	case "keywords":
		d.keywords = stringsOf(value)
	case "entropy":
		d.entropy, _ = strconv.ParseFloat(string(value.Data), 64)
	case "secretGroup":
		d.group, _ = strconv.Atoi(string(value.Data))
	case "path":
		d.needsPath = true
	}
}

func (a *allowlist) set(key []byte, value *unstable.Node) {
	switch string(key) {
	case "regexTarget":
		a.target = string(value.Data)
	case "regexes":
		a.regexes = stringsOf(value)
	case "stopwords":
		a.stopwords = stringsOf(value)
	case "condition":
		a.all = string(value.Data) == "AND"
	case "paths":
		a.hasPaths = true
	}
}

func stringsOf(array *unstable.Node) (list []string) {
	for items := array.Children(); items.Next(); {
		list = append(list, string(items.Node().Data))
	}
	return list
}

// excuses reports whether a lets a secret pass, given its match and its line.
func (a *allowlist) excuses(secret, match, line []byte) bool {
	if a.all && a.hasPaths {
		return false // a result has no path
	}
	a.once.Do(func() {
		// Each has a group of its own, so that its flags stay its own.
		a.compiled = anywhere(`(?:` + strings.Join(a.regexes, `)|(?:`) + `)`)
	})
	if len(a.stopwords) > 0 {
		lower := strings.ToLower(string(secret))
		if slices.ContainsFunc(a.stopwords, func(word string) bool { return strings.Contains(lower, word) }) {
			return true
		}
	}
	target := secret
	switch a.target {
	case "match":
		target = match
	case "line":
		target = line
	}
	return len(a.regexes) > 0 && a.compiled.matches(target)
}
