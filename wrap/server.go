package wrap

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/child"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

// A server is the running child.
type server struct {
	*child.Process
	sandbox *contain.Sandbox // nil if that is off
	stderr  io.Closer
	leave   func()
}

// start opens the ledger, starts the server with the environment and the sandbox
// that the policy gives it now, and records that.
func (g *Gate) start(stderr io.Writer) (*server, error) {
	r := g.rules.Load()
	g.started = &r.server.Child
	secrets := map[string]string{}
	for variable, name := range g.started.SecretEnv {
		value, err := g.secret(name)
		if err != nil {
			return nil, err
		}
		secrets[variable] = value
	}
	sandbox, err := sandboxFor(g.project, r.Policy, r.server)
	if err != nil {
		return nil, err
	}

	masked := g.scanner.Writer(stderr)
	s := &server{sandbox: sandbox, stderr: masked, leave: func() {}}
	var enforcement contain.Enforcement
	s.Process, err = child.Start(child.Command{
		Argv: g.config.Command, Env: child.Environ(os.Environ(), g.started.InheritEnv, secrets),
		Stderr: masked, Terminal: isTerminal(stderr), Prepare: g.openLedger,
		Confine: func(cmd *exec.Cmd) (err error) {
			if cmd.Dir = g.config.Dir; sandbox != nil {
				enforcement, err = sandbox.Confine(cmd)
			}
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	if len(enforcement.Missing) > 0 {
		g.notef("the sandbox cannot enforce: %s", strings.Join(enforcement.Missing, "; "))
	}
	if err := g.announce(s, r, enforcement); err != nil {
		s.Stop(0)
		s.close()
		return nil, err
	}
	return s, nil
}

// announce puts the server in the ledger, and among those that `grit status` shows.
func (g *Gate) announce(s *server, r *rules, e contain.Enforcement) error {
	record := ledger.Record{Kind: ledger.KindStart, Agent: g.agent, Server: g.name, Policy: r.Hash, Enforced: e.Enforced, Lacking: e.Missing}
	// A secret is often known only by the flag before it, so the words are masked together.
	record.Command = strings.Split(g.mask(strings.Join(g.config.Command, "\t")), "\t")
	if _, err := g.ledger.Append(&record); err != nil {
		return err
	}
	leave, err := g.state.Register(state.Wrapper{Agent: g.agent, Server: g.name, Monitor: g.config.Monitor, Enforced: e.Enforced, Lacking: e.Missing})
	if err == nil {
		s.leave = leave
	}
	return err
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
}
