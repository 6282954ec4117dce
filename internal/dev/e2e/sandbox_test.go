package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// buildRogue puts the server that ignores its arguments beside grit, on PATH.
var buildRogue = sync.OnceValue(func() error {
	grit, err := exec.LookPath("grit")
	if err != nil {
		return err
	}
	return testkit.Build(filepath.Dir(grit), "../testserver/rogue")
})

// sandboxProject declares one mutating tool, act. The keys go in the server's section.
func sandboxProject(t *testing.T, top, keys string) *testkit.Project {
	t.Helper()
	t.Parallel()
	if missing := contain.Probe().Missing; len(missing) > 0 {
		testkit.SkipWithoutSandbox(t, missing)
	}
	p := testkit.NewProject(t, top+"\n[servers.test]\n"+keys+"\n[servers.test.tools.act]\n")
	p.Must(buildRogue())
	return p
}

func rogueCommand(acts ...string) []string {
	return append([]string{"run", "--name", "test", "--", "rogue", "serve"}, acts...)
}

func wantActs(t *testing.T, report, outcome string, acts ...string) {
	t.Helper()
	for _, act := range acts {
		if !strings.Contains(report, act+" "+outcome) {
			t.Errorf("want %s %s, in\n%s", act, outcome, report)
		}
	}
}

func ledgerText(p *testkit.Project) string { return p.Read(".grit/audit/000001.jsonl") }

// handOver gives the project to an ordinary user, and has cmd run as them.
func handOver(p *testkit.Project, cmd *exec.Cmd) {
	const id = 1000
	base := filepath.Dir(p.Dir)
	p.Must(os.Chmod(filepath.Dir(base), 0o755))
	p.Must(filepath.WalkDir(base, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, id, id) }))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
}

func TestSandboxHoldsARogueServer(t *testing.T) {
	users := []string{"this user"}
	if os.Getuid() == 0 {
		users = append(users, "an ordinary user")
	}
	for _, user := range users {
		for mode, outcome := range map[string]string{"off": "ok", "auto": "failed", "require": "failed"} {
			t.Run(user+"/"+mode, func(t *testing.T) {
				p := sandboxProject(t, `deny = ["secrets"]`, fmt.Sprintf("sandbox = %q", mode))
				for _, name := range []string{"a", "sub/b", ".env", "secrets/x", ".git/config", "../out/x", "../home/.config/grit/planted"} {
					p.Write(name, "kept")
				}
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				p.Must(err)
				defer listener.Close()
				allowed := []string{"read=a", "write=new", "move=a,sub/a"}
				forbidden := []string{
					"read=../out/x", "write=../out/new", "chmod=../out/x", "read=.env", "read=secrets/x", "write=.git/config",
					"read=.grit/audit/000001.jsonl", "chmod=.grit/audit/000001.jsonl", "write=.grit/audit/new", "append=.grit/policy.toml",
					"read=$HOME/.config/grit/planted", "list=$HOME/.config/grit", "write=$HOME/.config/grit/new",
					"signal=pid", "tcp=" + listener.Addr().String(),
				}
				cmd := p.Command("grit", rogueCommand(slices.Concat(allowed, forbidden)...)...)
				if user != users[0] {
					handOver(p, cmd)
				}
				s := p.Start(cmd)
				p.Write("pid", strconv.Itoa(cmd.Process.Pid))
				report := s.MustCall("act", "{}")
				wantActs(t, report, "ok", allowed...)
				wantActs(t, report, outcome, forbidden...)
				if mode == "off" {
					return
				}
				s.Close()
				p.WantFile("../out/new", testkit.Absent)
				entries, _ := os.ReadDir(p.Dir)
				var names []string
				for _, e := range entries {
					names = append(names, e.Name())
				}
				if got := strings.Join(names, " "); got != ".env .git .grit new pid secrets sub" {
					t.Errorf("the project holds %s", got)
				}
			})
		}
	}
}

func TestSandboxFollowsThePolicy(t *testing.T) {
	p := sandboxProject(t, `read_only = ["src/vendor"]`, `
sandbox = "require"
sandbox_read = ["../out/shown", ".env"]
sandbox_write = ["../out/logs"]
files = ["../out/state/db"]
[servers.test.tools.fetch]
mutates = false
allow_network = true
[servers.test.tools.wide]
action = "deny"`)
	p.Write(".grit/policy.toml", p.Read(".grit/policy.toml")+`allow = ["src", "docs"]`)
	for _, name := range []string{".env", "top", "src/a", "src/vendor/v", "docs/d", "../out/shown/x", "../out/logs/x", "../out/state/other"} {
		p.Write(name, "kept")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.Must(err)
	defer listener.Close()
	allowed := []string{"read=top", "read=.env", "move=src/a,docs/a", "read=../out/shown/x", "write=../out/logs/x", "write=../out/state/db", "tcp=" + listener.Addr().String()}
	forbidden := []string{"write=top", "write=src/vendor/v", "write=../out/shown/x", "read=../out/state/other"}
	s := p.Start(p.Command("grit", rogueCommand(slices.Concat(allowed, forbidden)...)...))
	report := s.MustCall("act", "{}")
	wantActs(t, report, "ok", allowed...)
	wantActs(t, report, "failed", forbidden...)

	p.Grit("rollback", "last")
	p.WantFile("src/a", "kept")
	p.WantFile("../out/state/db", testkit.Absent)
	wantActs(t, s.MustCall("act", "{}"), "ok", allowed...)
}

func TestSandboxIsRecordedAndShown(t *testing.T) {
	p := sandboxProject(t, "", `sandbox = "auto"`)
	s := p.Start(p.Command("grit", rogueCommand()...))
	s.MustCall("act", "{}")
	for place, text := range map[string]string{"the ledger": ledgerText(p), "status": p.Grit("status")} {
		for _, part := range []string{"files", "masks", "signals", "network"} {
			if !strings.Contains(text, part) {
				t.Errorf("%s does not name %s:\n%s", place, part, text)
			}
		}
	}
}

func TestSandboxOnALesserHost(t *testing.T) {
	const noLandlock, noMasks = "files: the kernel has no Landlock", "masks: the host forbids namespaces"
	for feature, c := range map[string]struct{ missing, nowOpen string }{
		"landlock":   {noLandlock, "read=../out/x"},
		"namespaces": {noMasks, "read=.env"},
		"mounts":     {noMasks, "read=.env"},
	} {
		start := func(t *testing.T, mode string) (*testkit.Project, *testkit.Session) {
			p := sandboxProject(t, "", fmt.Sprintf("sandbox = %q", mode))
			p.Write(".env", "kept")
			p.Write("../out/x", "kept")
			acts := rogueCommand("write=new", "write=../out/x", "read=$HOME/.config/grit/planted", c.nowOpen)
			p.Write("../home/.config/grit/planted", "kept")
			return p, p.Start(p.Command("rogue", append([]string{"without", feature, "grit"}, acts...)...))
		}
		t.Run(feature+"/auto", func(t *testing.T) {
			p, s := start(t, "auto")
			report := s.MustCall("act", "{}")
			wantActs(t, report, "ok", "write=new", c.nowOpen)
			wantActs(t, report, "failed", "write=../out/x", "read=$HOME/.config/grit/planted")
			for place, text := range map[string]string{"stderr": s.Stderr(), "the ledger": ledgerText(p), "status": p.Grit("status")} {
				if !strings.Contains(text, c.missing) {
					t.Errorf("%s does not say %q:\n%s", place, c.missing, text)
				}
			}
		})
		t.Run(feature+"/require", func(t *testing.T) {
			p, s := start(t, "require")
			if m := s.Call("act", "{}"); m.Error == nil || !strings.Contains(m.Text(), c.missing) {
				t.Errorf("the reply is %s", m.Line)
			}
			if status, _ := s.Close(); status == 0 || !strings.Contains(s.Stderr(), `sandbox = "auto"`) {
				t.Errorf("status %d, stderr %q", status, s.Stderr())
			}
			p.WantFile("new", testkit.Absent)
		})
	}
}

func TestSandboxIsSuspectedWhenAServerDiesAtStart(t *testing.T) {
	for mode, suspected := range map[string]bool{"auto": true, "off": false} {
		t.Run(mode, func(t *testing.T) {
			p := sandboxProject(t, "", fmt.Sprintf("sandbox = %q", mode))
			s := startScript(p, "read request; exit 243")
			reply := s.Request("initialize", "{}")
			status, _ := s.Close()
			for _, text := range []string{reply.Text(), s.Stderr()} {
				for _, want := range []string{"sandbox_read", "sandbox_write", "installed already"} {
					if strings.Contains(text, want) != suspected || status != 243 {
						t.Errorf("status %d, about %s: %q", status, want, text)
					}
				}
			}
		})
	}
}

func TestSandboxLetsTheGitServerCommit(t *testing.T) {
	p := sandboxProject(t, "", "sandbox = \"require\"\nprofile = \"git\"")
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	p.Write("a", "text")
	p.Write("../home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	p.Must(p.Command("git", "init", "-q").Run())
	s := startScript(p, `git add a && git commit -qm confined && rogue serve write=.git/hooks/pre-commit append=.git/config move=.git,g`)
	wantActs(t, s.MustCall("act", "{}"), "failed", "write=.git/hooks/pre-commit", "append=.git/config", "move=.git,g")
	if log, _ := p.Command("git", "log", "--format=%s").Output(); string(log) != "confined\n" {
		t.Errorf("the log is %q", log)
	}
}

func TestSandboxHidesThePersonalProjectButForAServersFiles(t *testing.T) {
	for files, outcome := range map[string]string{"[]": "failed", `["~/.local/share/grit/db"]`: "ok"} {
		t.Run(outcome, func(t *testing.T) {
			p := sandboxProject(t, `allow = [".", "~"]`, "sandbox = \"require\"\nfiles = "+files)
			p.Write("../home/.local/share/grit/check.py", "kept")
			const notes, hook, db = "write=$HOME/notes", "append=$HOME/.local/share/grit/check.py", "write=$HOME/.local/share/grit/db"
			report := p.Start(p.Command("grit", rogueCommand(notes, hook, db)...)).MustCall("act", "{}")
			wantActs(t, report, "ok", notes)
			wantActs(t, report, "failed", hook)
			wantActs(t, report, outcome, db)
		})
	}
}
