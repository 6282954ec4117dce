package relay

import (
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/proc/child"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// A server is the running child.
type server struct {
	*child.Process
	input   *rpc.Queue
	sandbox *contain.Sandbox // nil if that is off
	stderr  io.Closer
	leave   func()
	unmark  func()
}

// start starts the server with the environment and the sandbox that the policy
// gives it now, and records that.
func start(gate host.Gate, launch host.Launch, stderr io.Writer, terminal bool) (_ *server, err error) {
	masked := launch.MaskStream(stderr)
	s := &server{sandbox: launch.Sandbox, stderr: masked, leave: func() {}}
	var enforcement contain.Enforcement
	s.Process, err = child.Start(child.Command{
		Argv: launch.Command, Env: launch.Env, Stderr: masked, Terminal: terminal,
		Prepare: func(keeper int) (err error) {
			err = launch.OpenLedger()
			if err == nil {
				s.unmark, err = launch.Mark(keeper)
			}
			return err
		},
		Confine: func(cmd *exec.Cmd) (err error) {
			cmd.Dir = launch.Dir
			if s.sandbox != nil {
				enforcement, err = s.sandbox.Confine(cmd)
			}
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	if len(enforcement.Missing) > 0 {
		gate.Notef("the sandbox cannot enforce: %s", strings.Join(enforcement.Missing, "; "))
	}
	leave, err := launch.Started(enforcement)
	if err != nil {
		s.Stop(0)
		s.close()
		return nil, err
	}
	s.leave, s.input = leave, rpc.NewQueue(s.Stdin)
	return s, nil
}

// Read reads the server's stdout.
func (s *server) Read(p []byte) (int, error) {
	select {
	case <-s.Done():
		s.expectEnd()
	default:
	}
	return s.Stdout.Read(p)
}

// expectEnd bounds the wait for more output from a server that has gone, since
// a process out of grit's reach may hold the pipe open.
func (s *server) expectEnd() {
	_ = s.Stdout.SetReadDeadline(time.Now().Add(shortWait)) // it fails only once the pipe is closed
}

func (s *server) diedAtStart(err error) error {
	if s.sandbox != nil {
		return hint.With(err, "%s", s.sandbox.Advice())
	}
	return hint.With(err, "run its command in a terminal, without grit, to see why")
}

func (s *server) close() {
	s.Stdin.Close()
	s.Stdout.Close()
	s.stderr.Close()
	s.leave()
	s.unmark()
}
