package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// Clients close stdin, then send TERM, then KILL, as little as 2 s apart. These
// waits add up to under 4 s after the last reply, and under 1.5 s after a signal.
const (
	replyWait   = 3 * time.Second         // for the next reply, once the client has closed stdin
	exitWait    = 1500 * time.Millisecond // for an idle server to exit, once its stdin is closed
	shortWait   = 400 * time.Millisecond  // the same for a stuck one; and from TERM to KILL
	signalWait  = 600 * time.Millisecond  // for the server to act on a signal
	closingWait = 300 * time.Millisecond  // for the last replies to be taken, after a signal
)

// Run starts the server of the gate that open gives, and relays between it and a
// client on stdin and stdout until either side ends, ctx ends, or the process
// gets a signal to stop. It returns the server's exit status.
//
// If the server cannot be started, Run says why on stderr, and then, because
// clients hide stderr, in reply to every request until stdin ends. It returns
// that error.
func Run(ctx context.Context, open host.Opener, stdin io.Reader, stdout, stderr io.Writer) (status int, err error) {
	status, err = guard(ctx, open, stdin, stdout, stderr)
	if err == nil {
		return status, nil
	}
	fmt.Fprintln(stderr, hint.Describe(err))
	if !isTerminal(stdin) {
		refused := make(chan struct{})
		go func() {
			defer close(refused)
			refuseAll(stdin, rpc.NewWriter(stdout), err)
		}()
		select {
		case <-refused:
		case <-ctx.Done():
		}
	}
	return status, err
}

func guard(ctx context.Context, open host.Opener, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	// Signals are caught from before the server starts until the ledger is signed.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	// With SIGPIPE caught, a closed stdout is an error, and not sudden death.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)

	stop, cancel := awaitStop(ctx, signals)
	defer cancel()
	var status int
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		status, err = serve(stop, open, stdin, stdout, stderr)
	}()
	if stop.outlasts(stopLimit, done) {
		return 128 + int(stop.signal.(syscall.Signal)), nil
	}
	return status, err
}

func serve(stop *stopRequest, open host.Opener, stdin io.Reader, stdout, plainStderr io.Writer) (int, error) {
	stderr := &stderrWriter{out: plainStderr, stop: stop}
	r := newRelay(stdout, stderr)
	gate, err := open(host.Listener{Note: func(line string) { fmt.Fprintln(stderr, line) }, PolicyChanged: r.toolsChanged})
	if err != nil {
		return 0, err
	}
	defer func() {
		if err := gate.Close(); err != nil {
			fmt.Fprintln(stderr, hint.Describe(err))
		}
	}()
	launch, err := gate.Launch()
	if err != nil {
		return 0, err
	}
	r.opened = gate
	r.current.Store(&gate)
	if launch.Remote != nil {
		return 0, r.runRemote(launch, stdin, stop)
	}
	s, err := start(gate, launch, stderr, isTerminal(plainStderr))
	if err != nil {
		return 0, err
	}
	defer s.close()
	r.server = s.input
	return r.run(s, stdin, stop), nil
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func refuseAll(in io.Reader, out *rpc.Writer, cause error) {
	refuse := func(ids ...rpc.ID) {
		for _, id := range ids {
			_ = out.Send(errorReply(id, rpc.InternalError, cause)) // stderr has it too
		}
	}
	readLoop(in, func(m rpc.Message) {
		if m.ID != "" && m.Method != "" {
			refuse(m.ID)
		}
	}, func(fault *rpc.Fault) { refuse(fault.Requests...) })
}

// run relays until the connection ends in any way, and returns the server's exit status.
func (r *relay) run(s *server, stdin io.Reader, stop *stopRequest) int {
	serverDone, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(r.clientDone)
		readLoop(stdin, r.fromClient, r.clientFault)
	}()
	go func() {
		defer close(serverDone)
		readLoop(s, r.fromServer, r.serverFault)
	}()
	go func() {
		defer close(finished)
		r.finish(s, serverDone)
	}()

	select {
	case <-finished:
		return s.Wait()
	case <-stop.made:
	}
	r.stop(host.ErrStopped)
	s.Signal(stop.signal)
	within(signalWait, s.Done())
	s.Stop(shortWait)
	within(closingWait, finished) // a client that has stopped reading must not keep grit alive
	return s.Wait()
}

// within waits for done, for at most d.
func within(d time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// finish waits for either side to end, then stops the server and ends what was pending.
func (r *relay) finish(s *server, serverDone <-chan struct{}) {
	patience := exitWait
	select {
	case <-r.clientDone:
		idle := r.drain(serverDone) && within(replyWait, s.input.Flushed())
		if !idle {
			patience = shortWait
		}
	case <-s.input.Broken(): // it has closed its stdin, and may yet answer what it has read
		within(replyWait, serverDone)
		patience = shortWait
	case <-serverDone:
		patience = shortWait
	case <-s.Done():
	case <-r.ctx.Done():
	}
	s.Stdin.Close()
	exited := within(patience, s.Done())
	status := s.Stop(shortWait)
	s.expectEnd()
	<-serverDone

	cause := fmt.Errorf("the server exited with status %d", status)
	if !exited {
		cause = errors.New("the server stopped answering, and was ended")
	}
	r.mu.Lock()
	atStart := !r.heardFromServer && exited && status != 0 && r.ctx.Err() == nil
	r.mu.Unlock()
	if atStart {
		cause = s.diedAtStart(cause)
		fmt.Fprintln(r.stderr, hint.Describe(cause))
	}
	r.close(cause)
	if atStart { // the client's first request may be on its way, and should learn why
		within(shortWait, r.clientDone)
	}
}

// drain waits for the replies still in flight after the client has closed
// stdin, and reports whether all came. The server's stdin stays open meanwhile,
// because some servers drop their work when it ends.
func (r *relay) drain(serverDone <-chan struct{}) bool {
	for {
		inGrit, inServer := r.outstanding()
		if inGrit+inServer == 0 {
			return true
		}
		var silence <-chan time.Time
		if inServer > 0 { // what waits in grit has time limits of its own
			silence = time.After(replyWait)
		}
		select {
		case <-r.progress:
		case <-silence:
			return false
		case <-serverDone:
			return false
		case <-r.ctx.Done():
			return false
		}
	}
}
