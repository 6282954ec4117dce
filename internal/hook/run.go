package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

const (
	// maxGrowth is how much more a hook may print than it was given.
	maxGrowth = 16 << 20
	maxStderr = 1 << 10
	// pipeGrace is how long something that the hook left running may keep its pipes open.
	pipeGrace = time.Second
)

var (
	errTimeout = errors.New("timed out")
	errTooLong = fmt.Errorf("it printed over %d MiB more than it read", maxGrowth>>20)
)

// Run runs h in the project's root, if it is trusted as it now stands. An error
// means that the call must be blocked. The hook's process group ends with it.
func (r *Runner) Run(ctx context.Context, h Hook, in Input) (Output, error) {
	if err := r.Check(h); err != nil {
		return Output{}, err
	}
	input, err := in.encode()
	if err != nil {
		return Output{}, fmt.Errorf("cannot pass the call to hook %s: %w", h, err)
	}
	printed, err := execute(ctx, h, r.root, input)
	switch {
	case errors.Is(err, errTimeout):
		return Output{}, hint.With(fmt.Errorf("hook %s timed out after %v", h, h.Timeout),
			"make the hook faster, or raise its timeout in the policy")
	case err != nil:
		return Output{}, hint.With(fmt.Errorf("hook %s failed: %w", h, err),
			"run the hook by hand in the project's root, with a call on its standard input")
	}
	out, err := parse(printed, h.When == "after")
	if err != nil {
		return Output{}, hint.With(fmt.Errorf("hook %s gave bad output: %.300s", h, err),
			`a hook prints one JSON object, such as {"action":"continue"}, and anything else on stderr`)
	}
	return out, nil
}

func execute(ctx context.Context, h Hook, dir string, input []byte) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(h.Timeout, func() { stop(errTimeout) }).Stop()

	stdout := capped{room: len(input) + maxGrowth, overflow: func() { stop(errTooLong) }}
	stderr := capped{room: maxStderr, overflow: func() {}}
	cmd := groupCommand(ctx, dir, h.Command, ownGroup())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.WaitDelay = pipeGrace

	// The parent-death signal follows the thread that started the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	err := cmd.Wait()
	_ = cmd.Cancel() // This fails if nothing is left in the group.
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.data, nil
	}
	if said := bytes.TrimSpace(stderr.data); len(said) > 0 {
		return nil, fmt.Errorf("%w: %q", err, said)
	}
	return nil, err
}

// groupCommand returns a command that sees none of grit's variables, which hold
// the master key. attributes must give it a process group, all of which ends with ctx.
func groupCommand(ctx context.Context, dir string, argv []string, attributes *syscall.SysProcAttr) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "GRIT_") })
	cmd.SysProcAttr = attributes
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// capped keeps the start of what is written to it, and never blocks the writer.
type capped struct {
	data     []byte
	room     int
	overflow func()
}

func (c *capped) Write(p []byte) (int, error) {
	n := min(len(p), c.room)
	c.data, c.room = append(c.data, p[:n]...), c.room-n
	if n < len(p) {
		c.overflow()
	}
	return len(p), nil
}
