package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// wantFailure checks that a command ends with status 1, and says each of the words on stderr.
func wantFailure(p *testkit.Project, args []string, words ...string) {
	p.T.Helper()
	stdout, stderr, status := p.Try(args...)
	for _, word := range words {
		if status != 1 || !strings.Contains(stderr, word) {
			p.T.Fatalf("grit %s: status %d, and it should say %q:\n%s%s", strings.Join(args, " "), status, word, stdout, stderr)
		}
	}
}

func shScript(script string) string { return `{"script":` + testkit.Quote(script) + `}` }

func TestUndoOfADatabaseThatAServerHasOpen(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"wal", "delete"} {
		for _, command := range [][]string{{"rollback", "last"}, {"undo"}} {
			t.Run(mode+" "+command[0], func(t *testing.T) {
				t.Parallel()
				p := testkit.NewProject(t, "[servers.test.tools.sh]\n")
				server := testkit.OpenSQLite(t, p.Path("app.db"))
				server.Run("pragma journal_mode = " + mode + "; create table t(n); insert into t values (1), (2), (3)")
				s := p.Guard()
				s.MustCall("sh", shScript(`sqlite3 app.db "delete from t"`))
				s.MustCall("sh", shScript(`sqlite3 app.db "select * from t"`))
				if log := p.Log(); len(log[0].Changes) != 1 || len(log[1].Changes) != 0 {
					t.Fatalf("%+v", log)
				}

				forced := append([]string{command[0], "--force"}, command[1:]...)
				for _, args := range [][]string{command, forced} {
					wantFailure(p, args, "app.db", fmt.Sprint("sqlite3, process ", server.PID()))
				}
				server.Run("insert into t values (4)")
				server.Close()
				wantFailure(p, command, "conflict", "--force")
				p.Grit(forced...)
				if got := testkit.RunSQL(t, p.Path("app.db"), "pragma integrity_check; select group_concat(n) from t"); got != "ok\n1,2,3" {
					t.Fatal(got)
				}
			})
		}
	}
}

func TestRefusedCallIsNotUndoneUnderAServer(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[servers.test.tools.sh]\nmax_result = \"1KB\"\n")
	server := testkit.OpenSQLite(t, p.Path("app.db"))
	server.Run("pragma journal_mode = wal; create table t(n); insert into t values (1)")
	m := p.Guard().Call("sh", shScript(`sqlite3 app.db "delete from t"; seq 9999`))
	if text := m.Text(); m.Refusal().Step != "size" || !strings.Contains(text, "remain") || !strings.Contains(text, fmt.Sprint("process ", server.PID())) {
		t.Fatal(m.Line)
	}
	server.Run("insert into t values (2)")
	server.Close()
	if got := testkit.RunSQL(t, p.Path("app.db"), "pragma integrity_check; select group_concat(n) from t"); got != "ok\n2" {
		t.Fatal(got)
	}
}

// grit runs as an ordinary user here, and the test's own processes as root.
func TestFilesOfAnotherUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two users")
	}
	const user = 65534
	base, err := os.MkdirTemp("", "users")
	p := &testkit.Project{T: t, Dir: base + "/w", Home: base + "/home"}
	p.Must(err)
	t.Cleanup(func() { p.Must(os.RemoveAll(base)) })
	p.SetPolicy("[servers.test.tools.sh]\n")
	p.Write("own.log", "1")
	setUp := `mkdir ../home ../bin; cp "$(command -v grit)" "$(command -v testserver)" ../bin; chown -R 65534:65534 ..; echo 1 >roots; chmod 666 roots`
	p.Must(p.Command("sh", "-c", setUp).Run())
	grit := func(wantStatus int, want string, args ...string) {
		t.Helper()
		cmd := p.Command(base+"/bin/grit", args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			t.Skipf("cannot become an ordinary user: %v", err)
		}
		if cmd.ProcessState.ExitCode() != wantStatus || !strings.Contains(string(out), want) {
			t.Fatalf("grit %q: %v, and it should say %q:\n%s", args, err, want, out)
		}
	}
	call := func(script string) {
		grit(0, "", "call", "--name", "test", "sh", shScript(script), "--", base+"/bin/testserver")
	}

	call("echo 2 >own.log")
	writer, err := os.OpenFile(p.Path("own.log"), os.O_WRONLY, 0)
	p.Must(err)
	defer writer.Close()
	grit(1, "own.log (open for writing in a process that grit cannot see)", "rollback", "--force", "last")

	call("echo 2 >roots")
	grit(0, "roots: grit cannot see whether some process has it open", "rollback", "--dry-run", "last")
	grit(0, "roots: its owner was user 0", "rollback", "last")

	server := testkit.OpenSQLite(t, p.Path("app.db"))
	server.Run("pragma journal_mode = wal; create table t(n); insert into t values (1)")
	p.Must(p.Command("sh", "-c", "chmod 666 app.db*").Run())
	call(`sqlite3 app.db "delete from t"`)
	grit(1, fmt.Sprint("a database in use by sqlite3, process ", server.PID()), "rollback", "--force", "last")
	server.Kill()
	grit(1, "looks to be in use", "rollback", "last")
	grit(0, "cannot see", "rollback", "--force", "last")
}

// The release would take an entry with attributes for damage, and prune what it leads to.
func TestTheReleaseRefusesAStoreWithHardLinks(t *testing.T) {
	t.Parallel()
	released := testkit.Released(t)
	p := testkit.NewProject(t, "[servers.test.tools.sh]\n")
	p.Write("a", "1")
	old := p.Start(p.Command(released, "run", "--name", "test", "--", "testserver"))
	old.MustCall("sh", shScript("ln a b"))
	before := p.Picture(".")
	p.Guard().MustCall("sh", shScript("rm a b"))

	if m := old.Call("sh", shScript("touch c")); !strings.Contains(m.Text(), "upgrade grit") {
		t.Fatal(m.Line)
	}
	if out, err := p.Command(released, "snapshots", "prune").CombinedOutput(); err == nil {
		t.Fatalf("the release pruned: %s", out)
	}
	old.Close()
	p.Grit("snapshots", "verify")
	p.Grit("rollback", "last")
	p.WantPicture(".", before)
}

func TestWrapperStoppedDuringACapture(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[servers.test.tools.sh]\n[servers.test.tools.write]\ntimeout = \"2s\"\n")
	stopped, other := p.Guard(), p.Guard()
	stopped.MustCall("sh", shScript("echo 1 >a"))

	// The wrapper is stopped at its first read of a file that takes it a while.
	p.Write("large", "")
	p.Must(os.Truncate(p.Path("large"), 300<<20))
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	p.Must(err)
	defer unix.Close(events)
	_, err = unix.InotifyAddWatch(events, p.Path("large"), unix.IN_ACCESS)
	p.Must(err)
	pending := stopped.BeginCall("sh", shScript("true"))
	_, err = unix.Read(events, make([]byte, 256))
	p.Must(err)
	p.Must(stopped.Cmd.Process.Signal(syscall.SIGSTOP))
	holder := fmt.Sprintf("process %d, which is stopped", stopped.Cmd.Process.Pid)

	var commands []*testkit.Session
	for _, args := range [][]string{{"show", "last"}, {"rollback", "--dry-run", "last"}} {
		command := p.Start(p.Command("grit", args...))
		p.Eventually(args[0]+" names the holder", func() bool { return strings.Contains(command.Stderr(), holder) })
		commands = append(commands, command)
	}
	if m := other.Call("write", `{"path":"b"}`); m.Refusal().Step != "snapshot" || !strings.Contains(m.Text(), holder) {
		t.Fatal(m.Line)
	}
	p.Grit("pause")
	p.Grit("resume")
	p.Must(other.Cmd.Process.Signal(syscall.SIGTERM))
	other.Wait()

	p.Must(stopped.Cmd.Process.Signal(syscall.SIGCONT))
	if m := stopped.Reply(pending); m.Result.IsError {
		t.Fatal(m.Line)
	}
	for _, command := range commands {
		if err := command.Cmd.Wait(); err != nil {
			t.Fatalf("%v: %s", err, command.Stderr())
		}
	}
}
