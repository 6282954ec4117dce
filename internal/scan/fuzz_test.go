package scan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

var anyMarker = regexp.MustCompile(`\[grit:redacted [\w.-]+ ` + tag + `\]`)

func survives(secret string, screened []byte) bool {
	return slices.ContainsFunc(anyMarker.Split(string(screened), -1), func(part string) bool { return strings.Contains(part, secret) })
}

// Whatever stands around a secret, it is masked.
func FuzzNoSecretSurvives(f *testing.F) {
	f.Add("", "", "correct horse", uint8(3))
	f.Add("export DB_PASSWORD='"+random(4, 20)+"' # mine\nURL=postgres://me:"+random(5, 14)+"@db/x\n", "\n- \"API_KEY="+random(6, 30)+"\"", "p@ss/wörd\n2", uint8(40))
	f.Add("\x1b[31mAuthorization: Bearer \x1b[", `\u001b(B <password>`+random(7, 16)+"</password>", "m0123456789", uint8(200))
	f.Add(`{"data":{"a":"`+random(8, 12)+`"},"kind":"Secret"}`, "  3\tkind: Secret\n  4\tstringData:\n  5\t  a: |\n  6\t    "+random(9, 12), "\"quoted\\\"", uint8(9))
	f.Add("mysql -u root -p"+random(10, 12)+" && curl -H 'Cookie: id="+random(11, 24)+"'", "Private-Lines: 1\n"+random(12, 64), "0123456789ab", uint8(77))
	f.Fuzz(func(t *testing.T, before, after, value string, cut uint8) {
		checkForms(t, before, after, int(cut))
		checkFile(t, []byte(before+after))
		if len(value) >= 8 {
			checkValue(t, before+value+after, value, len(before)+int(cut)%len(value))
		}
	})
}

func checkForms(t *testing.T, before, after string, cut int) {
	const armour = "-----%s PRIVATE" + " KEY-----\n"
	token, line, data := pat(1), random(2, 64), random(3, 24)
	cut %= len(token) / 2
	for secret, form := range map[string]string{
		token[len(token)/2:]: token[:cut] + "\x1b[1;31m" + token[cut:],
		line:                 strings.Replace(armour, "%s", "BEGIN", 1) + line + "\n" + strings.Replace(armour, "%s", "END", 1),
		data:                 "---\ndata:\n  blob: " + data + "\nkind: Secret\n---",
	} {
		text := before + "\n" + form + "\n" + after
		out := scanner().Text([]byte(text), Defaults()).Forward
		if !strings.Contains(before+after, secret) && survives(secret, out) {
			t.Fatalf("%q became %q", text, out)
		}
	}
}

func checkFile(t *testing.T, content []byte) {
	secrets := slices.Concat(SecretsInFile(".env", content), SecretsInFile("main.go", content))
	s := scanner()
	s.Know(secrets...)
	out := s.Text(content, Defaults()).Forward
	for _, secret := range secrets {
		if len(secret) < minKnown || len(secret) > maxKnown || survives(secret, out) {
			t.Fatalf("%q has the secret %q, and became %q", content, secret, out)
		}
	}
}

func checkValue(t *testing.T, text, value string, cut int) {
	s := scanner()
	s.HandOut(value)
	var streamed bytes.Buffer
	w := s.Writer(&streamed, Defaults)
	w.Write([]byte(text[:cut]))
	w.Write([]byte(text[cut:]))
	w.Close()
	for way, out := range map[string][]byte{
		"whole":    s.Text([]byte(text), Defaults()).Forward,
		"streamed": streamed.Bytes(),
		"in JSON":  []byte(rawjson.Of(s.Data(rawjson.Quote(text), Defaults()).Forward).Text()),
	} {
		if survives(value, out) {
			t.Fatalf("%s, %q with the secret %q became %q", way, text, value, out)
		}
	}
}
