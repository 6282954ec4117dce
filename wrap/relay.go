package wrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// Every table of the relay is bounded. A request past a bound gets an error;
// of abandoned requests, tasks and questions, the oldest is forgotten.
const (
	maxPending      = 4096
	maxPendingBytes = 4 * rpc.MaxLine
	maxRemembered   = 1024

	maxRememberedBytes = rpc.MaxLine // of the calls in one table, besides its newest
)

// A relay carries messages between one client and one server, and takes each
// tool call through the gate. Its two read loops hand whatever can wait on a
// turn, a sync, a hook or a person to another goroutine.
type relay struct {
	gate   *Gate
	client *rpc.Writer
	server *rpc.Queue
	stderr io.Writer

	ctx      context.Context // ends with the connection
	stop     context.CancelCauseFunc
	work     sync.WaitGroup
	deferred atomic.Int64  // the weight of the work that has been put off
	settled  chan struct{} // holds a token once a request has been forwarded or answered

	clientDone chan struct{}            // closed when the client has closed stdin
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
	waiting   context.CancelFunc // set while the request waits in a lane
	sent      bool               // the server has it, and so may answer it
	call      *Call              // set once the gate has let it through
	timer     *time.Timer
	last      chan struct{} // closed when the work that inOrder was last given is done
	abandoned bool          // it was cancelled, or timed out
	mute      bool          // no reply to it goes to the client any more
	expired   bool          // its late writes are no longer looked for
	stopped   bool          // it became a task, which has ended
}

func newRelay(g *Gate, toClient io.Writer, toServer *os.File, stderr io.Writer) *relay {
	r := &relay{
		gate: g, client: rpc.NewWriter(toClient), server: rpc.NewQueue(toServer), stderr: stderr,
		settled: make(chan struct{}, 1), clientDone: make(chan struct{}), flights: map[string]*flight{},
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	g.onReload = r.toolsChanged
	return r
}

// readLoop hands each line of in to onMessage or onFault, until in ends.
func readLoop(in io.Reader, onMessage func(rpc.Message), onFault func(*rpc.Fault)) {
	lines := rpc.NewReader(in)
	defer lines.Close()
	for {
		m, err := lines.Next()
		if err == nil {
			onMessage(m)
		} else if fault, ok := errors.AsType[*rpc.Fault](err); ok {
			onFault(fault)
		} else {
			return
		}
	}
}

func (r *relay) toClient(line ...[]byte) {
	if r.client.Send(line...) != nil {
		r.stop(errClientGone)
	}
}

// tellServer sends a line of grit's own. A server that is blocked on writing
// does not read, so the loop that reads it must never wait for room.
func (r *relay) tellServer(line []byte) {
	if !r.server.Full() {
		r.server.Send(line)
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

// inOrder runs work, which takes f's call through Complete, after the work that
// it was given for f before, and off the read loop if the gate may wait.
func (r *relay) inOrder(f *flight, m rpc.Message, work func(rpc.Message)) {
	if f.call.tool.lane == laneNone {
		work(m)
		return
	}
	done := make(chan struct{})
	r.mu.Lock()
	before := f.last
	f.last = done
	r.mu.Unlock()
	r.putOff(m, func(m rpc.Message) {
		defer close(done)
		if before != nil {
			<-before
		}
		work(m)
	})
}

// putOff runs work on another goroutine, with a copy of m. When too much has
// been put off, as for a client that is not reading, the caller does it itself.
func (r *relay) putOff(m rpc.Message, work func(rpc.Message)) {
	weight := int64(len(m.Line) + maxPendingBytes/maxPending)
	if r.deferred.Add(weight) > maxPendingBytes {
		r.deferred.Add(-weight)
		work(m)
		return
	}
	m = m.Clone()
	r.spawn(func() {
		defer r.deferred.Add(-weight)
		work(m)
	})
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
	owed := r.retire(f) && !f.mute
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
		if !f.sent {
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
	var pending []*flight
	for _, f := range r.flights {
		if f.waiting == nil && r.retire(f) { // one that waits sees r.ctx end, and answers for itself
			pending = append(pending, f)
		}
	}
	unsettled := append(r.abandoned.values(), r.tasks.values()...)
	r.mu.Unlock()

	// The records come first, since the client may have stopped reading.
	for _, f := range pending {
		if f.call != nil {
			_, _ = r.gate.Complete(r.ctx, f.call, Reply{Err: cause}) // the client gets the cause either way
		}
	}
	for _, f := range unsettled {
		r.settle(f, cause)
	}
	for _, f := range pending {
		r.toClient(errorReply(f.id, rpc.InternalError, cause))
	}
	r.work.Wait()
}
