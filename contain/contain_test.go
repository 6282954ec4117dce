package contain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A world is a temporary folder with the project W, the folder OUT beside it,
// and a home. In test tables "@" stands for its path.
type world string

// newWorld makes each entry: "folder/", "file" or "link -> target".
func newWorld(t testing.TB, entries ...string) world {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := world(dir)
	for _, entry := range append([]string{"W/.grit/policy.toml", "OUT/x", "home/"}, entries...) {
		if err := w.make(entry); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func (w world) make(entry string) error {
	name, target, isLink := strings.Cut(entry, " -> ")
	path := string(w) + "/" + name
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || strings.HasSuffix(name, "/") {
		return err
	}
	if isLink {
		return os.Symlink(w.at(target), path)
	}
	return os.WriteFile(path, nil, 0o644)
}

func (w world) at(s string) string { return strings.ReplaceAll(s, "@", string(w)) }

func (w world) config() Config {
	return Config{
		Project: w.at("@/W"),
		Home:    w.at("@/home"),
		Own:     []string{w.at("@/home/.config/grit")},
		Allow:   []Roots{{[]string{"."}, "allow"}},
	}
}

// A row's want is the denying rule, "own" for grit's files, or "" to allow.
type row struct {
	access     Access
	path, want string
}

func deniedBy(d *Denial) string {
	switch {
	case d == nil:
		return ""
	case d.Own && d.Rule == builtIn:
		return "own"
	}
	return d.Rule
}

// check tries each row as a declared argument and as an inferred one.
func (w world) check(t *testing.T, c Config, rows []row) {
	t.Helper()
	rules := New(c)
	for _, r := range rows {
		for _, rewrite := range []bool{true, false} {
			res, d := rules.Check(Request{w.at(r.path), []string{c.Project}, r.access, rewrite})
			if deniedBy(d) != r.want {
				t.Errorf("access %d to %q, rewrite %v: got %+v, want %q", r.access, r.path, rewrite, d, r.want)
			}
			if d != nil && (d.Reason == "" || d.Hint == "") || r.want != resolution && len(res.Paths) == 0 {
				t.Errorf("%q: incomplete answer %+v, %+v", r.path, res, d)
			}
		}
	}
}

func TestRoots(t *testing.T) {
	w := newWorld(t, "W-secret/x", "W/file", "W/sub/deep/", "W/l -> @/OUT/new", "W/d -> ../OUT", "W/in -> sub/deep",
		"W/loop -> pool", "W/pool -> loop", "OUT/back -> ../W/file", "W/~dir/x")
	w.check(t, w.config(), []row{
		{Read, "@/W", ""},
		{Read, "", ""},
		{Read, "@/W-secret/x", "allow"},
		{Read, "../W-secret/x", "allow"},
		{Read, "@/w/file", "allow"},
		{Write, "@/W/l", "allow"},
		{Write, "@/W/d/a/b", "allow"},
		{Write, "@/W/loop", resolution},
		{Write, "@/W/a/b/c", ""},
		{Write, "in/new", ""},
		{Read, "file/below", ""},
		{Read, strings.Repeat("prose ", 60), ""},

		// Inside once ".." is cancelled, but not for the kernel; then the reverse.
		{Read, "d/../x", "allow"},
		{Read, "in/../../x", "allow"},
		{Read, "in/../x", ""},
		{Read, "missing/../d/x", "allow"},
		{Write, "@/OUT/made/../../W/file", "allow"},

		// A delete or a move would take the link itself.
		{Read, "@/OUT/back", ""},
		{Write, "@/OUT/back", "allow"},

		{Read, "~/x", "allow"},
		{Read, "~", "allow"},
		{Read, "@/W/~dir/x", ""},
		{Read, "~dir/x", ""},
		{Read, `sub\..\..\OUT\x`, "allow"},
		{Read, "a\x00b", resolution},
		{Read, "a\xffb", resolution},
		{Read, "a\uFFFDb", resolution},
		{Read, strings.Repeat("a/", maxPath), resolution},
	})
}

func TestRootThroughLink(t *testing.T) {
	w := newWorld(t, "W/x", "W/secrets/x", "via -> W")
	for _, project := range []string{"@/via", "@/W"} {
		c := w.config()
		c.Project, c.Deny = w.at(project), []Pattern{{"secrets", "deny"}}
		w.check(t, c, []row{
			{Read, "@/via/x", ""},
			{Write, "@/via/x", ""},
			{Write, "@/W/x", ""},
			{Read, "@/via/secrets/x", "deny"},
			{Read, "@/W/secrets/x", "deny"},
		})
	}
}

func TestProcLinks(t *testing.T) {
	if _, err := os.Readlink("/proc/self/cwd"); err != nil {
		t.Skip("no /proc")
	}
	w := newWorld(t, "W/x")
	t.Chdir(w.at("@/W"))
	w.check(t, w.config(), []row{{Read, "/proc/self/cwd/x", resolution}})
}

func TestNarrowing(t *testing.T) {
	w := newWorld(t)
	c := w.config()
	c.Allow = append(c.Allow, Roots{[]string{"src", "../OUT"}, "tool"})
	w.check(t, c, []row{{Write, "src/a", ""}, {Write, "srcs/a", "tool"}, {Read, "@/OUT/x", "allow"}, {Write, "file://@/W/src/a", ""}})

	c.Allow = nil
	w.check(t, c, []row{{Read, "a", "no roots"}})
}

func TestRootSwappedForLinkDoesNotWiden(t *testing.T) {
	w := newWorld(t)
	c := w.config()
	c.Allow = []Roots{{[]string{"src"}, "allow"}}
	rules := New(c)
	w.make("W/src -> ../OUT")
	if _, d := rules.Check(Request{Path: w.at("@/W/src/x")}); d == nil {
		t.Error("allowed")
	}
}

func TestURIs(t *testing.T) {
	w := newWorld(t, "W/a b", "W/raw%20 -> ../OUT", "W/q?x -> ../OUT")
	w.check(t, w.config(), []row{
		{Read, "file://@/W/%2e%2e/OUT/x", "allow"},
		{Read, "file://@/W/..%2FOUT/x", "allow"},
		{Read, "FILE://@/OUT/x", "allow"},
		{Read, " file://@/OUT/x", "allow"},
		{Read, "file:@/OUT/x", "allow"},
		{Read, "file://@/W/a%20b", ""},
		{Read, "file://localhost@/W/a%20b#L3", ""},
		{Read, "file://@/W/%2eenv", builtIn},
		{Read, "file://@/W/.env?x", builtIn},
		{Read, "file://@/W/a#/../../OUT/x", "allow"},
		{Read, "file://@/W/raw%20/x", "allow"},
		{Read, "file://@/W/q?x/x", "allow"},
		{Read, "file://elsewhere@/W/a", resolution},
		{Read, "file:a", resolution},
		{Read, "file://@/W/a%00", resolution},
		{Read, "file://@/W/.\t./OUT/x", resolution},
		{Read, "@/W/%2e%2e/OUT/x", ""},
	})

	// The project's own name may need encoding.
	c := w.config()
	c.Project = w.at("@/my project")
	rules := New(c)
	for uri, want := range map[string]string{"file://@/my%20project/a%20b": "", "file://@/my%20project/%2e%2e/OUT/x": "allow", "fi\tle://@/OUT/x": resolution} {
		if _, d := rules.Check(Request{Path: w.at(uri), Bases: []string{c.Project}}); deniedBy(d) != want {
			t.Errorf("%s: got %+v", uri, d)
		}
	}
}

func TestUnicodeTwins(t *testing.T) {
	w := newWorld(t, "W/cafe\u0301 -> ../OUT", "W/\u212a -> ../OUT", "W/nai\u0308ve/x")
	w.check(t, w.config(), []row{
		{Read, "caf\u00e9/x", "allow"},
		{Read, "K/x", "allow"},
		{Write, "na\u00efve/x", ""},
		{Write, "n\u00e9w/x", ""},
	})
}

func TestDeny(t *testing.T) {
	w := newWorld(t, "W/secrets/x", "W/alias -> secrets", "W/data/x", "W/linked -> data", "W/plain", "W/named.pem -> plain",
		"W/certs/deep/a.pem", "W/clean/a", "W/vendor/a")
	c := w.config()
	c.Allow[0].Paths = []string{string(w)}
	for _, glob := range []string{"secrets", "linked", "**/*.pem", "caf\u00e9", "app/[id]", "~/notes", "later/on", "one/*", "[!a-z]x"} {
		c.Deny = append(c.Deny, Pattern{glob, "deny"})
	}
	c.ReadOnly = []Pattern{{"vendor", "read_only"}, {"ci/*.yml", "read_only"}}
	w.check(t, c, []row{
		{Read, "secrets", "deny"},
		{Read, "SECRETS/x", "deny"},
		{Read, "secrets2", ""},
		{Read, "sub/secrets", ""},
		{Read, "alias/x", "deny"},
		{Read, "data/x", "deny"},
		{Read, "named.pem", "deny"},
		{Read, "a/b/C.PEM", "deny"},
		{Read, "a.pem/below", "deny"},
		{Read, "a.pem ", "deny"},
		{Read, "@/OUT/a.pem", "deny"},
		{Read, "CAFE\u0301/x", "deny"},
		{Read, "app/[id]/page", "deny"},
		{Read, "~/notes/x", "deny"},
		{Read, "one/two/three", "deny"},
		{Read, "Ax", "deny"},

		{Read, "vendor/a", ""},
		{Write, "vendor/a", "read_only"},
		{WorkIn, "vendor", "read_only"},

		{Read, "certs", ""},
		{WorkIn, "certs", ""},
		{Write, "certs", "deny"},
		{Write, "clean", ""},
		{Write, "later", "deny"},
		{Write, "ci", "read_only"},
		{Write, "ci/notes.md", ""},
	})
}

func TestProtection(t *testing.T) {
	w := newWorld(t, "W/app/.env", "W/repo/.git/HEAD", "W/nested/a/.env", "W/nested/z/.grit/policy.toml", "W/editor/.vscode/settings.json",
		"W/g -> .grit", "W/hooks/check", "W/scripts -> hooks", "home/.config/grit/key")
	c := w.config()
	c.Own = append(c.Own, w.at("@/W/scripts/check"))
	var rows []row
	add := func(access Access, want, paths string) {
		for path := range strings.FieldsSeq(paths) {
			rows = append(rows, row{access, path, want})
		}
	}
	const readOnly = ".git .git/hooks/x sub/.GIT/config .g\u200cit/config .envrc .husky/pre-commit .vscode/tasks.json .vscode/mcp.json " +
		".claude/settings.json .claude/settings.local.json .mcp.json .claude.json .cursor/mcp.json .codex/config.toml " +
		".gemini/settings.json claude_desktop_config.json a/CACHEDIR.TAG .vscode .claude repo"
	add(Read, builtIn, ".env .ENV a/.env.local .env.production .env~ id_rsa id_ed25519_sk .ssh/config tls.key privkey.pem a.p12")
	add(Write, builtIn, readOnly+" app")
	add(Read, "", readOnly+" app .")
	add(Write, "", ".gitignore .github/x .env.example .env.local.sample .environment .env/bin/python id_rsa.pub id_rsanything "+
		"public.key cert.pem .vscode/settings.json .claude/notes.md tasks.json config.toml editor .gritty hooks/other")
	add(WorkIn, "", ". repo app")
	add(WorkIn, builtIn, ".git")

	// Own files come first, even when another rule denies too.
	const own = ".grit .grit/policy.toml .GRIT/x a/.grit/x g/audit .grit/.env ~/.config/grit/key @/OUT/.grit hooks/check scripts/check"
	add(Read, "own", own)
	add(Write, "own", own+" . .. nested hooks scripts ~/.config")
	w.check(t, c, rows)

	c.Unprotect = []Pattern{{"**", "unprotect"}}
	rows = nil
	add(Write, "", readOnly+" .env app")
	add(Write, "own", own)
	w.check(t, c, rows)

	c.Unprotect, c.Deny = []Pattern{{".env", "unprotect"}, {"a/.env", "unprotect"}}, []Pattern{{"a", "deny"}}
	w.check(t, c, []row{{Read, ".env", ""}, {Read, ".ENV", builtIn}, {Read, "b/.env", builtIn}, {Read, "a/.env", "deny"}})
}

func TestProjectWithAwkwardName(t *testing.T) {
	w := newWorld(t)
	c := w.config()
	c.Project, c.Deny = w.at("@/.git/build/[a]*"), []Pattern{{"*.pem", "deny"}, {"**/build", "deny"}}
	w.check(t, c, []row{{Write, "x", ""}, {Read, "x.pem", "deny"}, {Read, "a/build/x", "deny"}})
}

func TestForward(t *testing.T) {
	w := newWorld(t, "W/sub/x", "W/l -> sub", "W/last -> sub/x")
	c := w.config()
	c.Allow[0].Paths = []string{string(w)}
	rules := New(c)
	for path, want := range map[string]string{
		"notes.txt":     "@/W/notes.txt",
		".":             "@/W",
		"sub/":          "@/W/sub/",
		"l/x":           "@/W/sub/x",
		"last":          "@/W/last",
		"sub/..":        "@/W",
		"@/W/sub/../a":  "@/W/a",
		"~/x":           "@/home/x",
		"~dir/x":        "@/W/~dir/x",
		"-rf":           "@/W/-rf",
		"@/W/l/x":       "",
		"@/W/~dir/x":    "",
		"file://@/W/a":  "",
		"@/W/a..b/c...": "",
	} {
		q := Request{Path: w.at(path), Bases: []string{c.Project}, Rewrite: true}
		if res, d := rules.Check(q); d != nil || res.Forward != w.at(want) {
			t.Errorf("%s: got %+v, %+v, want %s", path, res, d, want)
		}
		q.Rewrite = false
		if res, _ := rules.Check(q); res.Forward != "" {
			t.Errorf("%s is rewritten though it was inferred", path)
		}
	}
}

// What a server might expand or trim is judged unless rewriting rules it out.
func TestReadingsThatRewritingRulesOut(t *testing.T) {
	w := newWorld(t)
	rules := New(w.config())
	for _, path := range []string{"$HOME/x", "${HOME}/x", "~root/x", " @/OUT/x", `"@/OUT/x"`} {
		q := Request{Path: w.at(path), Bases: []string{w.at("@/W")}}
		if _, d := rules.Check(q); d == nil {
			t.Errorf("%s is allowed as it is", path)
		}
		q.Rewrite = true
		if res, d := rules.Check(q); d != nil || !strings.HasPrefix(res.Forward, w.at("@/W/")) {
			t.Errorf("%s: got %+v, %+v", path, res, d)
		}
	}
}

func TestBases(t *testing.T) {
	w := newWorld(t)
	rules := New(w.config())
	if _, d := rules.Check(Request{Path: "x", Bases: []string{w.at("@/W"), w.at("@/OUT")}}); deniedBy(d) != "allow" {
		t.Errorf("second base: got %+v", d)
	}
	if _, d := rules.Check(Request{Path: "x", Rewrite: true}); deniedBy(d) != resolution {
		t.Errorf("no base: got %+v", d)
	}
}

func TestResultAndWording(t *testing.T) {
	w := newWorld(t, "W/docs/out -> @/OUT", "W/target", "W/link -> target", "W/app/.env")
	rules := New(w.config())
	check := func(path string, access Access) (Result, *Denial) {
		return rules.Check(Request{path, []string{w.at("@/W")}, access, true})
	}
	if res, _ := check("link", Write); !slices.Equal(res.Paths, []string{w.at("@/W/target"), w.at("@/W/link")}) {
		t.Errorf("a write names %q", res.Paths)
	}
	if res, _ := check("link", Read); len(res.Paths) != 1 || !slices.Equal(res.Aliases, []string{w.at("@/W/link")}) {
		t.Errorf("a read names %+v", res)
	}
	for path, want := range map[string]string{
		"docs/out":    `docs/out resolves to @/OUT, outside the allowed roots; to allow it, add "@/OUT" to allow, beside "."`,
		"@/OUT/x":     `@/OUT/x is outside the allowed roots; to allow it, add "@/OUT/x" to allow`,
		".env":        `.env is an environment file, which may hold secrets; to allow it, add ".env" to unprotect`,
		"~/x":         `~/x resolves to @/home/x, outside the allowed roots; to allow it, add "~/x" to allow`,
		"$a/[b]/.env": `$a/[b]/.env is an environment file, which may hold secrets; to allow it, add "./$a/\\[b]/.env" to unprotect`,
		"app":         `app is a folder above .env, an environment file, which may hold secrets; name the files in it`,
	} {
		if _, d := check(w.at(path), Write); d == nil || !strings.HasPrefix(d.Reason+"; "+d.Hint, w.at(want)) {
			t.Errorf("%s: got %+v", path, d)
		}
	}
}

func TestUnreadableFolder(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can read every folder")
	}
	w := newWorld(t, "W/a/shut/x")
	os.Chmod(w.at("@/W/a/shut"), 0)
	defer os.Chmod(w.at("@/W/a/shut"), 0o755)
	w.check(t, w.config(), []row{{Write, "a", resolution}, {Read, "a/shut/x", resolution}})
}

func BenchmarkCheck(b *testing.B) {
	w := newWorld(b, "W/src/pkg/main.go", "W/link -> src")
	c := w.config()
	c.Deny = []Pattern{{"secrets", "deny"}, {"**/*.pem", "deny"}}
	rules := New(c)
	for name, r := range map[string]row{
		"absolute": {Read, "@/W/src/pkg/main.go", ""},
		"relative": {Read, "src/pkg/main.go", ""},
		"link":     {Read, "link/pkg/main.go", ""},
		"write":    {Write, "@/W/src/pkg/main.go", ""},
	} {
		b.Run(name, func(b *testing.B) {
			q := Request{w.at(r.path), []string{c.Project}, r.access, true}
			for b.Loop() {
				if _, d := rules.Check(q); d != nil {
					b.Fatal(d)
				}
			}
		})
	}
}
