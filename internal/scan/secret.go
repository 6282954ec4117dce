package scan

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

const genericRule = "generic-api-key"

// Most of gitleaks' patterns either start with their keyword, or are a name,
// an assignment and a value. These are the fixed parts of the second sort.
const (
	namePrefix = `[\w.-]{0,50}?`
	assignment = `(?:=|>|:{1,3}=|\|\||:|=>|\?=|,)[\x60'"\s=]{0,5}`
)

// A secretRule runs one of gitleaks' patterns, anchored at its keyword.
type secretRule struct {
	*definition
	shape
	common   func() []*allowlist
	assigned bool // the pattern is a name, an assignment and a value

	measure  sync.Once
	boundary bool // the pattern starts with \b
	least    int  // the length of the shortest match, or if assigned, value

	compile    sync.Once
	allowlists []*allowlist
	re         *regexp.Regexp
}

// A shape says how a pattern departs from the two usual sorts.
type shape struct {
	starts []string // what a match starts with, where its keywords are not that
	before int      // how far before its keyword a match may start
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
		return shape{before: 85}
	case "sidekiq-sensitive-url":
		return shape{before: 26}
	case "microsoft-teams-webhook":
		return shape{starts: []string{".webhook.office.com"}, before: 72, whole: true}
	case "jwt-base64":
		return shape{loose: true, whole: true}
	case "atlassian-api-token", "nytimes-access-token", "private-key", "curl-auth-header", "curl-auth-user":
		return shape{loose: true}
	}
	return shape{}
}

func secretRules() []*rule {
	defs, common := readGitleaks()
	rules := make([]*rule, 0, len(defs))
	for _, def := range defs {
		if def.needsPath {
			continue
		}
		s := &secretRule{definition: def, common: common, shape: shapeOf(def.id)}
		r := &rule{name: def.id, kind: Secret, rank: rankSpecific, keywords: def.keywords, match: s.match}
		if s.starts != nil {
			r.keywords = s.starts
		}
		if def.id == genericRule {
			r.rank = rankGeneric
		}
		rules = append(rules, r)
	}
	return rules
}

func (s *secretRule) match(text []byte, at int) (start, end int) {
	if !s.plausible(text, at) {
		return 0, 0
	}
	from := max(0, at-s.before)
	window := text[from:]
	if strings.HasPrefix(s.id, "curl-") {
		if window = curlCommand(window); window == nil {
			return 0, 0
		}
	}
	s.compile.Do(func() {
		pattern := strings.ReplaceAll(s.regex, namePrefix, "")
		s.re = regexp.MustCompile(fmt.Sprintf(`^(?s:.{0,%d}?)(%s)`, s.before, pattern))
		s.allowlists = slices.Concat(s.common(), readAllowlists(s.allowlistText))
	})
	groups := s.re.FindSubmatchIndex(window)
	if groups == nil {
		return 0, 0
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
func (s *secretRule) plausible(text []byte, at int) bool {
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
	})
	switch {
	case s.before > 0:
		return true
	case s.boundary && isWord(byteAt(text, at-1)):
		return false
	case s.assigned:
		if at = assignedValue(text, at); at < 0 {
			return false
		}
		if s.id == genericRule && !mixedValue(text, at) {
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
func assignedValue(text []byte, i int) int {
	i = runEnd(text, i, 60, func(c byte) bool { return isName(c) || c == ' ' || c == '\t' })
	i = runEnd(text, i, 3, func(c byte) bool { return isSpace(c) || c == '"' || c == '\'' })
	after := runEnd(text, i, 4, func(c byte) bool {
		return c == '=' || c == ':' || c == ',' || c == '>' || c == '|' || c == '?'
	})
	if after == i {
		return -1
	}
	i = runEnd(text, after, 5, func(c byte) bool { return isSpace(c) || c == '"' || c == '\'' || c == '`' || c == '=' })
	return runStart(text, i, 5, func(c byte) bool { return c == '=' }) // a value may start with these
}

// mixedValue reports whether the value at i could satisfy the generic rule: it
// is not all letters, and it ends as a value does, not as a call or a field.
func mixedValue(text []byte, i int) bool {
	const longest = 160
	i = runEnd(text, i, 9, func(c byte) bool { return c == '=' })
	mixed := runEnd(text, i, longest, func(c byte) bool { return isName(c) && !isDigit(c) })
	end := runEnd(text, mixed, longest, func(c byte) bool { return isName(c) || c == '+' || c == '/' || c == '=' })
	c := byteAt(text, end)
	return end > mixed && (end == mixed+longest || end == len(text) || isSpace(c) || strings.IndexByte("\"'`;\\", c) >= 0)
}

// curlCommand cuts text before the next curl, which has its own turn. It returns
// nil if what remains has no option that could carry a secret.
func curlCommand(text []byte) []byte {
	text = ahead(text, 0, 4096)
	for i := 1; ; i++ {
		n := bytes.Index(text[i:], []byte("curl"))
		if n < 0 {
			break
		}
		if i += n; !isWord(text[i-1]) && !isWord(byteAt(text, i+4)) {
			text = text[:i]
			break
		}
	}
	if !(cues{"-H", "--header", "-u"}).in(text) {
		return nil
	}
	return text
}

// excused reports whether the secret from start to end, in a match from first
// to last, is too regular to be one, or of a sort known to be harmless.
func (s *secretRule) excused(text []byte, first, start, end, last int) bool {
	const lineReach = 200
	secret := text[start:end]
	if s.entropy > 0 && entropy(secret) <= s.entropy || harmless(s.id, text[first:start], secret) {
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
