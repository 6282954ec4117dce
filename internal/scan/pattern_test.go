package scan

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestPatternEqualsRegexp(t *testing.T) {
	atoms := []string{"a", "b", "(?i:A)", ".", "(?s:.)", `\s`, `[^a]`, `\b`, `\B`, "$", "^", "(?m:$)", "(?:a|bb)", "(?:ab|)"}
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		var source string
		for _, atom := range rapid.SliceOfN(rapid.SampledFrom(atoms), 1, 5).Draw(t, "atoms") {
			source += "(?:" + atom + ")" + rapid.SampledFrom([]string{"", "", "*", "+", "?", "{1,3}"}).Draw(t, "repeat")
		}
		p, re := anchored(source), regexp.MustCompile(`\A(?:`+source+`)`)
		re.Longest()
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[abA \n]{0,8}`), 10, 10).Draw(t, "texts") {
			want := -1
			if found := re.FindStringIndex(text); found != nil {
				want = found[1]
			}
			if got, _ := p.longest([]byte(text)); got != want || p.matches([]byte(text)) != (want >= 0) {
				t.Fatalf("%s on %q: got %d, want %d", source, text, got, want)
			}
		}
	})
}

func TestPatternPastItsBoundOnStates(t *testing.T) {
	p := anywhere(`[A-Z].{13}!`)
	text := random(1, 30_000)
	if p.matches([]byte(text)) || !p.matches([]byte(text+"A"+strings.Repeat("b", 13)+"!")) || len(p.states) != maxStates {
		t.Errorf("wrong, with %d states", len(p.states))
	}
}

// No rule fails at the edge of a text, or makes JSON invalid, whatever its parts.
func TestScrambledForms(t *testing.T) {
	pieces := []string{
		"password", "key", "token", "=", ":", ": ", " ", "\n", "  ", `"`, "'", `\`, `\n`, `\"`, ",", "<", ">", "(", "{", "}", "${", ":-", "-", "- ", "|", "@", "://", "value", "is ",
		"Authorization", "Bearer ", "cookie", ";", "curl ", "-u", "-H", "mysql ", "-p", "machine h login ", ":5432:", "@tcp(", "oracle:thin:", "?sig=", "identified by ", "Private-Lines: ",
		"kind: Secret\n", "data:\n", `"kind":"Secret"`, `"data":{`, "-----BEGIN PRIVATE" + " KEY-----", "-----END PRIVATE" + " KEY-----", "\x1b[m", `\u001b[m`, "é", "12\t",
		random(1, 14), encoded(random(2, 48)), "a1b2c3",
	}
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12), 100, 100).Draw(t, "texts") {
			text := strings.Join(parts, "")
			SecretsInFile(".env", []byte(text))
			for _, s := range findSecrets([]byte(text)[:len(text):len(text)]) {
				if s.start < 0 || s.start >= s.end || s.end > len(text) {
					t.Fatalf("%s matches %d to %d of %q", s.rule.name, s.start, s.end, text)
				}
			}
			if out := scanner().Message(textResult(text), all(Redact)).Forward; !json.Valid(out) {
				t.Fatalf("%q gave %s", text, out)
			}
		}
	})
}
