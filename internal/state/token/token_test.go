package token

import (
	"crypto/ed25519"
	"encoding/base64"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fixture struct {
	*Authority
	keys, state, text string
	grant             Grant
}

func issue(t testing.TB) fixture {
	t.Helper()
	f := fixture{keys: t.TempDir(), state: filepath.Join(t.TempDir(), "state")}
	f.Authority = Open(f.keys, f.state, nil)
	var err error
	if f.text, f.grant, err = f.Issue("ci", []string{"read_*"}, time.Hour); err != nil {
		t.Fatal(err)
	}
	return f
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || hint.Of(err) == "" {
		t.Errorf("got %v, want %q with a hint", err, want)
	}
}

func TestGolden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := issue(t)
		f.Revoke(f.grant.ID)
		parts := strings.Split(f.text, ".")
		got := map[string]string{
			"key":    string(must(os.ReadFile(f.key.Path))),
			"issued": string(must(os.ReadFile(f.issued.Path))),
			"header": string(must(base64.RawURLEncoding.DecodeString(parts[0]))) + "\n",
			"claims": string(must(base64.RawURLEncoding.DecodeString(parts[1]))) + "\n",
		}
		vary := strings.NewReplacer("$ID", f.grant.ID, "$SEED", base64.StdEncoding.EncodeToString(must(f.privateKey(false)).Seed()))
		for _, want := range must(txtar.ParseFile("testdata/golden.txtar")).Files {
			if got[want.Name] != vary.Replace(string(want.Data)) {
				t.Errorf("%s is %s", want.Name, got[want.Name])
			}
		}
	})
}

func TestExpiryAndRevocationReachARunningWrapper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := issue(t)
		wrapper := Open(f.keys, f.state, nil)
		g := must(wrapper.Verify(f.text + "\r\n"))
		if err := wrapper.Check(g); err != nil || !reflect.DeepEqual(g, f.grant) {
			t.Fatalf("got %v, %v; want %v", g, err, f.grant)
		}
		_, other, _ := f.Issue("other", []string{"*"}, time.Hour)
		for _, want := range []bool{true, false} {
			if agent, changed, err := f.Revoke(g.ID); agent != "ci" || changed != want || err != nil {
				t.Errorf("revoking gave %q, %v, %v", agent, changed, err)
			}
		}
		wantError(t, wrapper.Check(g), "was revoked")
		if live := must(f.Live()); wrapper.Check(other) != nil || len(live) != 1 || live[0].ID != other.ID {
			t.Errorf("the other token was affected: %v", live)
		}
		time.Sleep(time.Hour)
		wantError(t, wrapper.Check(other), "expired")
		time.Sleep(time.Second)
		f.Issue("third", []string{"*"}, time.Hour)
		if doc := must(f.issued.Read()); len(doc.Tokens) != 1 {
			t.Errorf("expired tokens pile up: %v", doc)
		}
		_, _, err := f.Revoke("typo")
		wantError(t, err, "no token")
	})
}

func TestTokenBelongsToItsProject(t *testing.T) {
	f := issue(t)
	wantError(t, Open(f.keys, t.TempDir(), nil).Check(f.grant), "not issued for this project")
	os.Rename(f.state, f.state+"-moved")
	if err := Open(f.keys, f.state+"-moved", nil).Check(f.grant); err != nil {
		t.Errorf("after a move: %v", err)
	}
	wantError(t, f.Check(f.grant), "not issued for this project")
}

func TestOnlyThisKeysEdDSAIsAccepted(t *testing.T) {
	f := issue(t)
	key := must(f.privateKey(false))
	c := claims{jwt.RegisteredClaims{Issuer: issuer, Subject: "ci", ID: f.grant.ID, ExpiresAt: jwt.NewNumericDate(f.grant.Expires)}, []string{"*"}}
	endless := c
	endless.ExpiresAt = nil
	bad := []string{
		"", f.text + ".", issue(t).text, strings.Repeat("a", 1<<20),
		must(jwt.NewWithClaims(jwt.SigningMethodNone, c).SignedString(jwt.UnsafeAllowNoneSignatureType)),
		must(jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString([]byte(key.Public().(ed25519.PublicKey)))),
		must(jwt.NewWithClaims(jwt.SigningMethodEdDSA, endless).SignedString(key)),
	}
	for i := range len(f.text) {
		flipped := []byte(f.text)
		flipped[i] ^= 1
		bad = append(bad, string(flipped))
	}
	for _, text := range bad {
		_, err := f.Verify(text)
		wantError(t, err, "the token is")
	}
}

func TestMissingOrDamagedKey(t *testing.T) {
	f := issue(t)
	os.WriteFile(f.key.Path, []byte(`{"version":1,"seed":"AAAA"}`), 0o600)
	_, _, err := f.Issue("ci", []string{"*"}, time.Hour)
	wantError(t, err, "is damaged")
	os.RemoveAll(f.keys)
	_, err = f.Verify(f.text)
	wantError(t, err, "no key")
	if _, err := os.Stat(f.keys); err == nil {
		t.Error("Verify created the key folder")
	}
}

func BenchmarkCheck(b *testing.B) {
	f := issue(b)
	for b.Loop() {
		if err := f.Check(f.grant); err != nil {
			b.Fatal(err)
		}
	}
}
