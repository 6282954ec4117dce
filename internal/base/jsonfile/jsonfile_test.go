package jsonfile

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/grit-mcp/grit/internal/base/hint"
)

type counter struct {
	N int `json:"n"`
}

func increment(c *counter) bool { c.N++; return true }

func newFile(t *testing.T) File[counter] {
	return File[counter]{Path: filepath.Join(t.TempDir(), "sub", "c.json"), Loss: "starts again"}
}

func save(t *testing.T, path, content string) {
	t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRacingUpdatesLoseNothing(t *testing.T) {
	f := newFile(t)
	f.NoSync = true
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 25 {
				if err := f.Update(increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if data, _ := os.ReadFile(f.Path); string(data) != `{"version":1,"n":200}`+"\n" {
		t.Errorf("file holds %q", data)
	}
	for path, want := range map[string]os.FileMode{f.Path: 0o600, f.lockPath(): 0o600, filepath.Dir(f.Path): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
}

func TestOneRacerTakes(t *testing.T) {
	f := newFile(t)
	save(t, f.Path, `{"version":1,"n":1}`)
	var winners atomic.Int32
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			if took, err := f.Take(func(c *counter) bool { return c.N == 1 }); err != nil {
				t.Error(err)
			} else if took {
				winners.Add(1)
			}
		})
	}
	wg.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d racers took the file", winners.Load())
	}
}

func TestNoChangeCreatesNothing(t *testing.T) {
	f := newFile(t)
	if err := f.Update(func(*counter) bool { return false }); err != nil {
		t.Fatal(err)
	}
	f.Dry = true
	if err := f.Update(increment); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Dir(f.Path)); err == nil {
		t.Error("the folder was created")
	}
}

func TestDamageIsNamedAndKept(t *testing.T) {
	for content, want := range map[string]string{
		``:                                   "is damaged",
		`null`:                               "no format version",
		`{"n":1}`:                            "no format version",
		`{"version":1,"n":`:                  "is damaged",
		`{"version":1,"N":1}`:                "is damaged",
		`{"version":1,"n":1,"n":2}`:          "is damaged",
		`{"version":1}{}`:                    "is damaged",
		`{"version":2,"n":"new kind"}`:       "format version 2",
		"{\r\n<<<<<<< HEAD\r\n=======\r\n}":  "merge conflict",
		"\uFEFF<<<<<<< HEAD\n{}\n=======\n{": "merge conflict",
	} {
		f := newFile(t)
		save(t, f.Path, content)
		err := f.Update(increment)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), f.Path) || hint.Of(err) == "" {
			t.Errorf("%q: error %v, hint %q; want %q", content, err, hint.Of(err), want)
		}
		if data, _ := os.ReadFile(f.Path); string(data) != content {
			t.Errorf("%q was replaced by %q", content, data)
		}
	}
}

func TestOddFilesAreRefusedUnread(t *testing.T) {
	for name, create := range map[string]func(string) error{
		"pipe":   func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"folder": func(path string) error { return os.Mkdir(path, 0o700) },
		"huge":   func(path string) error { save(t, path, ""); return os.Truncate(path, 10<<30) },
	} {
		f := File[counter]{Path: filepath.Join(t.TempDir(), name)}
		if err := create(f.Path); err != nil {
			t.Fatal(err)
		}
		if _, err := f.Read(); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFailedWriteLeavesTheOldAndRecovers(t *testing.T) {
	f := newFile(t)
	save(t, f.Path, `{"version":1,"n":1}`)
	obstacle := filepath.Join(f.lockPath()+".new", "x")
	save(t, obstacle, "")
	if err := f.Update(increment); err == nil || hint.Of(err) == "" {
		t.Fatalf("a write that cannot be staged gave %v", err)
	}
	os.RemoveAll(filepath.Dir(obstacle))
	save(t, f.lockPath()+".new", `{"version":1,"n":99, left by a killed writer`)
	if err := f.Update(increment); err != nil {
		t.Fatal(err)
	}
	if c, err := f.Read(); err != nil || c.N != 2 {
		t.Errorf("read %v, %v", c, err)
	}
}

func TestStuckLockEndsInAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFile(t)
		lock, err := f.lock(context.Background())
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
		if err := f.Update(increment); !strings.Contains(hint.Of(err), "suspended") {
			t.Errorf("got %v", err)
		}
	})
}

func TestCacheSeesEveryChange(t *testing.T) {
	f := newFile(t)
	var cache Cache[counter]
	want := func(n int) {
		t.Helper()
		if c, err := cache.Read(f); err != nil || c.N != n {
			t.Fatalf("read %v, %v; want %d", c, err, n)
		}
	}
	want(0)
	save(t, f.Path, `{"version":1,"n":1}`)
	want(1)
	save(t, f.Path, `{"version":1,"n":2}`)
	want(2)
	save(t, f.Path, ``)
	if _, err := cache.Read(f); err == nil {
		t.Error("an emptied file was read from the cache")
	}
	os.Remove(f.Path)
	want(0)
}

func TestCanonical(t *testing.T) {
	for in, want := range map[string]string{
		`{ "b": [1, {"d":1,"c":2}], "\u0061": "\/" }`: `{"a":"/","b":[1,{"c":2,"d":1}]}`,
		`[9007199254740993, 1.0, 1e2, -0]`:            `[9007199254740993,1.0,1e2,-0]`,
		`{"b": "\ud800", "a": 1}`:                     `{"b":"\ud800","a":1}`,
		`{"a": 2, "a": 1}`:                            `{"a":2,"a":1}`,
	} {
		value := []byte(in)
		if got, err := Canonical(value); err != nil || string(got) != want || string(value) != in {
			t.Errorf("%s gave %s, %v, and became %s", in, got, err, value)
		}
	}
	if _, err := Canonical([]byte(`{"a":`)); err == nil {
		t.Error("a broken value has a canonical form")
	}
}

func TestIndented(t *testing.T) {
	if got := Indented([]byte(`{"a":["\ud800",1.0]}`)); got != "{\n  \"a\": [\n    \"\\ud800\",\n    1.0\n  ]\n}" {
		t.Errorf("got %s", got)
	}
	deep := strings.Repeat("[", 900) + strings.Repeat("]", 900)
	if got := Indented([]byte(deep)); got != deep {
		t.Errorf("a deep value grew to %d bytes", len(got))
	}
}
