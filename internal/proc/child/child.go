// Package child runs a server for the whole of its life, and leaves none of its
// descendants behind, however grit ends.
//
// The server runs below a keeper process, in a session of its own: a signal
// from the terminal, or to grit's process group, reaches it only by way of grit.
package child

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/grit-mcp/grit/internal/proc/child/keeper"
)

const (
	// orphanGrace is the time between TERM and KILL for what a server leaves behind.
	orphanGrace = 250 * time.Millisecond
	// maxWait bounds the wait for a process that KILL does not end, and for a
	// reader of stderr that has stopped reading.
	maxWait = 500 * time.Millisecond
)

// A Command says how to start a server.
type Command struct {
	Argv     []string
	Env      []string  // the whole environment; see Environ
	Stderr   io.Writer // written from one goroutine
	Terminal bool      // give the server a pty as its stderr

	// Confine, if set, rewrites the server's command to run in a sandbox.
	Confine func(*exec.Cmd) error

	// Prepare, if set, runs while the keeper starts, and is given its process id.
	// If it fails, the server does not start.
	Prepare func(keeper int) error
}

// A Process is a running server and its descendants. The caller closes the two
// pipes; Stdout can still be read to its end after the server has gone.
type Process struct {
	Stdin, Stdout *os.File

	control  *os.File // the socket to the keeper
	stopping sync.Once
	gone     chan struct{} // the keeper has exited, so the tree has
	done     chan struct{}
	status   int
}

// Done is closed when the server has exited, what it left behind has been
// ended, and its stderr has been passed on.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done, and returns the server's exit status: 128+n for signal n.
func (p *Process) Wait() int {
	<-p.done
	return p.status
}

// Signal sends sig to the server's process group, as a terminal would, so it
// also reaches a server behind a shell. After the exit it does nothing.
func (p *Process) Signal(sig os.Signal) {
	if n, ok := sig.(syscall.Signal); ok {
		p.order(byte(n))
	}
}

// Stop sends TERM to every descendant, and KILL to those left after grace. It
// returns as Wait does. Of several calls, the one that runs out first decides.
func (p *Process) Stop(grace time.Duration) int {
	p.stopping.Do(p.terminate)
	p.killAfter(grace)
	return p.Wait()
}

func (p *Process) terminate() {
	p.order(keeper.Tree | byte(syscall.SIGTERM))
	p.order(keeper.Tree | byte(syscall.SIGCONT)) // a stopped process cannot act on TERM
}

// order fails only when the keeper has gone, and then nothing is left to signal.
func (p *Process) order(b byte) { _, _ = p.control.Write([]byte{b}) }

func (p *Process) killAfter(grace time.Duration) {
	exited := waitFor(p.gone, grace)
	if exited {
		return
	}
	if conn, err := p.control.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
	_ = p.control.SetReadDeadline(time.Now().Add(maxWait))
}

// watch follows the server to its end. A launcher often dies of TERM before the
// server behind it has finished, so a Stop under way keeps its own grace.
func (p *Process) watch(keep *exec.Cmd, drained <-chan struct{}) {
	go func() {
		_ = keep.Wait()
		close(p.gone)
	}()
	status, err := p.receive()
	if err != nil {
		status = 128 + int(syscall.SIGKILL) // the keeper was killed, and the server with it
	}
	p.stopping.Do(func() {
		p.terminate()
		go p.killAfter(orphanGrace)
	})
	_, _ = p.receive() // This returns when the keeper exits, or maxWait runs out.
	p.control.Close()
	waitFor(drained, maxWait)
	p.status = status
	close(p.done)
}

func (p *Process) receive() (int, error) {
	var b [1]byte
	_, err := io.ReadFull(p.control, b[:])
	return int(b[0]), err
}

// waitFor reports whether the event came within the limit.
func waitFor(event <-chan struct{}, limit time.Duration) bool {
	select {
	case <-event:
		return true
	case <-time.After(limit):
		return false
	}
}
