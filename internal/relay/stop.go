package relay

import (
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// stopLimit is from a signal until Run returns, whatever is then unfinished.
	// The store and the ledger are as safe from that as from a kill.
	stopLimit = 1400 * time.Millisecond
	// stderrWait is how long a write to stderr may take, once there has been a signal.
	stderrWait = 100 * time.Millisecond
)

// A stopRequest is the first signal to stop, or the end of a context.
type stopRequest struct {
	made   chan struct{}
	signal os.Signal // set before made is closed
}

// awaitStop watches for a request until cancel is called.
func awaitStop(ctx context.Context, signals <-chan os.Signal) (request *stopRequest, cancel func()) {
	request = &stopRequest{made: make(chan struct{}), signal: syscall.SIGTERM}
	cancelled := make(chan struct{})
	go func() {
		select {
		case request.signal = <-signals:
		case <-ctx.Done():
		case <-cancelled:
			return
		}
		close(request.made)
	}()
	return request, func() { close(cancelled) }
}

// outlasts waits for done, and reports whether that took longer than limit after the request.
func (r *stopRequest) outlasts(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	case <-r.made:
		return !within(limit, done)
	}
}

// A stderrWriter waits for a slow reader until grit is asked to stop. From then
// on, a reader that has stalled gets no more, so that the ledger is still closed.
type stderrWriter struct {
	out  io.Writer
	stop *stopRequest

	mu      sync.Mutex
	stalled bool
}

func (w *stderrWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stalled {
		return len(p), nil
	}
	var n int
	var err error
	// The write may outlive this call, after which p is the caller's again.
	text, written := slices.Clone(p), make(chan struct{})
	go func() {
		defer close(written)
		n, err = w.out.Write(text)
	}()
	w.stalled = w.stop.outlasts(stderrWait, written)
	if w.stalled {
		return len(p), nil
	}
	return n, err
}
