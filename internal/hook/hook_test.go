package hook

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRunner(t *testing.T) *Runner {
	return Open(must(filepath.EvalSymlinks(t.TempDir())), filepath.Join(t.TempDir(), "keys"))
}

func before(command ...string) Hook {
	return Hook{"before", []string{"*"}, command, time.Minute, "", false}
}

func save(t *testing.T, r *Runner, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(r.root, name), []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func trust(t *testing.T, r *Runner, h Hook) Hook {
	t.Helper()
	if err := r.Trust(must(r.Review(h))); err != nil {
		t.Fatal(err)
	}
	return h
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || hint.Of(err) == "" {
		t.Errorf("got %v, want %q with a hint", err, want)
	}
}

const proceed = `echo '{"action":"continue"}'`

func TestHookSeesTheCallAndNoGritVariable(t *testing.T) {
	t.Setenv("GRIT_TOKEN", "x")
	t.Setenv("OTHER", "kept")
	r := newRunner(t)
	save(t, r, "check.sh", "#!/bin/sh\ncat >in; echo \"$GRIT_TOKEN$OTHER\" >env; "+proceed)
	h := before("./check.sh")
	h.When = "after"
	out := must(r.Run(t.Context(), trust(t, r, h), Input{"a", "s", "t", nil, []byte(`{"n": 9007199254740993, "s":"\ud800"}`)}))
	in, env := must(os.ReadFile(r.root+"/in")), must(os.ReadFile(r.root+"/env"))
	const want = `{"agent":"a","server":"s","tool":"t","arguments":{},"result":{"n":9007199254740993,"s":"\ud800"}}` + "\n"
	if out.Action != Continue || string(in) != want || string(env) != "kept\n" {
		t.Errorf("got %v, input %s, environment %s", out, in, env)
	}
}

func TestHookNeedNotReadItsInput(t *testing.T) {
	r := newRunner(t)
	in := Input{Arguments: []byte(`{"a":"` + strings.Repeat("x", 1<<20) + `"}`)}
	if _, err := r.Run(t.Context(), trust(t, r, before("sh", "-c", proceed)), in); err != nil {
		t.Error(err)
	}
}

func TestFailureBlocks(t *testing.T) {
	r := newRunner(t)
	for want, h := range map[string]Hook{
		`exit status 3: "no\x1b"`: before("sh", "-c", proceed+`; printf 'no\033' >&2; exit 3`),
		"not found":               before("no-such-hook-program"),
		"printed nothing":         before("true"),
		"over 16 MiB":             before("yes"),
		"bad output":              before("echo", "ok"),
	} {
		_, err := r.Run(t.Context(), trust(t, r, h), Input{})
		wantError(t, err, want)
	}
}

// The hook's child holds a pipe open, so the pipe ends only once that child is dead.
func TestNothingOutlivesAHook(t *testing.T) {
	const leaveChild = "exec 3>pipe; sleep 600 & echo >&3; "
	// run returns what came through the pipe, less what meanwhile has read.
	run := func(ctx context.Context, h Hook, meanwhile func(pipe *os.File)) ([]byte, error) {
		r := newRunner(t)
		path := filepath.Join(r.root, "pipe")
		syscall.Mkfifo(path, 0o600)
		writer := must(os.OpenFile(path, os.O_RDWR, 0)) // so that no open waits for the hook
		pipe := must(os.Open(path))
		defer pipe.Close()
		trust(t, r, h)
		done := make(chan error, 1)
		go func() { _, err := r.Run(ctx, h, Input{}); done <- err }()
		meanwhile(pipe)
		err := <-done
		writer.Close()
		return must(io.ReadAll(pipe)), err
	}

	if said, err := run(t.Context(), before("sh", "-c", leaveChild+proceed), func(*os.File) {}); err != nil || len(said) == 0 {
		t.Errorf("the hook said %q, %v", said, err)
	}

	waits := before("sh", "-c", leaveChild+"wait")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := run(ctx, waits, func(pipe *os.File) {
		must(pipe.Read(make([]byte, 1)))
		cancel()
	})
	wantError(t, err, "context canceled")

	// On a busy machine the time may be up before the hook has a child.
	var said []byte
	for waits.Timeout = 250 * time.Millisecond; len(said) == 0 && !t.Failed(); waits.Timeout *= 2 {
		said, err = run(t.Context(), waits, func(*os.File) {})
		wantError(t, err, "timed out")
	}
}

func TestOutput(t *testing.T) {
	for _, c := range []struct {
		after         bool
		printed, want string
	}{
		{false, "\uFEFF{\"action\":\"continue\",\r\n\"arguments\":{\r\n\"n\": 9007199254740993}}\r\n", `continue||{"n":9007199254740993}|`},
		{false, `{"action":"continue","arguments":null,"result":null,"reason":null}`, `continue|||`},
		{false, `{"action":"hold","reason":"ask"}`, `hold|ask||`},
		{false, `{"action":"simulate","result":{"content":[]}}`, `simulate|||{"content":[]}`},
		{true, `{"action":"continue","result":{"s":"\ud800"}}`, `continue|||{"s":"\ud800"}`},
		{true, `{"action":"block","reason":"no","result":3}`, `block|no||`},
		{false, `{}`, ""},
		{false, `null`, ""},
		{false, `{"action":"Continue"}`, ""},
		{false, `{"Action":"continue"}`, ""},
		{false, `{"action":"block","action":"continue"}`, ""},
		{false, `{"action":"continue"}{"action":"block"}`, ""},
		{false, `{"action":"continue","argumnets":{}}`, ""},
		{false, `{"action":"continue","arguments":[]}`, ""},
		{false, `{"action":"continue","arguments":{"a":1,"a":2}}`, ""},
		{false, `{"action":"continue","result":{}}`, ""},
		{true, `{"action":"continue","arguments":{}}`, ""},
		{true, `{"action":"continue","result":"text"}`, ""},
		{true, `{"action":"hold"}`, ""},
		{true, `{"action":"simulate"}`, ""},
	} {
		out, err := parse([]byte(c.printed), c.after)
		got := ""
		if err == nil {
			got = strings.Join([]string{string(out.Action), out.Reason, string(out.Arguments), string(out.Result)}, "|")
		}
		if got != c.want {
			t.Errorf("%s gave %q, %v; want %q", c.printed, got, err, c.want)
		}
	}
}

func TestUntrustedHookNeverRuns(t *testing.T) {
	r := newRunner(t)
	_, err := r.Run(t.Context(), before("touch", "ran"), Input{})
	wantError(t, err, "not trusted")
	for _, path := range []string{r.root + "/ran", filepath.Dir(r.trusted.Path)} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}
}

func TestTrustCoversTheEntryItsFilesAndOneProject(t *testing.T) {
	r := newRunner(t)
	save(t, r, "check.sh", "true\n")
	h := trust(t, r, before("sh", "check.sh"))
	golden := strings.ReplaceAll(string(must(os.ReadFile("testdata/hooks.json"))), "$ROOT", r.root)
	if got := string(must(os.ReadFile(r.trusted.Path))); got != golden || r.Check(h) != nil {
		t.Errorf("stored %s; check gave %v", got, r.Check(h))
	}
	wantError(t, r.Check(before("sh", "check.sh", "-x")), "not trusted")
	wantError(t, r.Check(Hook{"after", h.Tools, h.Command, h.Timeout, "", false}), "not trusted")

	clone := Open(t.TempDir(), filepath.Dir(r.trusted.Path))
	save(t, clone, "check.sh", "true\n")
	wantError(t, clone.Check(h), "not trusted")

	shown := must(r.Review(h))
	save(t, r, "check.sh", "date\n")
	r.Trust(shown)
	wantError(t, r.Check(h), "check.sh changed")
	os.Remove(r.root + "/check.sh")
	wantError(t, r.Check(h), "check.sh changed")
	trust(t, r, h)
	save(t, r, "check.sh", "true\n")
	wantError(t, r.Check(h), "check.sh changed")
}

func TestRememberedHashSeesAnEditThatKeepsSizeAndMtime(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	save(t, r, "f", "old")
	path := r.root + "/f"
	// A hash is remembered once its file is a few seconds old.
	time.Sleep(3100 * time.Millisecond)
	old, info := must(r.hash(path)), must(os.Stat(path))
	r.hashes[path].sum = "remembered"
	if must(r.hash(path)) != "remembered" {
		t.Error("a settled file was read again")
	}
	save(t, r, "f", "new")
	os.Chtimes(path, info.ModTime(), info.ModTime())
	if sum := must(r.hash(path)); sum == old || sum == "remembered" {
		t.Error("a new ctime went unnoticed")
	}
}

func TestNamedFiles(t *testing.T) {
	r := newRunner(t)
	t.Setenv("HOME", r.root)
	outside := filepath.Join(t.TempDir(), "outside")
	os.WriteFile(outside, nil, 0o600)
	os.Symlink(outside, r.root+"/out")
	os.Symlink(r.root+"/a", outside+"-in")
	for _, name := range []string{"a", "b", "with space", "log"} {
		save(t, r, name, name)
	}
	for _, c := range [][2][]string{
		{{"./a", "--rules=b", ".", "missing"}, {"./a", "b"}},
		{{"python3", "with space", r.root + "/a"}, {r.root + "/a", "with space"}},
		{{"sh", "-c", `./a <b >>log 2>&1;cat 'with space'`}, {"./a", "b", "with space"}},
		{{"sh", "-c", `"$PWD"/a > "log"; . ${PWD}/b`}, {"./a", "./b"}},
		{{"sh", "-c", `~/a; "$HOME/b"`}, {"~/a", "~/b"}},
		{{"out", outside, outside + "-in"}, {outside + "-in", "out"}},
	} {
		if got := slices.Sorted(maps.Keys(must(r.Review(before(c[0]...))).Files)); !slices.Equal(got, c[1]) {
			t.Errorf("%q names %q, want %q", c[0], got, c[1])
		}
	}
}
