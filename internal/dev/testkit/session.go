package testkit

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Session is a raw client of one running command.
type Session struct {
	Cmd   *exec.Cmd
	Stdin io.WriteCloser

	p                *Project
	lines            chan string
	skipped          []Message
	lastID           int
	stderr, received string // file names
}

// Guard starts the test server, named "test", behind `grit run` with these flags.
func (p *Project) Guard(flags ...string) *Session {
	p.T.Helper()
	received := filepath.Join(p.T.TempDir(), "received")
	args := slices.Concat([]string{"run", "--name", "test"}, flags, []string{"--", "testserver", "-log", received, "-tools", p.ToolsFile()})
	s := p.Start(p.Command("grit", args...))
	s.received = received
	return s
}

// ToolsFile is the file that, if it exists, Guard's server returns for tools/list.
func (p *Project) ToolsFile() string { return filepath.Join(p.Out, "tools.json") }

// Start starts cmd, and kills it when the test ends.
func (p *Project) Start(cmd *exec.Cmd) *Session {
	p.T.Helper()
	s := &Session{Cmd: cmd, p: p, lines: make(chan string, 1<<14), stderr: filepath.Join(p.T.TempDir(), "stderr")}
	stderr, err := os.Create(s.stderr)
	p.Must(err)
	defer stderr.Close()
	stdout, w, err := os.Pipe()
	p.Must(err)
	defer w.Close()
	s.Stdin, err = cmd.StdinPipe()
	p.Must(err)
	cmd.Stdout = w
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}
	p.Must(cmd.Start())
	p.T.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
		if text := s.Stderr(); strings.Contains(text, "WARNING: DATA RACE") || p.T.Failed() {
			p.T.Errorf("stderr of %s:\n%.8000s", cmd.Path, text)
		}
	})
	go func() {
		defer close(s.lines)
		defer stdout.Close()
		for r := bufio.NewReader(stdout); ; {
			line, err := r.ReadString('\n')
			if err != nil {
				return
			}
			s.lines <- line[:len(line)-1]
		}
	}()
	return s
}

// A Message is a line that the client got.
type Message struct {
	Line   string `json:"-"`
	ID     json.RawMessage
	Method string
	Result struct {
		Content                  []struct{ Text string }
		IsError                  bool
		ResultType, RequestState string
		Tools                    []struct{ Name, Description string }
		Meta                     struct {
			Refusal Refusal `json:"grit/refusal"`
		} `json:"_meta"`
	}
	Error *struct {
		Code    int
		Message string
	}
}

// A Refusal is what grit says of a call that it refused.
type Refusal struct{ ID, Step, Reason string }

// Refusal returns the refusal in a tool result, or the zero value.
func (m Message) Refusal() Refusal { return m.Result.Meta.Refusal }

// Text returns a tool result's text blocks, one to a line, or an error's message.
func (m Message) Text() string {
	if m.Error != nil {
		return m.Error.Message
	}
	var blocks []string
	for _, block := range m.Result.Content {
		blocks = append(blocks, block.Text)
	}
	return strings.Join(blocks, "\n")
}

// Send writes line, and a line ending.
func (s *Session) Send(line string) {
	s.p.T.Helper()
	_, err := io.WriteString(s.Stdin, line+"\n")
	s.p.Must(err)
}

// Begin sends a request, and returns its id.
func (s *Session) Begin(method, params string) string {
	s.p.T.Helper()
	s.lastID++
	s.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, s.lastID, method, params))
	return strconv.Itoa(s.lastID)
}

// BeginCall sends a tool call, and returns its id.
func (s *Session) BeginCall(tool, arguments string) string {
	s.p.T.Helper()
	return s.Begin("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// Request sends a request, and waits for its reply.
func (s *Session) Request(method, params string) Message {
	s.p.T.Helper()
	return s.Reply(s.Begin(method, params))
}

// Call sends a tool call, and waits for its reply.
func (s *Session) Call(tool, arguments string) Message {
	s.p.T.Helper()
	return s.Reply(s.BeginCall(tool, arguments))
}

// MustCall is Call for a call that must succeed. It returns the text.
func (s *Session) MustCall(tool, arguments string) string {
	s.p.T.Helper()
	m := s.Call(tool, arguments)
	if m.Error != nil || m.Result.IsError {
		s.p.T.Fatalf("%s failed: %.2000s", tool, m.Line)
	}
	return m.Text()
}

// Reply waits for the reply with this id, written as in JSON.
func (s *Session) Reply(id string) Message {
	s.p.T.Helper()
	return s.Await(func(m Message) bool { return m.Method == "" && string(m.ID) == id })
}

// Await returns the first message not yet taken that matches.
func (s *Session) Await(match func(Message) bool) Message {
	s.p.T.Helper()
	for i := 0; ; i++ {
		if i == len(s.skipped) && !s.read() {
			s.p.T.Fatalf("the output ended; not taken: %.500v", s.skipped)
		}
		if m := s.skipped[i]; match(m) {
			s.skipped = slices.Delete(s.skipped, i, i+1)
			return m
		}
	}
}

func (s *Session) read() bool {
	s.p.T.Helper()
	select {
	case line, ok := <-s.lines:
		if ok {
			m := Message{Line: line}
			if !json.Valid([]byte(line)) {
				s.p.T.Fatalf("the client got invalid JSON: %.500q", line)
			}
			_ = json.Unmarshal([]byte(line), &m) // a field of another type stays empty
			s.skipped = append(s.skipped, m)
		}
		return ok
	case <-time.After(patience):
		s.p.T.Fatalf("no message came; not taken: %.500v", s.skipped)
		return false
	}
}

// Close closes stdin, and is then Wait.
func (s *Session) Close() (status int, rest []Message) {
	s.p.T.Helper()
	s.Stdin.Close()
	return s.Wait()
}

// Wait waits for the command to end. It returns the exit status, and the messages not yet taken.
func (s *Session) Wait() (status int, rest []Message) {
	s.p.T.Helper()
	for more := true; more; {
		more = s.read()
	}
	_ = s.Cmd.Wait() // the status says it
	return s.Cmd.ProcessState.ExitCode(), s.skipped
}

// Stderr returns what the command has written there so far.
func (s *Session) Stderr() string { return s.p.Read(s.stderr) }

// Received returns every line that Guard's server has been sent so far.
func (s *Session) Received() string { return strings.TrimPrefix(s.p.Read(s.received), Absent) }

// Quote returns s as a JSON string.
func Quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}
