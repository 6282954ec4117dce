package scan

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/zricethezav/gitleaks/v8/config"
)

// A definition is a rule as gitleaks writes it.
type definition struct {
	id, regex  string
	keywords   []string
	entropy    float64
	group      int
	needsPath  bool
	allowlists []*allowlist
}

// An allowlist excuses a match if one of its regexes or stop words fits.
type allowlist struct {
	target    string // what the regexes read: "match", "line", or else the secret
	regexes   []string
	stopwords []string
	all       bool // every condition must hold
	hasPaths  bool

	once     sync.Once
	compiled []*regexp.Regexp
	stops    map[string][]string // by their first stopPrefix bytes
}

const stopPrefix = 3

// readGitleaks returns the rules that gitleaks embeds, and its common allowlist.
// Its own loader compiles every pattern, which takes longer than grit has to start.
func readGitleaks() (defs []*definition, common *allowlist) {
	var (
		parser unstable.Parser
		def    *definition
		list   *allowlist
	)
	parser.Reset([]byte(config.DefaultConfig))
	for parser.NextExpression() {
		node := parser.Expression()
		var key []byte
		for parts := node.Key(); parts.Next(); {
			key = parts.Node().Data
		}
		switch {
		case node.Kind == unstable.KeyValue && list != nil:
			list.set(key, node.Value())
		case node.Kind == unstable.KeyValue && def != nil:
			def.set(key, node.Value())
		case string(key) == "rules":
			def, list = new(definition), nil
			defs = append(defs, def)
		case string(key) == "allowlists":
			list = new(allowlist)
			def.allowlists = append(def.allowlists, list)
		case string(key) == "allowlist":
			common = new(allowlist)
			list = common
		}
	}
	if err := parser.Error(); err != nil {
		panic("scan: the built-in rules do not parse: " + err.Error())
	}
	return defs, common
}

// A test compares what set reads with a full decoding, so it checks no errors.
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
		for _, pattern := range a.regexes {
			a.compiled = append(a.compiled, regexp.MustCompile(pattern))
		}
		a.stops = map[string][]string{}
		for _, word := range a.stopwords {
			a.stops[word[:stopPrefix]] = append(a.stops[word[:stopPrefix]], word)
		}
	})
	if len(a.stops) > 0 {
		for rest := strings.ToLower(string(secret)); len(rest) >= stopPrefix; rest = rest[1:] {
			for _, word := range a.stops[rest[:stopPrefix]] {
				if strings.HasPrefix(rest, word) {
					return true
				}
			}
		}
	}
	target := secret
	switch a.target {
	case "match":
		target = match
	case "line":
		target = line
	}
	for _, re := range a.compiled {
		if re.Match(target) {
			return true
		}
	}
	return false
}
