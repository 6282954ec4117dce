package cli

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// A pager is a command's standard output: buffered, and on a terminal passed through $PAGER, as git does.
type pager struct {
	buffer *bufio.Writer
	err    error // of the first write that failed
	cmd    *exec.Cmd
	input  io.Closer
}

func openPager(wanted bool) *pager {
	direct := &pager{buffer: bufio.NewWriterSize(os.Stdout, 32<<10)}
	if !wanted || !isTerminal(os.Stdout) {
		return direct
	}
	cmd := exec.Command("less")
	if command, set := os.LookupEnv("PAGER"); set {
		if command == "" {
			return direct
		}
		cmd = exec.Command("sh", "-c", command)
	}
	// With these, less shows colours, and gets out of the way of what fits on one screen.
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil { // a machine need not have less
		return direct
	}
	// Ctrl-C is the pager's to handle. If grit ended first, the shell and the pager would share the terminal.
	signal.Ignore(os.Interrupt)
	return &pager{buffer: bufio.NewWriter(input), cmd: cmd, input: input}
}

func (p *pager) Write(data []byte) (n int, err error) {
	n, p.err = p.buffer.Write(data)
	return n, p.err
}

func (p *pager) flush() error {
	p.err = p.buffer.Flush()
	return p.err
}

// close waits for the pager, and returns the command's error. That the reader has seen enough is none.
func (p *pager) close(err error) error {
	flushErr := p.flush()
	if err == nil {
		err = flushErr
	}
	if p.cmd != nil {
		_ = p.input.Close() // the pager may have gone already
		_ = p.cmd.Wait()    // it has said what went wrong, if anything did
	}
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
