package vault

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/base/durable/faulty"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func testKey(fill byte) string {
	return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, keySize))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, with string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), with) {
		t.Errorf("got error %v, want one with %q", err, with)
	}
}

func reopen(t *testing.T, dir, keyDir, master string) *Vault {
	v, err := Open(dir, keyDir, master)
	must(t, err)
	v.disk = new(faulty.Disk)
	return v
}

// filled returns a vault with the secrets a and b.
func filled(t *testing.T, keyDir, master string) *Vault {
	v := reopen(t, t.TempDir(), keyDir, master)
	must(t, errors.Join(v.Set("a", "value of a"), v.Set("b", "value of b")))
	return v
}

func intact(t *testing.T, v *Vault) {
	t.Helper()
	for _, name := range []string{"a", "b"} {
		if got, err := v.Get(name); got != "value of "+name {
			t.Fatalf("%s is %q, %v", name, got, err)
		}
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	v := filled(t, t.TempDir(), "")
	reader := reopen(t, v.dir, v.keyDir, "")
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringN(1, 200, -1).Filter(func(s string) bool { return !strings.Contains(s, "\x00") }).Draw(t, "value")
		err := v.Set("c", want)
		if got, _ := reader.Get("c"); got != want {
			t.Fatalf("got %q, %v", got, err)
		}
	})
	for _, path := range []string{v.path(), v.keyPath()} {
		data, _ := os.ReadFile(path)
		if info, _ := os.Stat(path); info.Mode() != 0o600 || bytes.Contains(data, []byte("value of")) {
			t.Errorf("%s is %v, and holds %s", path, info.Mode(), data)
		}
	}
}

func TestNoncesAreFresh(t *testing.T) {
	keys, _ := parseRing([]string{testKey(1)})
	if first, second := keys.seal("a", "x"), keys.seal("a", "x"); first[:16] == second[:16] {
		t.Error("a nonce was used twice")
	}
}

func TestEveryCryptographicFailureIsTheSame(t *testing.T) {
	v := filled(t, t.TempDir(), testKey(1))
	opaque := func(v *Vault, what string) {
		t.Helper()
		if got, err := v.Get("a"); err != ErrDecrypt || got != "" {
			t.Errorf("%s: got %q, %v", what, got, err)
		}
	}
	opaque(reopen(t, v.dir, v.keyDir, testKey(2)), "a wrong key")
	opaque(reopen(t, v.dir, v.keyDir, ""), "no key")

	secrets, _ := v.read()
	bad := []string{secrets["b"], "", secrets["a"][:8], secrets["a"] + "AAAA"}
	raw, _ := base64.StdEncoding.DecodeString(secrets["a"])
	for i := range raw {
		flipped := slices.Clone(raw)
		flipped[i] ^= 0x80
		bad = append(bad, base64.StdEncoding.EncodeToString(flipped))
	}
	for i := range secrets["a"] {
		flipped := []byte(secrets["a"])
		flipped[i] ^= 1
		bad = append(bad, string(flipped))
	}
	for _, sealed := range bad {
		must(t, v.update(func(s map[string]string) error { s["a"] = sealed; return nil }))
		opaque(v, sealed)
	}
	if err := v.Rekey(testKey(2)); err != ErrDecrypt {
		t.Errorf("rekey of a damaged vault: %v", err)
	}
	must(t, v.Set("a", "value of a"))
	intact(t, v)
}

func TestAWrongKeyChangesNothing(t *testing.T) {
	v := filled(t, t.TempDir(), testKey(1))
	for _, master := range []string{testKey(2), ""} {
		wrong := reopen(t, v.dir, v.keyDir, master)
		if set, rekey := wrong.Set("c", "x"), wrong.Rekey(testKey(3)); set != ErrDecrypt || rekey != ErrDecrypt {
			t.Errorf("got %v and %v", set, rekey)
		}
		if names, _ := wrong.Names(); !slices.Equal(names, []string{"a", "b"}) {
			t.Errorf("got %v", names)
		}
	}
	if made, _ := os.ReadDir(v.keyDir); len(made) > 0 {
		t.Errorf("made %v", made)
	}
	intact(t, v)
}

func TestRekeyLeavesOtherProjectsWorking(t *testing.T) {
	keyDir := t.TempDir()
	v, other := filled(t, keyDir, ""), filled(t, keyDir, "")
	old, _, _ := v.readKeyFile()
	must(t, errors.Join(v.Rekey(""), v.Rekey("")))
	must(t, other.Set("c", "x"))
	intact(t, v)
	intact(t, other)
	if _, err := reopen(t, v.dir, keyDir, old[0]).Get("a"); err != ErrDecrypt {
		t.Errorf("the old key gives %v", err)
	}
}

func TestRekeyWithAMasterKey(t *testing.T) {
	v := filled(t, t.TempDir(), testKey(1))
	fails(t, v.Rekey(""), "the new key is not 32 bytes")
	must(t, v.Rekey(testKey(2)+"\n"))
	intact(t, reopen(t, v.dir, v.keyDir, testKey(2)))
	if _, err := v.Get("a"); err != ErrDecrypt {
		t.Errorf("the old key gives %v", err)
	}
}

// Nothing is tidied up after a failure, so each one leaves what a crash there would.
func TestAFailureAtAnyWriteLosesNothing(t *testing.T) {
	for _, do := range []func(*Vault) error{
		func(v *Vault) error { return v.Set("a", "value of a") },
		func(v *Vault) error { return v.Rekey("") },
	} {
		for n := 1; ; n++ {
			keyDir := t.TempDir()
			v, other := filled(t, keyDir, ""), filled(t, keyDir, "")
			disk := v.disk.(*faulty.Disk)
			disk.FailAt(n)
			err := do(v)
			if !disk.Failed() {
				must(t, err)
				break
			}
			if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EIO) {
				t.Fatalf("fault %d: got %v", n, err)
			}
			intact(t, v)
			must(t, do(v))
			intact(t, v)
			intact(t, other)
		}
	}
}

func TestSetSyncsAKeyThatAnotherProcessAdded(t *testing.T) {
	v := filled(t, t.TempDir(), "")
	v.disk.(*faulty.Disk).FailAt(1)
	if err := v.Set("new", "value"); err == nil || !strings.HasPrefix(err.Error(), "vault.key") {
		t.Fatalf("got %v, want the first step to be a sync of the key's folder", err)
	}
	if _, err := v.Get("new"); !errors.Is(err, ErrNotFound) {
		t.Fatal(err)
	}
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	keyDir, dirs := t.TempDir(), []string{t.TempDir(), t.TempDir()}
	var wg sync.WaitGroup
	for i := range 16 {
		v := reopen(t, dirs[i%2], keyDir, "")
		wg.Go(func() {
			err := errors.Join(v.Set(fmt.Sprint(i), "x"), v.Rekey(""))
			if _, getErr := v.Get(fmt.Sprint(i)); err != nil || getErr != nil {
				t.Error(err, getErr)
			}
		})
	}
	wg.Wait()
	for i := range 16 {
		_, err := reopen(t, dirs[i%2], keyDir, "").Get(fmt.Sprint(i))
		must(t, err)
	}
}

func TestBadInput(t *testing.T) {
	v := filled(t, t.TempDir(), "")
	_, err := Open(v.dir, v.keyDir, "c2hvcnQ=")
	fails(t, err, "GRIT_MASTER_KEY is not 32 bytes")
	for _, name := range []string{"", "a b", "a\n", "-a", "a=b", "\xff", strings.Repeat("a", 129)} {
		fails(t, v.Set(name, "x"), "not a name")
	}
	fails(t, v.Set("a", ""), "empty")
	fails(t, v.Set("a", "x\x00"), "not UTF-8")
	fails(t, v.Set("a", "\xff"), "not UTF-8")
	fails(t, v.Set("a", strings.Repeat("x", MaxValue+1)), "over 64 KiB")
	intact(t, v)
	must(t, v.Remove("a"))
	if _, err := v.Get("a"); !errors.Is(err, ErrNotFound) || !errors.Is(v.Remove("a"), ErrNotFound) {
		t.Errorf("got %v", err)
	}

	must(t, os.WriteFile(v.keyPath(), []byte("grit-vault-key-v2\n"), 0o600))
	fails(t, v.Rekey(""), "newer version")
	for content, want := range map[string]string{
		`{"version":2,"secrets":[]}`: "newer version",
		``:                           "damaged",
		`{"version":1}`:              "damaged",
		`{"version":1,"secrets":{"a":"","a":""}}`: "damaged",
	} {
		must(t, os.WriteFile(v.path(), []byte(content), 0o600))
		fails(t, v.Set("c", "x"), want)
		if now, _ := os.ReadFile(v.path()); string(now) != content {
			t.Errorf("%q was overwritten", content)
		}
	}
}

func TestGoldenVault(t *testing.T) {
	golden, err := os.ReadFile(filepath.Join("testdata", "v1", "vault.json"))
	must(t, err)
	keyFile := "grit-vault-key-v1\n" + testKey(2) + "\n" + testKey(1) + "\n"
	for _, saved := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(s), "\n", "\r\n") },
	} {
		v := reopen(t, t.TempDir(), t.TempDir(), "")
		must(t, os.WriteFile(v.path(), []byte(saved(string(golden))), 0o600))
		must(t, os.WriteFile(v.keyPath(), []byte(saved(keyFile)), 0o600))
		intact(t, v)
		must(t, v.update(func(map[string]string) error { return nil }))
		if now, _ := os.ReadFile(v.path()); !bytes.Equal(now, golden) {
			t.Errorf("the vault is now written as\n%s", now)
		}
	}
}
