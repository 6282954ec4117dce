package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const vaultMarker = "[grit:redacted vault " + tag + "]"

func onlyVault() Levels { return Levels{} }

func handed(values ...string) *Scanner {
	s := scanner()
	for _, v := range values {
		s.HandOut(v)
	}
	return s
}

func TestEncodings(t *testing.T) {
	const value = "p@ss \"w/ö\\rd\"?>>>~~~&😀\nline two"
	quoted, _ := json.Marshal(value)
	for _, form := range []string{
		value, strings.ReplaceAll(value, "\n", "\r\n"),
		string(quoted[1 : len(quoted)-1]), `p@ss \"w/\u00f6\\rd\"?>>>~~~&\ud83d\ude00\nline two`,
		url.QueryEscape(value), url.PathEscape(value), strings.ToLower(url.QueryEscape(value)),
		hex.EncodeToString([]byte(value)), fmt.Sprintf("%X", value),
		base64.StdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)),
	} {
		r := handed(value).Message(textResult("a "+form+" z"), Levels{Ignore: []string{vaultRuleName}})
		if want := textResult("a " + vaultMarker + " z"); !bytes.Equal(r.Forward, want) || !bytes.Equal(slices.Concat(r.Ledger...), want) || rulesOf(r) != vaultRuleName {
			t.Errorf("%q gave %s", form, r.Forward)
		}
	}
}

func TestValueInsideWrappedBase64(t *testing.T) {
	value := random(1, 24) + "???>>>"
	s := handed(value)
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for offset := range 60 {
			blob := alphabet.EncodeToString([]byte(strings.Repeat("x", offset) + value + strings.Repeat("y", 60)))
			out := string(s.Text([]byte(blob[:76]+"\r\n"+blob[76:]), Levels{}).Forward)
			left := strings.NewReplacer(vaultMarker, "", "\r\n", "").Replace(out)
			if len(blob)-len(left) < len(value)*8/6-1 {
				t.Fatalf("at offset %d: %s", offset, out)
			}
		}
	}
}

func TestValueWhereNoRuleReads(t *testing.T) {
	const value = "735190264817"
	blob := base64.StdEncoding.EncodeToString([]byte("pin " + value + "."))
	doc := fmt.Appendf(nil, `{"requestState":%q,"contents":[{"blob":%q}],"structuredContent":{"pin":%[1]s}}`, value, blob)
	r := handed(value).Message(doc, Levels{})
	out := rawjson.Of(r.Forward)
	if !out.Get("requestState").Is(value) || !out.Get("structuredContent").Get("pin").Is(vaultMarker) {
		t.Errorf("forwards %s", r.Forward)
	}
	for resource := range out.Get("contents").Elements() {
		if plain, err := base64.StdEncoding.DecodeString(resource.Get("blob").Text()); err != nil || bytes.Contains(plain, []byte(value[2:8])) {
			t.Errorf("the blob holds %q: %v", plain, err)
		}
	}
	if bytes.Count(slices.Concat(r.Ledger...), []byte(vaultMarker)) != 3 {
		t.Errorf("records %s", slices.Concat(r.Ledger...))
	}
}

func TestHandedOutTokenIsOneFinding(t *testing.T) {
	r := handed(pat(1)).Text([]byte("token="+pat(1)), all(Warn))
	if string(r.Forward) != "token="+vaultMarker || rulesOf(r) != vaultRuleName || r.Exposed {
		t.Errorf("got %s, %v, %v", r.Forward, r.Findings, r.Exposed)
	}
}

func TestWriterEqualsTextHoweverSplit(t *testing.T) {
	s := handed("abab", "abc", "bcbcd", "e")
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOf(rapid.StringMatching(`[a-e]{0,3}|ab|bc|YWJh|Yg==`)).Draw(t, "writes")
		var out bytes.Buffer
		w := s.Writer(&out, onlyVault)
		for _, p := range writes {
			if n, err := io.WriteString(w, p); n != len(p) || err != nil {
				t.Fatal(n, err)
			}
		}
		w.Close()
		if want := s.Text([]byte(strings.Join(writes, "")), Levels{}).Forward; out.String() != string(want) {
			t.Fatalf("got %q, want %q", &out, want)
		}
	})
}

func TestWriterHoldsBackLittle(t *testing.T) {
	var out bytes.Buffer
	s := scanner()
	w := s.Writer(&out, onlyVault)
	step := func(write, want string) {
		t.Helper()
		out.Reset()
		if io.WriteString(w, write); out.String() != want {
			t.Errorf("%q gave %q, want %q", write, &out, want)
		}
	}
	step("hun", "hun")
	s.HandOut("hunter2")
	step("> ", "> ")
	step("port 6\n", "port 6\n") // 6 starts the value in hex
	step("is hun", "is ")
	step("gry, hunt", "hungry, ")
	step("er2!", vaultMarker+"!")
	step("hunte", "")
	if w.Close(); out.String() != "hunte" {
		t.Errorf("Close gave %q", &out)
	}
}

func TestWriterReportsFailure(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if _, err := io.WriteString(handed("hunter2").Writer(w, onlyVault), "!"); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentUse(t *testing.T) {
	s := scanner()
	var group sync.WaitGroup
	for i := range uint64(8) {
		group.Go(func() {
			s.HandOut(random(i, 12))
			if r := s.Message(textResult(random(i, 12)+" "+pat(99)), Defaults()); rulesOf(r) != "vault github-pat" {
				t.Errorf("got %s", r.Forward)
			}
		})
	}
	group.Wait()
}
