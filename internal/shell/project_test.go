package shell

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/contain"
)

// A fixture is a home folder with a project in it. The commands in these tests
// are only ever judged.
type fixture struct {
	at    Place
	rules Rules
}

func newFixture(t testing.TB) fixture {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	project := filepath.Join(home, "shop")
	f := fixture{at: Place{Dir: project, Project: project, Home: home, Temp: "/tmp"}}
	f.create(t, "../.bashrc ../.ssh/id_ed25519 ../Documents/notes.txt ../.cache/thumbs/a.png ../.config/grit/key "+
		".env .env.example .mcp.json .claude/settings.json .github/workflows/ci.yml .git/config .git/index.lock .git/info/exclude .grit/policy.toml "+
		"README.md notes.txt src/index.ts config/.env api/.env/bin/activate private/plan.txt docs/frozen/spec.md docs/guide.md")
	f.link(t, "../Documents", "papers")
	f.link(t, ".env", "settings")
	f.link(t, "/bin/sh", "tool")
	f.rules = Rules{Folders: NewFolders(f.at), Builtin: true, Paths: contain.New(contain.Config{
		Project: project, Home: home, Own: []string{"~/.config/grit"},
		Allow:    []contain.Roots{{Paths: []string{"."}, Rule: "allow"}},
		Deny:     []contain.Pattern{{Glob: "private", Rule: "deny"}},
		ReadOnly: []contain.Pattern{{Glob: "docs/frozen", Rule: "read_only"}},
	})}
	return f
}

func (f fixture) create(t testing.TB, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		path := filepath.Join(f.at.Project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("x\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (f fixture) link(t testing.TB, target, name string) {
	t.Helper()
	if err := os.Symlink(target, filepath.Join(f.at.Project, name)); err != nil {
		t.Fatal(err)
	}
}

// git sets up a repository in a folder of the project.
func (f fixture) git(t *testing.T, folder, args string) {
	t.Helper()
	cmd := exec.Command("git", strings.Fields("-c user.name=t -c user.email=t@example.com "+args)...)
	cmd.Dir = filepath.Join(f.at.Project, folder)
	cmd.Env = []string{"HOME=" + f.at.Home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, out)
	}
}

// recorded returns a command's facts as they come back from a record.
func (f fixture) recorded(t testing.TB, command string) Facts {
	t.Helper()
	facts := Read(command, f.at)
	data, err := json.Marshal(facts)
	if err != nil {
		t.Fatal(err)
	}
	var back Facts
	if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(facts, back) {
		t.Fatalf("%.200q: the facts do not survive JSON (%v):\n%+v\n%+v", command, err, facts, back)
	}
	return back
}

// expect judges each line of a list, in which "⏎" stands for a line break.
func (f fixture) expect(t *testing.T, want Action, list string) {
	t.Helper()
	for _, command := range commandsIn(list) {
		facts := f.recorded(t, command)
		if v := f.rules.Judge(facts); v.Action != want {
			t.Errorf("%s\n\tgot %v, want %v: %+v\n\t%+v", command, v.Action, want, v.Causes, facts)
		}
	}
}

func commandsIn(list string) []string {
	var commands []string
	for line := range strings.Lines(strings.TrimSpace(list)) {
		commands = append(commands, strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n"))
	}
	return commands
}

func readList(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	var list strings.Builder
	for line := range strings.Lines(string(data)) {
		if line != "\n" && !strings.HasPrefix(line, "## ") {
			list.WriteString(line)
		}
	}
	return list.String()
}
