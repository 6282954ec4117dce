package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// wantNoStart checks that every request, and stderr, gets the cause and the fix.
func wantNoStart(p *testkit.Project, s *testkit.Session, said ...string) {
	p.T.Helper()
	for _, m := range []testkit.Message{s.Request("initialize", "{}"), s.Call("write", `{"path":"a"}`)} {
		wantParts(p.T, m.Line, `"error":`, `\nhint: `)
		wantParts(p.T, m.Text(), said...)
	}
	if status, _ := s.Close(); status != 2 || s.Received() != "" {
		p.T.Errorf("status %d, and the server got %q", status, s.Received())
	}
	wantParts(p.T, s.Stderr(), said...)
	p.WantFile("a", testkit.Absent)
}

func TestStartWithABrokenPolicy(t *testing.T) {
	p, s := wired(t, "alow = []", "")
	wantNoStart(p, s, "policy.toml:2", "alow", "allow")
}

func TestStartWithAMissingCommand(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, wireTools)
	s := p.Start(p.Command("grit", "run", "--name", "test", "--", "no-such-server"))
	wantNoStart(p, s, "no-such-server", os.Getenv("PATH"), "full path")
}

func TestStartWithAnUnwritableFolder(t *testing.T) {
	t.Parallel()
	t.Run("a file in its place", func(t *testing.T) {
		p := testkit.NewProject(t, "")
		p.Write(".grit", "")
		wantNoStart(p, p.Guard(), ".grit", "not a directory")
	})
	t.Run("no permission", func(t *testing.T) {
		p := testkit.NewProject(t, wireTools)
		p.Must(os.Chmod(p.Path(".grit"), 0o555))
		defer os.Chmod(p.Path(".grit"), 0o755)
		cmd := p.Command("grit", "run", "--name", "test", "--", "testserver")
		if os.Getuid() == 0 { // modes do not bind root
			handOver(p, cmd)
		}
		wantNoStart(p, p.Start(cmd), p.Path(".grit"), "permission denied", "read and write")
	})
}

func TestServerThatDiesAtOnceIsExplained(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, wireTools)
	s := p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", "read request; exit 3"))
	wantParts(t, s.Request("initialize", "{}").Text(), "status 3", "without grit")
}

func TestRootAndHomeUseThePersonalProject(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"/", "home"} {
		p := testkit.NewProject(t, "")
		p.Dir = filepath.Join(p.Home, ".local/share/grit")
		p.SetPolicy("[servers.test.tools.read]\nmutates = false\n[servers.test.tools.echo]\nmutates = false")
		cmd := p.Command("grit", "run", "--name", "test", "--", "testserver")
		if cmd.Dir = place; place == "home" {
			cmd.Dir = p.Home
		}
		s := p.Start(cmd)
		s.MustCall("echo", "{}")
		wantRefusedAt(t, s.Call("read", `{"path":"notes"}`), "path") // it has no roots of its own
		s.Close()
		p.Dir = p.Out
		wantStory(p, "echo ok; read denied")
		if _, err := os.Stat(filepath.Join(p.Home, ".grit")); err == nil {
			t.Errorf("started in %s, grit made the home folder a project", place)
		}
	}
}
