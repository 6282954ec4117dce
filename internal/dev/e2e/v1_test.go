package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// Every release must pass these tests on the files as they are: see made-by.sh there.
const firstRelease = "../../../testdata/v1"

func copyOfFirstRelease(t *testing.T) *testkit.Project { return copyOfKept(t, firstRelease) }

// copyOfKept puts back the modes that git does not keep.
func copyOfKept(t *testing.T, kept string) *testkit.Project {
	t.Parallel()
	p := testkit.NewProject(t, "")
	for from, to := range map[string]string{"project": p.Dir, "keys": filepath.Join(p.Home, ".config", "grit")} {
		p.Must(os.CopyFS(to, os.DirFS(filepath.Join(kept, from))))
		p.Must(filepath.WalkDir(to, func(path string, d fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			mode := fs.FileMode(0o644)
			if d.IsDir() {
				mode = 0o755
			}
			if path != p.Dir && (filepath.Dir(path) != p.Dir || d.IsDir()) {
				mode &= 0o700
			}
			return os.Chmod(path, mode)
		}))
	}
	return p
}

func firstReleaseFile(p *testkit.Project, glob string) string {
	found, _ := filepath.Glob(filepath.Join(firstRelease, glob))
	if len(found) != 1 {
		p.T.Fatalf("%s matches %q", glob, found)
	}
	path, err := filepath.Abs(found[0])
	p.Must(err)
	return path
}

func wantOutput(p *testkit.Project, want string, args ...string) {
	p.T.Helper()
	if got := p.Grit(args...); !strings.Contains(got, want) {
		p.T.Fatalf("grit %s does not say %q:\n%s", strings.Join(args, " "), want, got)
	}
}

func TestFirstReleaseVerifies(t *testing.T) {
	p := copyOfFirstRelease(t)
	key := firstReleaseFile(p, "audit.pub")
	verify := []string{"audit", "verify", "--key", key, "--head", firstReleaseFile(p, "keys/heads/*/*")}
	wantOutput(p, "ok: 24 records", verify...)
	wantOutput(p, "torn: a crash left 1 line unfinished", verify...)
	wantOutput(p, "ok: 5 snapshots", "snapshots", "verify")
	wantOutput(p, p.Read(key), "audit", "key")

	var want []testkit.Entry
	for line := range strings.Lines(p.Read(firstReleaseFile(p, "log.jsonl"))) {
		want = append(want, testkit.Entry{})
		p.Must(json.Unmarshal([]byte(line), &want[len(want)-1]))
	}
	if got := p.Log(); !reflect.DeepEqual(got, want) {
		t.Fatalf("the log is\n%+v, want\n%+v", got, want)
	}

	// The chain and the store go on, under the same pins and label.
	s := p.Guard("--agent", "reader")
	s.Request("tools/list", "{}")
	if r := s.Call("write", `{"path":"x"}`).Refusal(); r.Step != "flow" {
		t.Fatalf("an untrusted agent's write got %+v", r)
	}
	s.Close()
	p.Write(p.ToolsFile(), `{"tools":[{"name":"write","description":"changed","inputSchema":{"type":"object"}}]}`)
	s = p.Guard()
	s.MustCall("sh", `{"script":"echo x >x"}`)
	s.Request("tools/list", "{}")
	if r := s.Call("write", `{"path":"x"}`).Refusal(); r.Step != "pin" {
		t.Fatalf("a changed tool got %+v", r)
	}
	s.Close()
	p.Grit(verify...)
	wantOutput(p, "ok: 6 snapshots", "snapshots", "verify")
}

func TestFirstReleaseDecrypts(t *testing.T) {
	p := copyOfFirstRelease(t)
	for range 2 {
		for name, want := range map[string]string{"api": "sealed before the rekey", "other": "sealed after the rekey"} {
			if got := p.Secret(name); got != want {
				t.Fatalf("%s is %q, want %q", name, got, want)
			}
		}
		p.Grit("vault", "rekey")
	}
}

func TestFirstReleaseRollsBack(t *testing.T) {
	const removal, forced, interrupted = "2", "7", "24"
	p := copyOfFirstRelease(t)
	wantOutput(p, "removed cut.txt (uncertain: something else may have changed it)\n", "rollback", interrupted)
	p.Grit("snapshots", "prune")
	p.Grit("rollback", forced)
	p.WantFile("notes.txt", "by a person\n")
	last := p.Picture(".")

	want := testkit.NewProject(t, "")
	var numbers strings.Builder
	for i := 1; i <= 400; i++ {
		if fmt.Fprintln(&numbers, i); i <= 20 {
			want.Write(fmt.Sprint("many/", i), fmt.Sprintln(i))
		}
	}
	want.Write("notes.txt", "one\r\ntwo\r\n")
	want.Write("docs/numbers.txt", numbers.String())
	want.Write("docs/long.txt", strings.Repeat("a file of two chunks\n", 60000))
	want.Write("docs/run.sh", "#!/bin/sh\n")
	want.Write("docs/own.txt", "private\n")
	want.Must(os.Symlink("../notes.txt", want.Path("docs/link")))
	want.Must(os.Mkdir(want.Path("docs/empty"), 0o755))
	for name, description := range want.Picture(".") { // whatever the umask is
		mode := map[string]fs.FileMode{"docs/run.sh": 0o755, "docs/own.txt": 0o600}[name]
		if mode = cmp.Or(mode, map[byte]fs.FileMode{'-': 0o644, 'd': 0o755}[description[0]]); mode != 0 {
			want.Must(os.Chmod(want.Path(name), mode))
		}
	}
	p.Grit("rollback", "--and-later", "--force", removal)
	p.WantPicture(".", want.Picture("."))

	log := p.Log()
	p.Grit("rollback", log[len(log)-1].ID)
	p.WantPicture(".", last)
	p.Grit("audit", "verify")
	p.Grit("snapshots", "verify")
}
