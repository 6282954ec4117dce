package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestPathsThroughTheGate(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("read", onlyReads, namesPath)+toolEntry("write", namesPath)+
		toolEntry("many", onlyReads, `paths = ["paths[]"]`)+toolEntry("move", `paths = ["source", "destination"]`))
	top := filepath.Dir(p.Dir)
	for _, name := range []string{"x", "~dir/x", ".env", ".ENV", "../w-secret/x", "../out/x", "../home/x"} {
		p.Write(name, "in "+name)
	}
	for link, target := range map[string]string{"l": p.Out + "/new", "d": p.Out, "loop": "pool", "pool": "loop", "../via": p.Dir} {
		p.Must(os.Symlink(target, p.Path(link)))
	}
	// The project is reached through a link, and its server works in another folder.
	via := p.Command("grit", "run", "--name", "test", "--", "sh", "-c", `cd ../out && exec testserver -log received`)
	via.Dir = top + "/via"
	s := p.Start(via)
	at := strings.NewReplacer("$W", p.Dir, "$OUT", p.Out, "$TOP", top).Replace

	for _, c := range []struct{ tool, arguments, says string }{
		{"read", `{"path":"$W-secret/x"}`, "outside the allowed roots"},
		{"write", `{"path":"$W/l"}`, "resolves to $OUT/new"},
		{"write", `{"path":"$W/d/a/b"}`, "resolves to $OUT/a/b"},
		{"write", `{"path":"$W/loop"}`, "too many levels"},
		{"read", `{"path":"~/x"}`, "resolves to $TOP/home/x"},
		{"read", `{"path":".ENV"}`, "an environment file"},
		{"read", `{"path":"file://$W/%2e%2e/out/x"}`, "resolves to $OUT/x"},
		{"many", `{"paths":["$W/x","$OUT/x"]}`, "$OUT/x is outside"},
		{"move", `{"source":"$W/x","destination":"$OUT/y"}`, "$OUT/y is outside"},
		{"read", `{"path":7}`, "not text"},
		{"write", `{"path":"$W/.git/hooks/x"}`, "read-only"},
		{"write", `{"path":"$W/.mcp.json"}`, "read-only"},
		{"write", `{"path":"$W/.grit/policy.toml"}`, "grit's own files"},
	} {
		guarded{s, p}.refusal(s.Call(c.tool, at(c.arguments)), "denied", "path", at(c.says))
	}
	s.Request("ping", "{}")
	if received := p.Read("../out/received"); strings.Count(received, "\n") != 1 || !strings.Contains(received, "ping") {
		t.Fatalf("the server got %s", received)
	}

	for _, c := range []struct{ tool, arguments, want string }{
		{"write", `{"path":"$W/a/b/c"}`, "written"},
		{"write", `{"path":"$W/.gitignore"}`, "written"},
		{"read", `{"path":"$W/x"}`, "in x"},
		{"read", `{"path":"$TOP/via/x"}`, "in x"},
		{"read", `{"path":"x"}`, "in x"},
		{"read", `{"path":"$W/~dir/x"}`, "in ~dir/x"},
		{"many", `{"paths":["file://$W/a%20b","$W/%2e%2e/out/x"]}`, `{"paths":["file://$W/a%20b","$W/%2e%2e/out/x"]}`},
	} {
		if got := s.MustCall(c.tool, at(c.arguments)); got != at(c.want) {
			t.Errorf("%s %s gave %q", c.tool, c.arguments, got)
		}
	}
}

func TestGitProfileDeniesARefThatIsAnOption(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, "[servers.test]\nprofile = \"git\""))
	g.MustCall("git_diff", `{"repo_path":".","target":"main"}`)
	g.denied("argument", "git_diff", `{"repo_path":".","target":"--output=`+g.p.Out+`/x"}`, "built-in profile git")
}

func TestFollowingAHintAllowsThatPathAlone(t *testing.T) {
	t.Parallel()
	entry := toolEntry("echo", namesPath)
	p := testkit.NewProject(t, entry)
	g := guardedIn(p)
	for _, path := range []string{".env", "~a/[b]/{c/.env", ".git/hooks/*", "../home/notes"} {
		call := `{"path":` + testkit.Quote(p.Path(path)) + `}`
		advice := regexp.MustCompile(`add (".*") to (\w+)`).FindStringSubmatch(g.denied("path", "echo", call).Text())
		g.lacks(advice[1], filepath.Dir(p.Dir))
		p.SetPolicy(advice[2] + " = [" + advice[1] + "]\n" + entry)
		g.MustCall("echo", call)
		g.denied("path", "echo", `{"path":".git/hooks/other"}`)
		p.SetPolicy(entry)
	}
}

func TestNoToolReachesThePersonalProject(t *testing.T) {
	t.Parallel()
	policy := "allow = [\"~\"]\nunprotect = [\"~\"]\n" + toolEntry("write", namesPath)
	p := testkit.NewProject(t, policy)
	p.Write("../home/.local/share/grit/.grit/policy.toml", policy)
	for _, p.Dir = range []string{p.Dir, p.Home} {
		g := guardedIn(p, "--monitor")
		g.MustCall("write", `{"path":"~/.local/share/notes"}`)
		g.denied("path", "write", `{"path":"~/.local/share/grit/json.py"}`, "grit's own files")
	}
	_, stderr, _ := p.Try("explain", "test", "write")
	wantParts(t, stderr, "using the personal project")
}
