//go:build stress && linux

package stress

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// patience bounds every wait, so that a hang fails its test. It measures nothing.
const patience = 5 * time.Minute

// A fate is what becomes of an op. The zero value lets it go ahead.
type fate struct {
	errno unix.Errno
	kill  bool
	tear  bool // a write stores half of its bytes first
}

// A judge sees one op at a time, while its caller waits.
type judge func(op) fate

// A process is a grit whose every change to the test's files, and its server's, goes before a judge.
type process struct {
	project *testkit.Project
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	stderr  bytes.Buffer
	gone    chan struct{} // closed once it and all its descendants have ended
	calls   int

	mu     sync.Mutex
	judge  judge
	killed bool
	writer uint32 // the server's thread that last changed a file
}

func start(project *testkit.Project, j judge, args ...string) *process {
	project.T.Helper()
	p := &process{project: project, judge: j, gone: make(chan struct{})}
	p.cmd = project.Command("tap", append([]string{"grit"}, args...)...)
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	project.Must(err)
	defer unix.Close(sockets[0])
	p.cmd.ExtraFiles, p.cmd.Stderr = []*os.File{os.NewFile(uintptr(sockets[1]), "tap")}, &p.stderr
	p.stdin, err = p.cmd.StdinPipe()
	project.Must(err)
	stdout, err := p.cmd.StdoutPipe()
	project.Must(err)
	p.stdout = bufio.NewReader(stdout)
	err = p.cmd.Start()
	p.cmd.ExtraFiles[0].Close()
	project.Must(err)

	rights := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(sockets[0], make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	project.Must(err)
	messages, _ := unix.ParseSocketControlMessage(rights[:n])
	if len(messages) == 0 {
		p.cmd.Wait()
		project.T.Fatalf("cannot tap a process: %s", &p.stderr)
	}
	listener, err := unix.ParseUnixRights(&messages[0])
	project.Must(err)
	go p.supervise(listener[0])
	return p
}

// supervise returns when the kernel says that no process is under the filter any more.
func (p *process) supervise(listener int) {
	defer close(p.gone)
	defer unix.Close(listener)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		unix.Poll(ready, -1)
		var n notice
		if ready[0].Revents&unix.POLLHUP != 0 {
			return
		} else if ready[0].Revents&unix.POLLIN != 0 && ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) == nil {
			p.mu.Lock()
			n.answer(listener, p.decide(&n))
			p.mu.Unlock()
		}
	}
}

func (p *process) decide(n *notice) unix.Errno {
	if p.killed {
		return unix.EIO
	}
	o := n.op()
	if !o.under(filepath.Dir(p.project.Dir)) {
		return 0
	}
	var f fate
	if p.judge != nil {
		_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", p.cmd.Process.Pid, n.thread))
		o.byServer = err != nil
		f = p.judge(o)
	}
	if f.tear && o.verb == writes && !o.byServer {
		if err := n.writeHalf(); err != nil {
			p.project.T.Errorf("cannot tear a %s: %v", o, err)
		}
	}
	switch {
	case f.kill:
		p.killLocked()
		return unix.EIO
	case o.byServer:
		p.writer = n.thread
	}
	return f.errno
}

func (p *process) setJudge(j judge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.judge = j
}

// kill sends SIGKILL to grit alone.
func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.killLocked()
}

// killLocked lets the server's last op finish, and decide lets no other begin. A
// write that lands after grit has died is one that no call can be sure to measure.
func (p *process) killLocked() {
	for p.writer != 0 {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.writer))
		if !bytes.Contains(stat, []byte(") R ")) && !bytes.Contains(stat, []byte(") D ")) {
			break
		}
		time.Sleep(100 * time.Microsecond)
	}
	p.killed = true
	p.cmd.Process.Kill()
}

// guard ends a process that hangs, and fails the test.
func (p *process) guard() (stop func() bool) {
	return time.AfterFunc(patience, func() {
		p.project.T.Errorf("%q hangs", p.cmd.Args)
		p.cmd.Process.Signal(unix.SIGABRT)
	}).Stop
}

// call makes a tool call, and reports whether an answer came.
func (p *process) call(tool, arguments string) (testkit.Message, bool) {
	defer p.guard()()
	p.calls++
	fmt.Fprintf(p.stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", p.calls, tool, arguments)
	for {
		line, err := p.stdout.ReadString('\n')
		m := testkit.Message{Line: line}
		if err != nil {
			return m, false
		}
		if p.project.Must(json.Unmarshal([]byte(line), &m)); m.Method == "" {
			return m, true
		}
	}
}

// An ending is how a process ended.
type ending struct {
	status int
	killed bool
	output string
}

// finish gives the process the last of its input, and waits until it has left no process behind.
func (p *process) finish(input string) ending {
	p.project.T.Helper()
	defer p.guard()()
	io.WriteString(p.stdin, input)
	p.stdin.Close()
	stdout, _ := io.ReadAll(p.stdout)
	p.cmd.Wait()
	select {
	case <-p.gone:
	case <-time.After(patience):
		p.project.T.Fatalf("%q left a process behind", p.cmd.Args)
	}
	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ending{p.cmd.ProcessState.ExitCode(), status.Signal() == unix.SIGKILL, string(stdout) + p.stderr.String()}
}
