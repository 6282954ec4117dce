package scan

import (
	"bytes"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

// reference returns the rules as gitleaks itself loads them.
func reference(t *testing.T) config.Config {
	var raw config.ViperConfig
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &raw); err != nil {
		t.Fatal(err)
	}
	cfg, err := raw.Translate()
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// generate appends a random text that re matches.
func generate(out []byte, re *syntax.Regexp, rng *rand.Rand) []byte {
	repeat := func(least, most int) []byte {
		if most < 0 {
			most = least + 12
		}
		for range least + rng.IntN(most-least+1) {
			out = generate(out, re.Sub[0], rng)
		}
		return out
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 && rng.IntN(2) == 0 {
				r = unicode.ToLower(r)
			}
			out = append(out, byte(r))
		}
	case syntax.OpCharClass:
		var members []byte
		for pair := range slices.Chunk(re.Rune, 2) {
			for r := max(pair[0], '\t'); r <= min(pair[1], '~'); r++ {
				members = append(members, byte(r))
			}
		}
		out = append(out, members[rng.IntN(len(members))])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out = append(out, '.')
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			out = generate(out, sub, rng)
		}
	case syntax.OpAlternate:
		return generate(out, re.Sub[rng.IntN(len(re.Sub))], rng)
	case syntax.OpQuest:
		return repeat(0, 1)
	case syntax.OpStar:
		return repeat(0, -1)
	case syntax.OpPlus:
		return repeat(1, -1)
	case syntax.OpRepeat:
		return repeat(re.Min, re.Max)
	}
	return out
}

// reported returns the secret that gitleaks' own conditions find in text, if any.
func reported(cfg config.Config, r config.Rule, text string) string {
	groups := r.Regex.FindStringSubmatch(text)
	if groups == nil || !slices.ContainsFunc(r.Keywords, func(k string) bool { return strings.Contains(strings.ToLower(text), k) }) {
		return ""
	}
	secret := groups[0]
	if i := slices.IndexFunc(groups[1:], func(g string) bool { return g != "" }); i >= 0 {
		secret = groups[max(i+1, r.SecretGroup)]
	}
	for _, a := range slices.Concat(r.Allowlists, cfg.Allowlists) {
		target := map[string]string{"": secret, "match": groups[0], "line": text}[a.RegexTarget]
		if stop, _ := a.ContainsStopWord(secret); stop || a.RegexAllowed(target) {
			return ""
		}
	}
	if r.Entropy > 0 && entropy([]byte(secret)) <= r.Entropy {
		return ""
	}
	return secret
}

// The keyword filter and the cheap checks lose nothing that a pattern matches.
func TestEveryGitleaksRule(t *testing.T) {
	cfg, s := reference(t), scanner()
	for id, r := range cfg.Rules {
		if IsRule(id) != (r.Path == nil) {
			t.Errorf("%s: loaded is %v", id, IsRule(id))
		}
		if r.Path != nil || id == "private-key" || strings.HasPrefix(id, "curl-") { // these need key material or a command, and have their own tests
			continue
		}
		tree, err := syntax.Parse(r.Regex.String(), syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		rng, tried := rand.New(rand.NewPCG(1, 2)), 0
		for n := 0; n < 3000 && tried < 30; n++ {
			text := string(generate([]byte("see "), tree, rng)) + "\n"
			if id == "airtable-personnal-access-token" || id == "facebook-access-token" {
				text += r.Keywords[0] // which is not in the pattern
			}
			secret := reported(cfg, r, text)
			if secret == "" {
				continue
			}
			tried++
			if out := s.Text([]byte(text), Levels{Secrets: Redact}).Forward; bytes.Contains(out, []byte(secret)) {
				t.Errorf("%s: %q gave %q", id, text, out)
				break
			}
		}
		if tried == 0 {
			t.Errorf("%s: no match was made", id)
		}
	}
}

func TestRulesAreReadInFull(t *testing.T) {
	cfg := reference(t)
	defs, common := readGitleaks()
	same := func(a *allowlist, b *config.Allowlist) bool {
		return a.target == b.RegexTarget && len(a.regexes) == len(b.Regexes) && len(a.stopwords) == len(b.StopWords) &&
			a.all == (b.MatchCondition == config.AllowlistMatchAnd) && (!a.all || a.hasPaths)
	}
	if len(defs) != len(cfg.Rules) || !slices.EqualFunc(common(), cfg.Allowlists, same) {
		t.Fatalf("read %d rules of %d, or a different common allowlist", len(defs), len(cfg.Rules))
	}
	for _, d := range defs {
		r := cfg.Rules[d.id]
		if r.Regex != nil && d.regex != r.Regex.String() || d.entropy != r.Entropy || d.group != r.SecretGroup ||
			!slices.Equal(d.keywords, r.Keywords) || !slices.EqualFunc(readAllowlists(d.allowlistText), r.Allowlists, same) || len(r.RequiredRules) > 0 {
			t.Errorf("%s differs", d.id)
		}
	}
}
