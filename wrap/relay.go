package wrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/rpc"
)

// Every table of the relay is bounded. A request past a bound gets an error;
// of abandoned requests, tasks and questions, the oldest is forgotten.
const (
	maxPending      = 4096
	maxPendingBytes = 4 * rpc.MaxLine
	maxRemembered   = 1024
)

// A relay carries messages between one client and one server, and takes each
// tool call through the gate. Its two read loops hand whatever can wait on a
// turn, a sync, a hook or a person to another goroutine.
type relay struct {
	gate           *Gate
	client, server *rpc.Writer
	stderr         io.Writer

	ctx     context.Context // ends with the connection
	stop    context.CancelCauseFunc
	work    sync.WaitGroup
	settled chan struct{} // holds a token once a request has been forwarded or answered
	aside   chan []byte   // what grit itself tells the server; see tellServer

	clientDone <-chan struct{} // closed when the client has closed stdin

	// forwarding is held from the decision to forward a call until it is
	// written, so that its cancellation cannot overtake it.
	forwarding sync.Mutex
	lanes      [laneCount]chan struct{} // closed when the last call in each has left; client loop only

	mu         sync.Mutex
	flights    map[string]*flight // the client's requests, by id
	bytes      int                // of those requests
	abandoned  recent[string, *flight]
	tasks      recent[string, *flight]
	asked      recent[string, chan rpc.Message] // requests to the client, by id; nil for the server's own
	questions  recent[string, question]         // by requestState
	legacy     struct{ ready, elicits bool }
	serverSaid bool // the server has sent a message
	closed     bool // no more work may start
}

// A flight is one request from the client, until its real answer.
type flight struct {
	id     rpc.ID
	method string
	size   int
	modern bool

	asTask  bool   // a call that asked to be a legacy task
	taskID  string // what a tasks/* request is about
	listens bool   // a subscription to changes in the list of tools

	// These are guarded by relay.mu.
	waiting context.CancelFunc // set until the request is forwarded
	call    *Call              // set once the gate has let it through
	timer   *time.Timer
	mute    bool // grit has answered it, so a late reply goes no further
}

func newRelay(g *Gate, toClient, toServer, stderr io.Writer) *relay {
	r := &relay{
		gate: g, client: rpc.NewWriter(toClient), server: rpc.NewWriter(toServer), stderr: stderr,
		settled: make(chan struct{}, 1), aside: make(chan []byte, maxRemembered), flights: map[string]*flight{},
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	g.onReload = r.toolsChanged
	go func() {
		for {
			select {
			case line := <-r.aside:
				r.toServer(line)
			case <-r.ctx.Done():
				return
			}
		}
	}()
	return r
}

// readLoop hands each line of in to onMessage or onFault, and closes the
// channel that it returns when in ends.
func readLoop(in io.Reader, onMessage func(rpc.Message), onFault func(*rpc.Fault)) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := rpc.NewReader(in); ; {
			m, err := lines.Next()
			if err == nil {
				onMessage(m)
			} else if fault, ok := errors.AsType[*rpc.Fault](err); ok {
				onFault(fault)
			} else {
				return
			}
		}
	}()
	return done
}

func (r *relay) toClient(line []byte) {
	if r.client.Send(line) != nil {
		r.stop(errClientGone)
	}
}

func (r *relay) toServer(line []byte) {
	_ = r.server.Send(line) // a server that has gone shows as the end of its output
}

// tellServer sends a line without waiting. A server that is blocked on writing
// does not read, so the loop that reads it must never write to it.
func (r *relay) tellServer(line []byte) {
	select {
	case r.aside <- line:
	default: // it has not read the last thousand either
	}
}

// spawn runs f on a goroutine that close waits for, or after close, at once.
func (r *relay) spawn(f func()) {
	r.mu.Lock()
	closed := r.closed
	if !closed {
		r.work.Go(f)
	}
	r.mu.Unlock()
	if closed {
		f()
	}
}

// admit enters f in the table of requests.
func (r *relay) admit(f *flight) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := f.id.Key()
	_, abandoned := r.abandoned.get(key)
	switch {
	case r.closed:
		return context.Cause(r.ctx)
	case abandoned || r.flights[key] != nil:
		return fmt.Errorf("the id %s is already in flight", f.id)
	case len(r.flights) >= maxPending || r.bytes+f.size > maxPendingBytes:
		return errors.New("too many requests are in flight (the limits are 4,096 and 256 MiB)")
	}
	r.flights[key] = f
	r.bytes += f.size
	return nil
}

// retire takes f out of the table, and reports whether it was there: whoever
// gets true owes the client its answer. The caller holds r.mu.
func (r *relay) retire(f *flight) bool {
	key := f.id.Key()
	if r.flights[key] != f {
		return false
	}
	delete(r.flights, key)
	r.bytes -= f.size
	r.nudge()
	return true
}

func (r *relay) nudge() {
	select {
	case r.settled <- struct{}{}:
	default:
	}
}

// answer replies to f in the server's place, unless it has been answered or cancelled.
func (r *relay) answer(f *flight, line []byte) {
	r.mu.Lock()
	owed := r.retire(f)
	r.mu.Unlock()
	if owed {
		r.toClient(line)
	}
}

// outstanding counts the requests that wait in grit, and those that wait on the server.
func (r *relay) outstanding() (inGrit, inServer int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flights {
		if f.waiting != nil {
			inGrit++
		} else if f.method != methodListen {
			inServer++
		}
	}
	return inGrit, inServer
}

// close answers and records all that is pending, and returns when no work is left.
func (r *relay) close(cause error) {
	r.stop(cause)
	cause = context.Cause(r.ctx)
	r.mu.Lock()
	r.closed = true
	var pending, unsettled []*flight
	for _, f := range r.flights {
		if f.waiting == nil && r.retire(f) { // one that waits sees r.ctx end, and answers for itself
			pending = append(pending, f)
		}
	}
	unsettled = append(r.abandoned.values(), r.tasks.values()...)
	r.mu.Unlock()

	var replies [][]byte
	for _, f := range pending {
		if f.call != nil {
			_, _ = r.gate.Complete(r.ctx, f.call, Reply{Err: cause}) // the client gets the cause either way
		}
		replies = append(replies, errorReply(f.id, rpc.InternalError, cause))
	}
	for _, f := range unsettled {
		r.settle(f, cause)
	}
	for _, line := range replies {
		r.toClient(line)
	}
	r.work.Wait()
}
