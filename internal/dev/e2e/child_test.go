package e2e

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func startScript(p *testkit.Project, script string) *testkit.Session {
	return p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", script))
}

func TestChildExitStatus(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]int{"exit 0": 0, "exit 42": 42, "kill -KILL $$": 137, "sleep 600 & exit 3": 3} {
		if status, _ := startScript(testkit.NewProject(t, ""), script).Close(); status != want {
			t.Errorf("%s: status %d, want %d", script, status, want)
		}
	}
}

func TestChildStderr(t *testing.T) {
	t.Parallel()
	s := startScript(testkit.NewProject(t, ""), `head -c 262144 /dev/zero | tr '\0' '#' >&2; testserver; printf 'last words' >&2`)
	s.Request("ping", "{}")
	s.Close()
	if got := s.Stderr(); !strings.Contains(got, strings.Repeat("#", 262144)) || !strings.Contains(got, "last words") {
		t.Errorf("stderr has %d bytes, and ends %q", len(got), got[max(0, len(got)-40):])
	}
}

func TestChildTerminal(t *testing.T) {
	t.Parallel()
	const script = `for fd in 0 1 2; do if [ -t $fd ]; then echo "terminal $fd" >&2; fi; done; testserver`
	p := testkit.NewProject(t, "")
	screen, terminal, err := pty.Open()
	p.Must(err)
	defer screen.Close()
	cmd := p.Command("grit", "run", "--name", "test", "--", "sh", "-c", script)
	cmd.Stderr = terminal
	s := p.Start(cmd)
	terminal.Close()
	s.Request("ping", "{}")
	s.Close()
	if shown, _ := io.ReadAll(screen); strings.Count(string(shown), "terminal ") != 1 || !strings.Contains(string(shown), "terminal 2\r\n") {
		t.Errorf("the terminal shows %q", shown)
	}

	s = startScript(p, script)
	s.Request("ping", "{}")
	if s.Close(); strings.Contains(s.Stderr(), "terminal ") {
		t.Errorf("with stderr in a file: %q", s.Stderr())
	}
}

func TestChildGetsSignals(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
		t.Run(name, func(t *testing.T) {
			p := testkit.NewProject(t, "")
			// grit also closes stdin, and that may arrive first: the loop outlives it.
			s := startScript(p, `trap 'trap "" TERM; echo `+name+` >got; exit 9' `+name+`; testserver; while :; do sleep 0.05; done`)
			s.Request("ping", "{}")
			p.Must(s.Cmd.Process.Signal(sig))
			if status, _ := s.Wait(); status != 9 {
				t.Errorf("status %d", status)
			}
			p.WantFile("got", name+"\n")
		})
	}
}

func TestChildEnvironment(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{"": "a b \n", "[servers.test]\ninherit_env = [\"APP_*\", \"GRIT_*\"]": "a  \n"} {
		p := testkit.NewProject(t, policy)
		p.Env = []string{"APP_ONE=a", "OTHER=b", "GRIT_SOMETHING=c"}
		startScript(p, `echo "$APP_ONE $OTHER $GRIT_SOMETHING" >seen`).Close()
		p.WantFile("seen", want)
	}
}

func TestNoDescendantOutlivesGrit(t *testing.T) {
	t.Parallel()
	// Every descendant inherits the FIFO's writing end, so it ends when they all have.
	tree := `exec 9>alive; trap "" TERM HUP; sleep 600 & (sleep 600 &); `
	if runtime.GOOS == "linux" {
		tree += `(setsid sh -c 'sleep 600 &' &); `
	}
	tree += `echo >ready; `
	for name, c := range map[string]struct {
		server string
		end    func(*testkit.Session)
	}{
		"KILL":             {"sleep 600", func(s *testkit.Session) { s.Cmd.Process.Kill() }},
		"KILL to a group":  {"sleep 600", func(s *testkit.Session) { syscall.Kill(-s.Cmd.Process.Pid, syscall.SIGKILL) }},
		"TERM":             {"sleep 600", func(s *testkit.Session) { s.Cmd.Process.Signal(syscall.SIGTERM) }},
		"stdin closes":     {"sleep 600", func(s *testkit.Session) { s.Stdin.Close() }},
		"the server exits": {"read line", func(s *testkit.Session) { s.Begin("ping", "{}") }},
	} {
		for _, sandbox := range []string{"off", "auto"} {
			t.Run(name+"/sandbox "+sandbox, func(t *testing.T) {
				t.Parallel()
				p := testkit.NewProject(t, "[servers.test]\nsandbox = \""+sandbox+"\"\n[servers.test.tools.act]")
				p.Must(syscall.Mkfifo(p.Path("alive"), 0o600))
				alive, err := syscall.Open(p.Path("alive"), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
				p.Must(err)
				defer syscall.Close(alive)
				held := func() bool {
					_, err := syscall.Read(alive, make([]byte, 1))
					return errors.Is(err, syscall.EAGAIN)
				}
				cmd := p.Command("grit", "run", "--name", "test", "--", "sh", "-c", tree+c.server)
				cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				s := p.Start(cmd)
				p.Eventually("the tree to start", func() bool { return p.Read("ready") != testkit.Absent && held() })
				c.end(s)
				p.Eventually("the tree to end", func() bool { return !held() })
			})
		}
	}
}
