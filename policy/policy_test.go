package policy

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/smallfile"
	"golang.org/x/text/encoding/unicode"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const policyFile = ".grit/policy.toml"

// newProject makes a project and a home beside it, from names and contents.
func newProject(t testing.TB, files ...string) Options {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	o := Options{Root: dir + "/W", Home: dir + "/home"}
	for pair := range slices.Chunk(files, 2) {
		write(t, filepath.Join(o.Root, pair[0]), pair[1])
	}
	return o
}

func write(t testing.TB, path, text string) {
	t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func mustLoad(t testing.TB, o Options) *Policy {
	t.Helper()
	p, err := Load(o)
	if err != nil {
		t.Fatalf("%v\nhint: %s", err, hint.Of(err))
	}
	return p
}

func load(t testing.TB, text string, files ...string) *Policy {
	t.Helper()
	return mustLoad(t, newProject(t, append(files, policyFile, text)...))
}

func readText(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// resolved prints all that is exported of the golden policy, but its hash.
func resolved(t *testing.T, text string) string {
	p := load(t, text, "rules.cedar", "// none\n", "check", "#!/bin/sh\n")
	p.Hash = ""
	agent, _ := p.Agent("reviewer")
	all := []any{p, agent}
	for _, name := range p.Servers() {
		all = append(all, p.Server(Launch{Name: name}))
	}
	out, err := json.MarshalIndent(all, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(out), filepath.Dir(p.options.Root), "") + "\n"
}

func TestGolden(t *testing.T) {
	text := readText(t, "testdata/v1.toml")
	if *update {
		write(t, "testdata/v1.json", resolved(t, text))
	}
	want := readText(t, "testdata/v1.json")
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for form, saved := range map[string]string{
		"plain": text, "CRLF": crlf, "BOM": "\ufeff" + crlf, "UTF-16": utf16, "no final newline": strings.TrimSpace(text),
	} {
		if got := resolved(t, saved); got != want {
			t.Errorf("%s: got\n%s", form, got)
		}
	}
}

func TestManual(t *testing.T) {
	manual := readText(t, "../man/grit-policy.5.md")
	examples := regexp.MustCompile("(?s)```(toml|cedar)\n(.*?)```").FindAllStringSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	for _, e := range examples {
		if e[1] == "cedar" {
			load(t, `cedar = "c"`, "c", e[2])
		} else {
			load(t, e[2])
		}
	}
	for _, m := range regexp.MustCompile(`(?m)^(\w+) = `).FindAllStringSubmatch(readText(t, "testdata/v1.toml"), -1) {
		if !strings.Contains(manual, "**"+m[1]+"**") {
			t.Errorf("the manual does not describe %s", m[1])
		}
	}
}

func TestErrors(t *testing.T) {
	const tool = "[servers.s.tools.t]\n"
	for _, c := range []struct{ text, problem, advice string }{
		{"", " is empty", "version = 1"},
		{"future = true\nversion = 2", ":2: the policy has version 2", "upgrade grit"},
		{`version = "1"`, `:1: "version" must be a whole number`, "version = 1"},
		{"\n\nalow = []", `:3: unknown key "alow"`, `did you mean "allow"?`},
		{"zzz = 1", `unknown key "zzz"`, "use one of: agents, allow"},
		{"[server.s]", `:1: unknown key "server"`, `"servers"`},
		{"[scan]\nread_only = []", `:2: unknown key "read_only"`, "above the first [heading]"},
		{"[servers.s.tools.a.b]", `unknown key "b"`, "if a.b is one name, put it in quotes"},
		{tool + "mutates = true\nMUTATES = false", `:3: unknown key "MUTATES"`, `"mutates"`},
		{tool + "mutates = true\nmutates = false", ":3: ", "each key once"},
		{tool + `mutates = "false"`, `:2: "mutates" must be true or false`, ""},
		{tool + `action = "Deny"`, `:2: unknown value "Deny" for action`, `"deny"`},
		{tool + `snapshot = false`, `unknown value "false"`, "tree, paths, none"},
		{tool + `scan = { pi = "off" }`, `unknown key "pi"`, `"pii"`},
		{tool + `paths = "path"`, `"paths" must be a list`, `paths = ["path"]`},
		{tool + `paths = ["a[0]"]`, "does not name an argument", "files[].name"},
		{tool + `match = { a = '(' }`, ":2: error parsing regexp", "RE2"},
		{tool + `match = { a.b = 'x' }`, "must be a regular expression", "in quotes"},
		{tool + `class = "database"`, "is not a class", "database:write"},
		{tool + `timeout = 5`, "is not a length of time", "30s"},
		{tool + `timeout = "-1d"`, "is not a length of time", ""},
		{tool + `timeout = "999999d"`, "is not a length of time", ""},
		{tool + `max_result = "8 megs"`, "is not a size", "8MiB"},
		{tool + `max_result = "99999999999TiB"`, "is not a size", ""},
		{tool + `rate = "0/1m"`, "is not a rate", "60/1m"},
		{"[servers.s.defaults]\nmutate = false", `:2: unknown key "mutate"`, `"mutates"`},
		{"[servers.s]\ntools = [\"t\"]", `"tools" must be a table`, "[servers.NAME.tools.TOOL]"},
		{"[[servers]]", `"servers" must be a table`, ""},
		{"[servers.s.tools.\"a[\"]", "not a valid glob", ""},
		{"[servers.s]\nprofile = \"filesytem\"", "unknown value", `"filesystem"`},
		{"[servers.s]\nsecret_env.GRIT_TOKEN = \"t\"", "cannot be a server's variable", ""},
		{"deny = [\n\"a\",\n7]", `:3: "deny" must be text`, ""},
		{`deny = [""]`, "empty", ""},
		{`deny = ["!keep"]`, "has no exceptions", ""},
		{`deny = ["$HOME/.aws"]`, "is not expanded", "~/"},
		{`allow = ["src/**"]`, "takes plain paths", "name the folder"},
		{"deny = [\u201ca\u201d]", ":1: ", "straight quotes"},
		{"deny =\u00a0[]", "U+00A0", "UTF-8"},
		{"[hooks]\nwhen = \"before\"", "must be a list of tables", "[[hooks]]"},
		{"\n[[hooks]]\ncommand = [\"x\"]", ":2: a hook needs when and command", ""},
		{"[[hooks]]\ncommand = \"a | b\"", "not run by a shell", ""},
		{`cedar = "absent"`, ":1: cannot read the Cedar file", ""},
		{`cedar = "broken"`, ":1: broken: ", "mend"},
		{"a = " + strings.Repeat("[", 500_000), "", ""},
		{strings.Repeat("#", smallfile.Max+1), "larger than 1 MiB", ""},
	} {
		_, err := Load(newProject(t, policyFile, c.text, "broken", "forbid ("))
		if err == nil || !strings.Contains(err.Error(), policyFile) || !strings.Contains(err.Error(), c.problem) ||
			hint.Of(err) == "" || !strings.Contains(hint.Of(err), c.advice) {
			t.Errorf("%.60q: got %.200v, hint %q", c.text, err, hint.Of(err))
		}
	}
}

func TestWhichFile(t *testing.T) {
	o := newProject(t, "other.toml", `deny = ["x"]`, ".grit/.gitignore", "")
	if p := mustLoad(t, o); p.Hash != sum(nil) || p.Scan.Secrets != Redact || p.Snapshot.MaxFiles != 250_000 {
		t.Errorf("with no file: %+v", p)
	}
	o.File = o.Root + "/other.toml"
	if p := mustLoad(t, o); p.Deny[0].Rule != "other.toml:1" || !slices.Equal(p.Files, []string{o.File}) {
		t.Errorf("with a named file: %+v", p)
	}
	syscall.Mkfifo(o.Root+"/pipe", 0o600)
	os.Symlink("absent", filepath.Join(o.Root, policyFile))
	for _, o.File = range []string{o.Root + "/absent", o.Root + "/pipe", o.Root, ""} {
		if _, err := Load(o); err == nil {
			t.Errorf("%q loads", o.File)
		}
	}
}

func TestHookFilesAreGritsOwn(t *testing.T) {
	for command, want := range map[string]string{
		`["./absent", "--rules=a", "missing", "."]`:     "W/absent W/a",
		`["python3", "with space", "/etc/passwd"]`:      "W/with space",
		`["python3", "hooks/absent.py", "s/a/b/"]`:      "W/hooks/absent.py",
		`["sh", "-c", "cat 'with space' $PWD/a >>log"]`: "W/with space W/a W/log",
		`["sh", "-c", "sh $HOME/absent.sh"]`:            "home/absent.sh",
	} {
		p := load(t, "[[hooks]]\nwhen = 'before'\ncommand = "+command, "a", "", "with space", "", "log", "")
		if got := strings.ReplaceAll(strings.Join(p.Files[1:], " "), filepath.Dir(p.options.Root)+"/", ""); got != want {
			t.Errorf("%s names %q, want %q", command, got, want)
		}
	}
}

func TestEdited(t *testing.T) {
	o := newProject(t, "c", "// one")
	path := filepath.Join(o.Root, policyFile)
	p := mustLoad(t, o)
	step := func(what string, want bool, change func()) {
		t.Helper()
		if p.Edited() {
			t.Fatalf("edited before %s", what)
		}
		change()
		next := mustLoad(t, o)
		if p.Edited() != want || (next.Hash != p.Hash) != want {
			t.Errorf("after %s: Edited is %v, and the hash goes from %s to %s", what, p.Edited(), p.Hash, next.Hash)
		}
		p = next
	}
	step("creating it", true, func() { write(t, path, `cedar = "c" # a`) })
	step("saving it as it was", false, func() { write(t, path, `cedar = "c" # a`) })
	step("an edit of the same size and time", true, func() {
		info, _ := os.Stat(path)
		write(t, path, `cedar = "c" # b`)
		os.Chtimes(path, time.Time{}, info.ModTime())
	})
	step("an edit to the Cedar file", true, func() { write(t, o.Root+"/c", "// two") })
	step("removing it", true, func() { os.Remove(path) })
}

func FuzzLoad(f *testing.F) {
	f.Add(readText(f, "testdata/v1.toml"))
	f.Add("[[a]]\n[a.b]\n[[a.c]]\nd = [{e.f = []}]")
	o := newProject(f, "rules.cedar", "// none")
	f.Fuzz(func(t *testing.T, text string) {
		write(t, filepath.Join(o.Root, policyFile), text)
		p, err := Load(o)
		if err != nil {
			if hint.Of(err) == "" {
				t.Errorf("no hint for %v", err)
			}
			return
		}
		for _, name := range p.Servers() {
			if entry, d := p.Server(Launch{Name: name}).Tool("t"); (entry == nil) == (d == nil) {
				t.Errorf("got %+v and %+v", entry, d)
			}
		}
	})
}
