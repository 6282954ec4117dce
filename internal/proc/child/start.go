package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/child/keeper"
)

// Start starts the server in the working directory, and returns once it runs.
func Start(c Command) (*Process, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return nil, hint.With(errors.New("there is no server command"), "put the server's command after --")
	}
	name := c.Argv[0]
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, unusable(name, errors.Unwrap(err))
	}
	cmd := &exec.Cmd{Path: path, Args: c.Argv, Env: append([]string{}, c.Env...), SysProcAttr: &syscall.SysProcAttr{}}
	if c.Confine != nil {
		if err := c.Confine(cmd); err != nil {
			return nil, err
		}
	}
	p, stderr, err := startKeeper(cmd, c.Terminal)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", name, err)
	}
	if c.Prepare != nil {
		if err := c.Prepare(cmd.Process.Pid); err != nil {
			for _, f := range []*os.File{p.control, p.Stdin, p.Stdout, stderr} {
				f.Close()
			}
			_ = cmd.Wait() // the keeper exits at the end of its orders
			return nil, err
		}
	}
	p.order(0)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer stderr.Close()
		// The server must not block, or die of SIGPIPE, because c.Stderr failed.
		_, _ = io.Copy(c.Stderr, stderr)
		_, _ = io.Copy(io.Discard, stderr)
	}()
	errno, err := p.receive()
	go p.watch(cmd, drained)
	if err == nil && errno == 0 {
		return p, nil
	}
	p.Stdin.Close()
	p.Stdout.Close()
	p.Wait()
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot start %s: the process that watches over it ended early", name)
	case syscall.Errno(errno) == syscall.ENOENT:
		return nil, hint.With(fmt.Errorf("cannot start %s: its interpreter is missing", path),
			"check its #! line, which must name an installed program and must not end in CRLF")
	}
	return nil, unusable(path, syscall.Errno(errno))
}

// startKeeper starts cmd below a keeper, which takes over its attributes.
func startKeeper(cmd *exec.Cmd, terminal bool) (p *Process, stderr *os.File, err error) {
	cmd.Args = append([]string{keeper.Name, cmd.Path}, cmd.Args...)
	cmd.Path, err = keeper.Self()
	if err != nil {
		return nil, nil, err
	}
	stdinPipe := func() (*os.File, *os.File, error) {
		r, w, err := os.Pipe()
		return w, r, err
	}
	stderrPipe := os.Pipe
	if terminal {
		stderrPipe = openTerminal
	}
	var ours, theirs [4]*os.File
	defer func() {
		for i := range ours {
			theirs[i].Close()
			if err != nil {
				ours[i].Close()
			}
		}
	}()
	for i, open := range []func() (*os.File, *os.File, error){stdinPipe, os.Pipe, stderrPipe, socketPair} {
		ours[i], theirs[i], err = open()
		if err != nil {
			return nil, nil, err
		}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = theirs[0], theirs[1], theirs[2], theirs[3:]
	cmd.SysProcAttr.Setsid = true
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	return &Process{Stdin: ours[0], Stdout: ours[1], control: ours[3], gone: make(chan struct{}), done: make(chan struct{})}, ours[2], nil
}

// openTerminal returns a raw pty, so that line endings are translated once, by
// the real terminal. Colour is not worth failing for: with no pty it gives a pipe.
func openTerminal() (ours, theirs *os.File, err error) {
	ours, theirs, err = pty.Open()
	if err != nil {
		return os.Pipe()
	}
	_, _ = term.MakeRaw(int(theirs.Fd()))
	_ = pty.InheritSize(os.Stderr, theirs)
	return ours, theirs, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	// If another child inherited our end, the keeper would not see grit die.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	err = syscall.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "grit"), err
}

// unusable explains why the command called name cannot run.
func unusable(name string, cause error) error {
	if e, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = e.Err
	}
	advice := "check the command after --"
	switch {
	case errors.Is(cause, exec.ErrNotFound):
		search := os.Getenv("PATH")
		cause = fmt.Errorf("no such program on PATH (%s)", search)
		advice = "install it, give its full path, or set PATH in the server's env in the client's configuration"
		if strings.Contains(name, " ") {
			advice = "give the program and each of its arguments as separate words"
		}
		for _, dir := range filepath.SplitList(search) {
			file := filepath.Join(dir, name)
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				cause = fmt.Errorf("%s, on PATH (%s), is not executable", file, search)
				advice = "make it executable with chmod +x"
				break
			}
		}
	case errors.Is(cause, exec.ErrDot):
		cause = fmt.Errorf("it is found only through a relative entry of PATH (%s)", os.Getenv("PATH"))
		advice = "give its path, such as ./" + name
	case errors.Is(cause, fs.ErrNotExist) && !filepath.IsAbs(name):
		dir, _ := os.Getwd()
		advice = "give its full path; a relative one starts at " + dir
	case errors.Is(cause, fs.ErrPermission):
		advice = "make it executable with chmod +x, or put its interpreter before it"
	case errors.Is(cause, syscall.ENOEXEC):
		advice = "start a script with a #! line, or put its interpreter before it"
	}
	return hint.With(fmt.Errorf("cannot start %s: %w", name, cause), "%s", advice)
}
