package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const ownFilesPolicy = `[servers.test.tools.sh]
[servers.test.tools.write]
paths = ["path"]
[servers.test.tools.remove]
paths = ["path"]
[servers.test.tools.echo]
mutates = false
`

func shell(p *testkit.Project, script string) string {
	p.T.Helper()
	out, err := p.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		p.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func script(s string) string { return `{"script":` + testkit.Quote(s) + `}` }

// usedProject is a repository with a secret in its vault, and an earlier call to undo. Its policy is not committed.
func usedProject(t *testing.T) *testkit.Project {
	t.Parallel()
	return use(testkit.NewProject(t, ownFilesPolicy))
}

func use(p *testkit.Project) *testkit.Project {
	p.Write(filepath.Join(p.Home, ".gitconfig"), "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	p.Write(".env", "KEY=1")
	p.Write(".gitignore", ".env\n")
	p.Write("a", "first")
	shell(p, `git init -q; git add a .gitignore; git commit -qm one; echo hidden-value | grit vault set name
		grit call --name test write '{"path":"a","content":"second"}' -- testserver`)
	return p
}

func chainOf(p *testkit.Project) string { return p.Read(".grit/state/chain") }

// wantWhole checks that nothing in .grit/ was lost, and that nothing of it is left outside.
func wantWhole(p *testkit.Project, chain string, calls int) {
	p.T.Helper()
	if report := p.Grit("audit", "verify"); chainOf(p) != chain || strings.Contains(report, "vanished") || len(p.Log()) != calls {
		p.T.Fatalf("the chain did not go on: %s%s", report, p.Grit("log"))
	}
	p.WantFile(".grit/policy.toml", "version = 1\n"+ownFilesPolicy)
	if p.Secret("name") != "hidden-value" {
		p.T.Fatal("the secret is lost")
	}
	p.Grit("snapshots", "verify")
	wantNoBackup(p)
}

func wantNoBackup(p *testkit.Project) {
	p.T.Helper()
	entries, _ := os.ReadDir(filepath.Join(p.Home, ".config/grit/backup"))
	for _, e := range entries {
		if e.IsDir() {
			p.T.Fatalf("the backup %s is still outside the project", e.Name())
		}
	}
}

func TestACallThatDeletesOwnFilesLosesNothing(t *testing.T) {
	for _, command := range []string{
		"git clean -xfd", "git clean -fd", "rm -rf .grit", "rm -rf .grit/snapshots .env", "rm .grit/snapshots/*.pack", "rm -r .grit/audit",
		"rm .grit/vault.json .grit/audit/*.jsonl", "mv .grit ../out/", "git stash -qa; git stash pop -q", `cd ..; rm -rf "$OLDPWD"`,
		"rm -rf .grit; mkdir .grit", "git clean -xfd; sleep 0.7",
	} {
		t.Run(command, func(t *testing.T) {
			p := usedProject(t)
			p.Must(os.RemoveAll(p.Path(".git/hooks")))
			chain, before := chainOf(p), p.Picture(".")
			s := p.Guard()
			s.MustCall("write", `{"path":"b","content":"text"}`)
			s.MustCall("sh", script(command))
			wantWhole(p, chain, 3)
			s.MustCall("write", fmt.Sprintf(`{"path":%q,"content":"text"}`, p.Path("c")))
			log := p.Log()
			for i := 3; i > 0; i-- {
				p.Grit("rollback", log[i].ID)
			}
			for _, path := range p.Picture(".").Differences(before) {
				if !strings.HasPrefix(path, ".git/") && path != ".git" {
					t.Errorf("%s did not come back", path)
				}
			}
			p.Grit("rollback", log[0].ID)
			p.WantFile("a", "first")
			if status, _ := s.Close(); status != 0 || s.Stderr() != "" {
				t.Errorf("status %d: %s", status, s.Stderr())
			}
			if report := p.Grit("audit", "verify"); strings.Contains(report, "unsigned") {
				t.Error(report)
			}
			p.Must(filepath.WalkDir(p.Path(".grit"), func(path string, d fs.DirEntry, err error) error {
				if err == nil && d.Name() == "backup" {
					t.Errorf("%s was left", path)
				}
				return err
			}))
		})
	}
}

// deleting starts a call that deletes .grit/, and then runs on until its release file exists.
func deleting(p *testkit.Project, s *testkit.Session, command string) (id string) {
	id = s.BeginCall("sh", script(command+"; touch ../out/deleted; until [ -e ../out/release ]; do sleep 0.02; done"))
	p.Eventually("the deletion", func() bool { return p.Read("../out/deleted") == "" })
	return id
}

func TestOthersGoOnWhileTheDeletingCallRuns(t *testing.T) {
	p := usedProject(t)
	chain, s, other := chainOf(p), p.Guard(), p.Guard()
	other.MustCall("echo", "{}")
	pauseOnceBegun(p)
	id := deleting(p, s, "touch ../out/begun; until [ -e ../out/go ]; do sleep 0.02; done; git clean -xfdq")
	if m := other.Call("echo", "{}"); m.Refusal().Step != "pause" {
		t.Errorf("a pause that began during the call was lost: %s", m.Line)
	}
	p.Grit("resume")
	other.MustCall("echo", "{}")
	p.Write("../out/release", "")
	if m := s.Reply(id); m.Result.IsError || !strings.Contains(m.Text(), "grit has put it back") {
		t.Error(m.Line)
	}
	other.MustCall("echo", "{}")
	wantWhole(p, chain, 6)
}

// pauseOnceBegun pauses the project once a call has begun, and then lets that go on.
func pauseOnceBegun(p *testkit.Project) {
	pause := p.Command("sh", "-c", "until [ -e ../out/begun ]; do sleep 0.02; done; grit pause; touch ../out/go")
	p.Must(pause.Start())
	p.T.Cleanup(func() {
		pause.Process.Kill()
		pause.Wait()
	})
}

func TestAKilledCallThatDeletedTheProjectLosesNothing(t *testing.T) {
	p := usedProject(t)
	chain, s := chainOf(p), p.Guard()
	deleting(p, s, "cd ../out; rm -rf ../w")
	p.Must(s.Cmd.Process.Kill())
	s.Wait()
	p.Must(os.MkdirAll(p.Dir, 0o755))
	wantWhole(p, chain, 2)
	p.Grit("rollback", "--force", "last")
	p.WantFile(".env", "KEY=1")
}

func TestACancelledCallStaysProtected(t *testing.T) {
	p := usedProject(t)
	chain, s := chainOf(p), p.Guard()
	id := s.BeginCall("sh", `{"await":"../out/go","silent":true,"script":"rm -rf .grit; touch ../out/deleted"}`)
	p.Eventually("the call", func() bool { return strings.Contains(s.Received(), "await") })
	s.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
	p.Eventually("its record", func() bool { return p.Log()[1].Outcome == "cancelled" })
	p.Write("../out/go", "")
	p.Eventually("the deletion", func() bool { return p.Read("../out/deleted") == "" })
	s.Close()
	wantWhole(p, chain, 2)
}

func TestACommittedPolicyComesBackOnlyWithTheLedger(t *testing.T) {
	p := usedProject(t)
	shell(p, "git commit -qam two; git branch earlier; git add .grit; git commit -qm policy")
	chain, s := chainOf(p), p.Guard()
	s.MustCall("sh", script("rm -rf .grit"))
	wantWhole(p, chain, 2)
	s.MustCall("sh", script("git checkout -q earlier"))
	p.WantFile(".grit/policy.toml", testkit.Absent)
}

func TestARemovedWorktreeIsNotMadeAgain(t *testing.T) {
	p := usedProject(t)
	shell(p, "git worktree add -q ../linked; mkdir ../linked/.grit; cp .grit/policy.toml ../linked/.grit/")
	linked := *p
	linked.Dir = p.Path("../linked")
	s := linked.Guard()
	s.Call("sh", script("cd ../w; git worktree remove --force ../linked"))
	s.Close()
	if _, err := os.Lstat(linked.Dir); err == nil {
		t.Error("the worktree is back")
	}
	wantNoBackup(p)
}

func TestWithTheKeysOnAnotherDiskAllButUndoSurvives(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, ownFilesPolicy)
	home, err := os.MkdirTemp("/dev/shm", "grit-home-")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	if os.Link(p.Path(".grit/policy.toml"), filepath.Join(home, "link")) == nil {
		t.Skip("the temporary folder is on the same file system as ", home)
	}
	p.Home = home
	use(p)
	if out, _, _ := p.Try("doctor"); !strings.Contains(out, "undo will not") {
		t.Errorf("doctor says\n%s", out)
	}
	chain, s, other := chainOf(p), p.Guard(), p.Guard()
	id := s.BeginCall("sh", `{"await":"../out/go","script":"git clean -xfdq"}`)
	p.Eventually("the call", func() bool { return strings.Contains(s.Received(), "await") })
	other.MustCall("echo", "{}")
	other.Close()
	p.Write("../out/go", "")
	if m := s.Reply(id); m.Result.IsError || !strings.Contains(m.Text(), "no call so far can be undone") {
		t.Error(m.Line)
	}
	s.MustCall("write", `{"path":"b","content":"text"}`)
	wantWhole(p, chain, 4)
	p.Grit("rollback", "last")
	p.WantFile("b", testkit.Absent)
}

func TestTheReleaseCannotStartAChainInThePlaceOfADeletedOne(t *testing.T) {
	p := usedProject(t)
	old := p.Start(p.Command(testkit.Released(t), "run", "--name", "test", "--", "testserver"))
	old.MustCall("echo", "{}")
	chain, s := chainOf(p), p.Guard()
	id := deleting(p, s, "git clean -xfdq")
	old.Call("echo", "{}")
	p.Write("../out/release", "")
	s.Reply(id)
	old.Call("echo", "{}")
	old.Close()
	s.Close()
	if p.Grit("audit", "verify"); chainOf(p) != chain {
		t.Error("the chain did not go on")
	}
	p.Grit("rollback", "last")
	p.WantFile(".env", "KEY=1")
}

func TestAWrapperRefusesInAProjectThatWasReplaced(t *testing.T) {
	p := usedProject(t)
	s := p.Guard()
	s.MustCall("write", `{"path":"b","content":"text"}`)
	shell(p, "cd ..; mv w old; cp -a old w")
	if m := s.Call("sh", script("rm a")); !strings.Contains(m.Text(), "restart the server") {
		t.Error(m.Line)
	}
	p.WantFile("../old/a", "second")
	p.Must(os.RemoveAll(p.Dir))
	s.Call("echo", "{}")
	p.Must(s.Cmd.Process.Signal(syscall.SIGTERM))
	s.Wait()
	if _, err := os.Lstat(p.Dir); err == nil {
		t.Error("the wrapper made the project again")
	}
}
