package scan

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// Most of gitleaks' patterns either start with their keyword, or are a name,
// an assignment and a value. These are the fixed parts of the second sort.
const (
	namePrefix = `[\w.-]{0,50}?`
	assignment = `(?:=|>|:{1,3}=|\|\||:|=>|\?=|,)[\x60'"\s=]{0,5}`
)

// gitleaks ends a token only where a file of code would. Here one may also end
// in a URL, an element, a list or a sentence.
const (
	codeEnding = `(?:[\x60'"\s;]|\\[nr]|$)`
	anyEnding  = `(?:[\x00-\x20\x60'";&<>,)\]}@#|\\]|[.:](?:\s|$)|:x-oauth|:@|$)`
)

// longRead is how far a pattern may read in vain before its keywords in that text are passed over.
const longRead = 256

// A providerRule runs one of gitleaks' patterns, anchored at its keyword.
type providerRule struct {
	*definition
	shape
	common   func() []*allowlist
	assigned bool // the pattern is a name, an assignment and a value

	measure  sync.Once
	boundary bool // the pattern starts with \b
	least    int  // the length of the shortest match, or if assigned, value

	compile    sync.Once
	allowlists []*allowlist
	automaton  *pattern              // says whether and where there is a match
	groups     func() *regexp.Regexp // and then, which part of it is the secret
}

// A shape says how a pattern departs from the two usual sorts.
type shape struct {
	starts []string // what a match starts with, where its keywords are not that
	before int      // how far before its keyword a match may start
	inWord bool     // a match starts with the word before its keyword
	loose  bool     // the cheap checks do not fit it
	whole  bool     // the first group is only a part of the secret
}

// shapeOf knows the exceptions. A test makes matches from every pattern, and
// fails on one that a new version of gitleaks adds.
func shapeOf(id string) shape {
	switch id {
	case "airtable-personnal-access-token":
		return shape{starts: []string{"pat"}}
	case "facebook-access-token":
		return shape{starts: []string{"000000000000000|", "000000000000000%"}, before: 1}
	case "lob-api-key", "lob-pub-api-key":
		return shape{starts: []string{"lob"}}
	case "new-relic-browser-api-token", "new-relic-insert-key", "new-relic-user-api-key":
		return shape{starts: []string{"new-relic", "newrelic", "new_relic"}}
	case "typeform-api-token":
		return shape{starts: []string{"typeform"}}
	case "gocardless-api-token":
		return shape{starts: []string{"gocardless"}}
	case "sourcegraph-access-token": // its other form is any commit hash
		return shape{starts: []string{"sgp_"}}
	case "azure-ad-client-secret":
		return shape{starts: []string{"0q~"}, before: 4}
	case "hashicorp-tf-api-token":
		return shape{before: 15}
	case "maxmind-license-key":
		return shape{before: 36}
	case "openai-api-key":
		return shape{starts: []string{"sk-"}}
	case "sidekiq-sensitive-url":
		return shape{before: 26}
	case "microsoft-teams-webhook":
		return shape{starts: []string{".webhook.office.com"}, before: 72, whole: true}
	case "jwt": // its own keyword ends every "key" and "they"
		return shape{starts: []string{".ey"}, inWord: true}
	case "jwt-base64":
		return shape{loose: true, whole: true}
	case "atlassian-api-token", "nytimes-access-token":
		return shape{loose: true}
	}
	return shape{}
}

// isRewritten names the rules of gitleaks that this package has in a wider form, under the same name.
func isRewritten(id string) bool {
	return id == genericRule || id == privateKeyRule || id == "curl-auth-header" || id == "curl-auth-user"
}

func providerRules() []*rule {
	defs, common := readGitleaks()
	rules := make([]*rule, 0, len(defs))
	for _, def := range defs {
		if def.needsPath || isRewritten(def.id) {
			continue
		}
		s := &providerRule{definition: def, common: common, shape: shapeOf(def.id)}
		r := &rule{name: def.id, kind: Secret, rank: rankProvider, keywords: def.keywords, match: s.match}
		if s.starts != nil {
			r.keywords = s.starts
		}
		if def.id == "jwt" || def.id == "jwt-base64" {
			r.rank = rankShape
		}
		rules = append(rules, r)
	}
	return rules
}

func (s *providerRule) match(text []byte, at int) (start, end int) {
	if s.inWord {
		at = runStart(text, at, maxLiteral*8, isAlnum)
		if byteAt(text, at-1) == '\\' {
			at++ // the n of \n
		}
	}
	if !s.plausible(text, at) {
		return 0, 0
	}
	s.compile.Do(func() {
		source := strings.NewReplacer(namePrefix, "", codeEnding, anyEnding).Replace(s.regex)
		s.automaton = anchored(source)
		s.groups = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(` + source + `)`) })
		s.allowlists = slices.Concat(s.common(), readAllowlists(s.allowlistText))
	})
	for from := max(0, at-s.before); from <= at; from++ {
		if s.boundary && from < at && !startsWord(text, from) {
			continue
		}
		length, read := s.automaton.longest(text[from:])
		if length >= 0 {
			return s.secretIn(text, from, from+length)
		}
		if read > longRead {
			end = from + read - longRead/2
			return end, end
		}
	}
	return 0, 0
}

// secretIn returns the secret in the match from from to to.
func (s *providerRule) secretIn(text []byte, from, to int) (start, end int) {
	groups := []int{0, to - from, 0, to - from}
	if s.automaton.hasGroups() {
		groups = s.groups().FindSubmatchIndex(text[from:to])
	}
	if groups == nil { // it counts characters, and the automaton bytes
		return to, to
	}
	first, last := from+groups[2], from+groups[3]
	start, end = first, last
	for g := 1 + max(1, s.group); !s.whole && 2*g < len(groups); g++ {
		if groups[2*g] < groups[2*g+1] {
			start, end = from+groups[2*g], from+groups[2*g+1]
			break
		}
	}
	if s.assigned {
		first = runStart(text, first, 50, isName)
	}
	if s.excused(text, first, start, end, last) {
		return end, end
	}
	return start, end
}

// plausible is the cheap check that spares the pattern nearly every keyword.
func (s *providerRule) plausible(text []byte, at int) bool {
	s.measure.Do(func() {
		pattern := s.regex
		s.boundary = strings.HasPrefix(strings.TrimPrefix(pattern, "(?i)"), `\b`)
		if s.loose || s.before > 0 {
			return
		}
		if _, value, ok := strings.Cut(pattern, assignment); ok {
			s.assigned, pattern = true, value
		}
		if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			s.least = shortest(tree)
		}
		s.least = max(s.least, int(math.Exp2(s.entropy))+1) // entropy needs so many different bytes
		s.least = min(s.least, 20)                          // beyond that, the automaton is as quick
	})
	switch {
	case s.before > 0:
		return true
	case s.boundary && !startsWord(text, at):
		return false
	case s.assigned:
		at = assignedValue(text, at, 60)
		if at < 0 {
			return false
		}
	}
	return runEnd(text, at, s.least, inToken) == at+s.least
}

// shortest returns the length of the shortest text that re matches.
func shortest(re *syntax.Regexp) int {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return 1
	case syntax.OpCapture, syntax.OpPlus:
		return shortest(re.Sub[0])
	case syntax.OpRepeat:
		return re.Min * shortest(re.Sub[0])
	case syntax.OpConcat:
		sum := 0
		for _, sub := range re.Sub {
			sum += shortest(sub)
		}
		return sum
	case syntax.OpAlternate:
		least := math.MaxInt
		for _, sub := range re.Sub {
			least = min(least, shortest(sub))
		}
		return least
	}
	return 0
}

func inToken(c byte) bool {
	return isName(c) || c > ' ' && strings.IndexByte(`+/=~:%\`, c) >= 0
}

// assignedValue returns the offset of what is assigned to the name at i, or -1.
// The name, and any words after it, have at most reach bytes.
func assignedValue(text []byte, i, reach int) int {
	i = runEnd(text, i, reach, func(c byte) bool { return isName(c) || c == ' ' || c == '\t' })
	i = runEnd(text, i, 3, func(c byte) bool { return isSpace(c) || c == '"' || c == '\'' })
	after := runEnd(text, i, 4, isOperator)
	if after == i {
		return -1
	}
	i = runEnd(text, after, 5, func(c byte) bool { return isSpace(c) || c == '"' || c == '\'' || c == '`' || c == '=' })
	return runStart(text, i, 5, func(c byte) bool { return c == '=' }) // a value may start with these
}

// excused reports whether the secret from start to end, in a match from first
// to last, is too regular to be one, or of a sort known to be harmless.
func (s *providerRule) excused(text []byte, first, start, end, last int) bool {
	const lineReach = 200
	secret := text[start:end]
	if s.entropy > 0 && entropy(secret) <= s.entropy {
		return true
	}
	// A name in code about the provider is no token, nor is one in a list that has a token's prefix and length.
	if next := byteAt(text, end); (s.assigned || inBare(next) && next != ';') && isIdentifier(secret) {
		return true
	}
	line := text[runStart(text, first, lineReach, inLine):runEnd(text, end, lineReach, inLine)]
	return slices.ContainsFunc(s.allowlists, func(a *allowlist) bool { return a.excuses(secret, text[first:last], line) })
}

// entropy returns Shannon's measure of text, in bits a byte.
func entropy(text []byte) (sum float64) {
	var counts [256]int32
	for _, c := range text {
		counts[c]++
	}
	for _, n := range counts {
		if n > 0 {
			share := float64(n) / float64(len(text))
			sum -= share * math.Log2(share)
		}
	}
	return sum
}
