package undo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

type client struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
	id  int
}

// connect starts a server and waits until it has answered, so that start-up is in no figure.
func (b *bench) connect(name string, args ...string) *client {
	c := &client{cmd: b.command(name, args...)}
	c.cmd.Stderr = os.Stderr
	b.do(func() (err error) {
		c.in, err = c.cmd.StdinPipe()
		if err != nil {
			return err
		}
		out, err := c.cmd.StdoutPipe()
		c.out = bufio.NewReader(out)
		if err == nil {
			err = c.cmd.Start()
		}
		if err != nil {
			return err
		}
		return c.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, "serverInfo")
	})
	return c
}

func (c *client) request(method, params, want string) error {
	c.id++
	if _, err := fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.id, method, params); err != nil {
		return err
	}
	reply, err := c.out.ReadString('\n')
	if err == nil && !strings.Contains(reply, want) {
		err = fmt.Errorf("%s failed: %s", method, reply)
	}
	return err
}

// write times one call that changes a line of the edited file.
func (b *bench) write(c *client) time.Duration {
	params := `{"name":"write","arguments":{"path":` + testkit.Quote(b.path("tree", b.edited)) + `,"content":` + testkit.Quote(b.next()) + `}}`
	return b.do(func() error { return c.request("tools/call", params, `"text":"written"`) })
}

// peakMemory asks the kernel while the process lives: its rusage would include this program's own peak.
func (c *client) peakMemory() string {
	if c.cmd.Process == nil || peakOf(c.cmd.Process.Pid) == 0 {
		return "not measured"
	}
	return megabytes(peakOf(c.cmd.Process.Pid))
}

// peakOf returns the most memory that a living process has used, or 0.
func peakOf(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}

func (c *client) close() error {
	if c.cmd.Process == nil {
		return nil
	}
	return errors.Join(c.in.Close(), c.cmd.Wait())
}
