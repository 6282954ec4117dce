package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxNotices = 8
	// A notifier may stay until the person has clicked on its notice.
	noticeTimeout = 15 * time.Minute
)

// A Notifier runs the command that tells a person of a held call. The zero value is ready.
type Notifier struct{ running atomic.Int32 }

// Notify starts command with line as its last argument, and does not wait for
// it. The command is in a session of its own, so that it outlives a host that
// ends at once. It starts in the root folder, where no agent's file can stand in
// for one that it loads. A failure goes to report, from any goroutine.
func (n *Notifier) Notify(command []string, line string, report func(error)) {
	fail := func(err error) { report(fmt.Errorf("the notify command %s failed: %w", command[0], err)) }
	if n.running.Add(1) > maxNotices {
		n.running.Add(-1)
		fail(errors.New("it is still running for earlier calls"))
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	cmd := groupCommand(ctx, "/", append(slices.Clone(command), line), &syscall.SysProcAttr{Setsid: true})
	finish := func(err error) {
		cancel()
		n.running.Add(-1)
		if err != nil {
			fail(err)
		}
	}
	if err := cmd.Start(); err != nil {
		finish(err)
		return
	}
	go func() { finish(cmd.Wait()) }()
}
