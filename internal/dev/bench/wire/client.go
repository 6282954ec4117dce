package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// A client makes sequential calls. It reads each reply to its end, and does not decode it.
type client struct {
	cmd   *exec.Cmd
	in    io.WriteCloser
	out   *bufio.Reader
	calls int
	first time.Duration // from the start to the reply to initialize
}

func start(cmd *exec.Cmd) (c *client, err error) {
	c = &client{cmd: cmd}
	if c.in, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.out, cmd.Stderr = bufio.NewReaderSize(out, 1<<20), os.Stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_, err = c.exchange([]byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",`+
		`"capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`+"\n"), 0)
	c.first = time.Since(began)
	if err == nil {
		_, err = io.WriteString(c.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	}
	return c, err
}

// call times one call for length bytes of the corpus.
func (c *client) call(tool string, offset, length int) (time.Duration, error) {
	c.calls++
	return c.exchange(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,`+
		`"arguments":{"path":"src/main.go","offset":%d,"length":%d}}}`+"\n", c.calls, tool, offset, length), length)
}

// list asks for the tools, as a client does before it calls one. That pins them.
func (c *client) list() error {
	_, err := c.exchange([]byte(`{"jsonrpc":"2.0","id":"list","method":"tools/list"}`+"\n"), 0)
	return err
}

// write makes a call whose arguments carry content.
func (c *client) write(content []byte) error {
	c.calls++
	_, err := c.exchange(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"write",`+
		`"arguments":{"path":"src/main.go","content":%s}}}`+"\n", c.calls, rawjson.Quote(string(content))), 0)
	return err
}

// exchange fails if the reply is an error or far too short: a refusal must not count as speed.
func (c *client) exchange(request []byte, length int) (time.Duration, error) {
	began := time.Now()
	if _, err := c.in.Write(request); err != nil {
		return 0, err
	}
	for size := 0; ; {
		part, err := c.out.ReadSlice('\n')
		if size += len(part); errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		took := time.Since(began)
		if err == nil && (size < length/2 || size < 4096 && (bytes.Contains(part, []byte(`"isError":true`)) || bytes.Contains(part, []byte(`,"error":{`)))) {
			err = fmt.Errorf("the call failed: %.500s", part)
		}
		return took, err
	}
}

// memory returns a field of /proc/PID/status, such as VmRSS, in bytes.
func memory(cmd *exec.Cmd, field string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kB, err := strconv.Atoi(number)
	return kB << 10, err
}

func (c *client) close() error { return errors.Join(c.in.Close(), c.cmd.Wait()) }
