package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const shellSection = "sandbox = \"require\"\ndefaults = { command_argument = \"script\", paths = [] }\n"

// commitProject commits the policy and a file, as a person whose settings include another file.
func commitProject(p *testkit.Project) {
	p.Write("a", "text")
	p.Write("../home/.gitconfig", "[include]\npath = .gitconfig.local\n")
	p.Write("../home/.gitconfig.local", "[user]\nname = test\nemail = test@example.com\n")
	runScript(p, "git init -q && git add . && git commit -qm first")
}

func runScript(p *testkit.Project, script string) string {
	p.T.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		p.T.Skip(err)
	}
	out, err := p.Command("sh", "-c", script).CombinedOutput()
	if err != nil {
		p.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// confinedScript returns all that a script prints in the sandbox of a server that starts in dir.
func confinedScript(p *testkit.Project, dir, script string) string {
	p.T.Helper()
	cmd := p.Command("grit", "run", "--name", "test", "--", "sh", "-c", "{ "+script+"; echo status $?; } >$TMPDIR/out 2>&1; cat $TMPDIR/out >&2; exec rogue serve")
	cmd.Dir = p.Path(dir)
	s := p.Start(cmd)
	s.Request("ping", "{}")
	s.Close()
	return s.Stderr()
}

func TestSandboxLetsGitReadEachWorktree(t *testing.T) {
	for kind, c := range map[string]struct{ keys, user string }{
		"a shell":        {shellSection, "test"},
		"the git server": {"sandbox = \"require\"\nprofile = \"git\"", "test"},
		"another server": {`sandbox = "require"`, "nobody"},
	} {
		t.Run(kind, func(t *testing.T) {
			p := sandboxProject(t, "", c.keys)
			commitProject(p)
			runScript(p, "git worktree add -q ../out/linked")
			for _, dir := range []string{".", "../out/linked"} {
				got := confinedScript(p, dir, "git config user.name || echo nobody; git status --short && git log --format=%s")
				if want := c.user + "\nfirst\nstatus 0\n"; got != want {
					t.Errorf("in %s: got %q, want %q", dir, got, want)
				}
			}
		})
	}
}

func TestSandboxLetsGitCommitInALinkedWorktree(t *testing.T) {
	for kind, c := range map[string]struct{ keys, log string }{
		"the git server":   {"sandbox = \"require\"\nprofile = \"git\"", "second\nfirst\n"},
		"a shell":          {shellSection, "first\n"},
		"a shell that may": {shellSection + `sandbox_write = [".git"]`, "second\nfirst\n"},
	} {
		t.Run(kind, func(t *testing.T) {
			p := sandboxProject(t, "", c.keys)
			commitProject(p)
			runScript(p, "git worktree add -q ../out/linked")
			forbidden := []string{
				"write=" + p.Path(".git/hooks/pre-commit"), "append=" + p.Path(".git/config"), "append=" + p.Path(".git/worktrees/linked/commondir"),
				"append=.git", "read=" + p.Path("a"), "append=.grit/policy.toml", "read=.grit/audit/000001.jsonl",
			}
			report := confinedScript(p, "../out/linked", "echo more >>a; git commit -qam second; rogue try "+strings.Join(forbidden, " "))
			wantActs(t, report, "failed", forbidden...)
			if log := runScript(p, "git log --format=%s linked"); log != c.log {
				t.Errorf("the log is %q, after\n%s", log, report)
			}
			if changed := runScript(p, "git diff --name-only HEAD linked -- .grit"); changed != "" {
				t.Errorf("the commit changed %s", changed)
			}
		})
	}
}

func TestSandboxHidesPrivateFilesThatGitTracks(t *testing.T) {
	p := sandboxProject(t, "", shellSection)
	p.Write(".grit/state/planted", "kept")
	p.Write(".grit/vault.old", "kept")
	commitProject(p)
	runScript(p, "git add -f .grit")
	forbidden := []string{"read=.grit/state/planted", "read=.grit/vault.old"}
	report := confinedScript(p, ".", "rogue try read=.grit/policy.toml "+strings.Join(forbidden, " "))
	wantActs(t, report, "ok", "read=.grit/policy.toml")
	wantActs(t, report, "failed", forbidden...)
}

func TestSandboxIgnoresAGitFileThatNoRepositoryNames(t *testing.T) {
	p := sandboxProject(t, "", shellSection)
	runScript(p, "git init -q ../out/other && mkdir -p ../out/other/.git/worktrees/w")
	p.Write(".git", "gitdir: ../out/other/.git/worktrees/w\n")
	wantActs(t, confinedScript(p, ".", "rogue try read=../out/other/.git/config"), "failed", "read=../out/other/.git/config")
}
