package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// Nothing ever reads the pipe, so a wrapper that waited for it would never end.
func TestTermEndsAWrapperWhoseStderrIsFull(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[servers.test.tools.\"*\"]\nmutates = false\n")
	unread, stderr, err := os.Pipe()
	p.Must(err)
	defer unread.Close()
	defer stderr.Close()
	cmd := p.Command("grit", "run", "--name", "test", "--", "testserver")
	cmd.Stderr = stderr
	s := p.Start(cmd)
	s.MustCall("echo", "{}")
	s.BeginCall("stderr", `{"bytes":4000000}`)
	p.Eventually("the call", func() bool { return len(p.Log()) == 2 })
	// A line that is no message makes grit itself write there too.
	s.BeginCall("raw", `{"lines":["not a message"]}`)
	p.Eventually("the next", func() bool { return len(p.Log()) == 3 })
	p.Must(cmd.Process.Signal(syscall.SIGTERM))
	s.Wait()
	if report := p.Grit("audit", "verify"); !strings.HasPrefix(report, "ok") || p.Log()[1].Outcome != "interrupted" {
		t.Errorf("%s%s", report, p.Grit("log"))
	}
}

// A store that another process has locked stands for any long work at the end, such as a prune.
func TestTermEndsAWrapperThatIsClosingItsStore(t *testing.T) {
	t.Parallel()
	for _, stdinFirst := range []bool{false, true} {
		p := testkit.NewProject(t, ownFilesPolicy)
		s := p.Guard()
		s.MustCall("write", `{"path":"a","content":"text"}`)
		lock, err := os.Open(p.Path(".grit/snapshots/lock"))
		p.Must(err)
		p.Must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
		if stdinFirst {
			s.Stdin.Close()
			p.Eventually("the server's end", func() bool { return !strings.Contains(p.Grit("status", "--json"), `"pid"`) })
		}
		p.Must(s.Cmd.Process.Signal(syscall.SIGTERM))
		s.Wait()
		// The store gives up on a stalled holder by itself in the end, and says so.
		if strings.Contains(s.Stderr(), "lock") {
			t.Errorf("the wrapper waited for the store: %s", s.Stderr())
		}
		lock.Close()
		p.Grit("audit", "verify")
		p.Grit("rollback", "last")
		p.WantFile("a", testkit.Absent)
	}
}

func TestAServerThatCannotStartAfterAKilledWriteGetsTheUsualReply(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, ownFilesPolicy)
	killed := p.Guard()
	killed.BeginCall("sh", script("echo text >a; sleep 60"))
	p.Eventually("the write", func() bool { return p.Read("a") == "text\n" })
	p.Must(killed.Cmd.Process.Kill())
	killed.Wait()

	s := p.Start(p.Command("grit", "run", "--name", "test", "--", "no-such-program"))
	if m := s.Request("initialize", "{}"); m.Error == nil || !strings.Contains(m.Text(), "no-such-program") {
		t.Error(m.Line)
	}
	if s.Close(); strings.Contains(s.Stderr(), "panic") {
		t.Error(s.Stderr())
	}
	p.Grit("rollback", "--force", "last")
	p.WantFile("a", testkit.Absent)
}
