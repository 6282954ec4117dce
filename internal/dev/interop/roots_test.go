//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func realServer(p *testkit.Project, name string) string {
	return absolute(p, "node_modules/.bin/mcp-server-"+name)
}

func takeSteps(p *testkit.Project, command []string, steps ...string) []string {
	p.T.Helper()
	return drive(p, "steps.mjs", append([]string{"[" + strings.Join(steps, ",") + "]"}, command...)...)
}

func givesRoots(folders ...string) string {
	list, _ := json.Marshal(append([]string{}, folders...))
	return `{"roots":` + string(list) + `}`
}

func writes(path, content string) string {
	return toolCall("write_file", `{"path":%q,"content":%q}`, path, content)
}

func TestRelativePathIsTheFileThatTheBareServerWouldWrite(t *testing.T) {
	t.Parallel()
	for name, prefix := range map[string][]string{"bare": nil, "guarded": {"grit", "run", "--"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "")
			for _, file := range []string{"README.md", "docs/README.md", "a b#é/README.md", "src/README.md"} {
				p.Write(file, "old")
			}
			p.Must(os.Symlink("src", p.Path("link")))
			takeSteps(p, append(prefix, realServer(p, "filesystem"), "docs"),
				givesRoots(p.Dir), writes("README.md", "top"),
				givesRoots(p.Path("missing"), p.Path("README.md"), p.Path("a b#é"), p.Dir), writes("README.md", "first folder"),
				givesRoots(p.Path("link")), givesRoots(), writes("README.md", "the last good roots"),
			)
			p.WantFile("README.md", "top")
			p.WantFile("a b#é/README.md", "first folder")
			p.WantFile("src/README.md", "the last good roots")
			p.WantFile("docs/README.md", "old")
		})
	}
}

func TestRootsDoNotWidenThePolicy(t *testing.T) {
	t.Parallel()
	// The second policy has no profile, so its paths are inferred, and sent as they are.
	for _, policy := range []string{"", `[servers.filesystem.tools."*"]`} {
		p := testkit.NewProject(t, "deny = [\"src/private\"]\n"+policy)
		p.Write("src/a", "")
		p.Write("../out/.grit/policy.toml", "version = 1\n")
		results := takeSteps(p, []string{"grit", "run", "--", realServer(p, "filesystem"), "."},
			givesRoots(p.Out), writes("a", "new"), givesRoots(p.Path("src")), writes("private", "new"))
		wantAll(t, results[1], "grit: denied", "outside")
		wantAll(t, results[3], "grit: denied", "src/private")
		p.WantFile("../out/a", testkit.Absent)
		p.WantFile("src/private", testkit.Absent)
	}
}

// fromHome is the command of a client that starts the server in the home folder, with no folder.
func fromHome(p *testkit.Project) []string {
	return []string{"grit", "-C", p.Home, "run", "--", realServer(p, "filesystem")}
}

func TestServerStartedAtHomeUsesTheProjectOfItsRoot(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "deny = [\"private\"]\n")
	p.Write("src/a", "old")
	p.Write("../out/.grit/policy.toml", "version = 1\n")
	results := takeSteps(p, fromHome(p),
		givesRoots(p.Path("src"), p.Dir), writes("a", "new"), writes(p.Path("private"), "new"),
		givesRoots(p.Out), writes("b", "new"), givesRoots(p.Dir), toolCall("read_text_file", `{"path":"src/a"}`))
	wantAll(t, results[2], "grit: denied", ".grit/policy.toml:2")
	wantAll(t, results[6], `"text":"new"`)
	p.WantFile("../out/b", "new")
	if log := fmt.Sprint(p.Log()); strings.Count(log, "write_file") != 2 || !strings.Contains(log, "read_text_file ok") {
		t.Errorf("the project's log has %s", log)
	}
	p.Grit("rollback", "last")
	p.WantFile("src/a", "old")
	for _, dir := range []string{p.Dir, p.Out, p.Home} {
		p.Grit("-C", dir, "audit", "verify")
	}
}

func TestServerStartedAtHomeIsToldHowToReachItsRoot(t *testing.T) {
	t.Parallel()
	for policy, says := range map[string]string{
		"":          "started outside any project",
		"alow = []": "policy.toml:2",
		"[servers.filesystem]\nprofile = \"filesystem\"\ninherit_env = [\"PATH\"]": "another environment or sandbox",
	} {
		p := testkit.NewProject(t, policy)
		wantAll(t, takeSteps(p, fromHome(p), givesRoots(p.Dir), writes("a", "new"))[1], "grit: denied", says, "`-C "+p.Dir+"` before `run`")
		p.WantFile("a", testkit.Absent)
		if policy == "" {
			if _, err := os.Stat(filepath.Join(p.Dir, ".grit")); err == nil {
				t.Error("a root was made a project")
			}
			takeSteps(p, []string{"grit", "-C", p.Dir, "run", "--", realServer(p, "filesystem")}, givesRoots(p.Dir), writes("a", "new"))
			p.WantFile("a", "new")
		}
	}
}
