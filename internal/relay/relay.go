// Package relay is the host for an MCP server: it carries messages between a
// client on stdio and the server, and takes each tool call through the gate.
package relay

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

// Every table of the relay is bounded. A request past a bound gets an error;
// of abandoned requests, tasks and questions, the oldest is forgotten.
const (
	maxPending      = 4096
	maxPendingBytes = 4 * rpc.MaxLine

	maxRememberedBytes = rpc.MaxLine // of the calls in one table, besides its newest
)

// longScan is the size of a result that takes long enough to screen to be worth a copy.
const longScan = 1 << 20

// A relay carries messages between one client and one server, and takes each
// tool call through the gate. Its two read loops hand whatever can wait on a
// turn, a sync, a hook or a person to another goroutine.
type relay struct {
	opened  host.Gate // the gate that started the server
	current atomic.Pointer[host.Gate]
	client  *rpc.Writer
	server  upstream
	stderr  io.Writer

	ctx       context.Context // ends with the connection
	stop      context.CancelCauseFunc
	work      sync.WaitGroup
	offloaded atomic.Int64  // the weight of the work that has been offloaded
	progress  chan struct{} // holds a token once a request has been forwarded or answered

	clientDone  chan struct{}                    // closed when the client has closed stdin
	lastInQueue [host.WaitTurn + 1]chan struct{} // closed when that call has left; only the client's loop uses it

	mu              sync.Mutex
	pending         map[string]*exchange // the client's requests, by id
	bytes           int                  // of those requests
	abandoned       recent.Map[string, *exchange]
	tasks           recent.Map[string, *exchange]
	asked           recent.Map[string, clientRequest]     // by id
	unanswered      recent.Map[[sha256.Size]byte, dialog] // those that no call waits for, by what they ask
	questions       recent.Map[string, question]          // by requestState
	legacy          struct{ ready, elicits, declared bool }
	heardFromServer bool // the server has sent a message
	closed          bool // no more work may start
}

// An upstream takes messages to the server: a child's pipe, or HTTP. Only Wait waits.
type upstream interface {
	Send(line []byte)
	Give(pieces ...[]byte) // Nobody will change them.
	Full() bool
	Wait() // It returns when the upstream is not full.
}

// A clientRequest is one that the client has been sent, and has not answered.
type clientRequest struct {
	reply chan rpc.Message // nil for the server's own
	roots bool             // it is the server's roots/list
}

// An exchange is one request from the client, until its real answer.
type exchange struct {
	id     rpc.ID
	method string
	size   int
	modern bool

	badCode int // the error code for a refusal, if the request itself is at fault

	asTask  bool   // a call that asked to be a legacy task
	taskID  string // what a tasks/* request is about
	listens bool   // a subscription to changes in the list of tools

	// These are guarded by relay.mu.
	waiting   context.CancelFunc // set while the request waits in a queue
	sent      bool               // the server has it, and so may answer it
	call      host.Call          // set once the gate has let it through
	timer     *time.Timer
	last      chan struct{} // closed when the work that inOrder was last given is done
	abandoned bool          // it was cancelled, or timed out
	unwanted  bool          // no reply to it goes to the client any more
	expired   bool          // its late writes are no longer looked for
	stopped   bool          // it became a task, which has ended
}

// newRelay returns a relay that still needs its gate and its server.
func newRelay(toClient, stderr io.Writer) *relay {
	r := &relay{
		client: rpc.NewWriter(toClient), stderr: stderr,
		progress: make(chan struct{}, 1), clientDone: make(chan struct{}), pending: map[string]*exchange{},
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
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
	if err := r.client.Send(line...); err != nil {
		r.stop(host.ErrClientGone)
	}
}

// tellServer sends a line of grit's own. A server that is blocked on writing
// does not read, so the loop that reads it must never wait for room.
func (r *relay) tellServer(line []byte) {
	if !r.server.Full() {
		r.server.Send(line)
	}
}

// spawn runs work on a goroutine that close waits for, or after close, at once.
func (r *relay) spawn(work func()) {
	r.mu.Lock()
	closed := r.closed
	if !closed {
		r.work.Go(work)
	}
	r.mu.Unlock()
	if closed {
		work()
	}
}

// inOrder runs work, which takes x's call through Complete, after the work that
// it was given for x before, and off the read loop if the gate may wait, or
// has so much to screen that other messages, such as pings, would.
func (r *relay) inOrder(x *exchange, m rpc.Message, work func(rpc.Message)) {
	if x.call.Wait() == host.WaitNone && len(m.Line) < longScan {
		work(m)
		return
	}
	done := make(chan struct{})
	r.mu.Lock()
	before := x.last
	x.last = done
	r.mu.Unlock()
	r.offload(m, func(m rpc.Message) {
		defer close(done)
		if before != nil {
			<-before
		}
		work(m)
	})
}

// offload runs work on another goroutine, with a copy of m. When too much has
// been offloaded, as for a client that is not reading, the caller does it itself.
func (r *relay) offload(m rpc.Message, work func(rpc.Message)) {
	weight := int64(len(m.Line) + maxPendingBytes/maxPending)
	total := r.offloaded.Add(weight)
	if total > maxPendingBytes {
		r.offloaded.Add(-weight)
		work(m)
		return
	}
	m = m.Clone()
	r.spawn(func() {
		defer r.offloaded.Add(-weight)
		work(m)
	})
}

// admit enters x in the table of requests.
func (r *relay) admit(x *exchange) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := x.id.Key()
	_, abandoned := r.abandoned.Get(key)
	switch {
	case r.closed:
		return context.Cause(r.ctx)
	case abandoned || r.pending[key] != nil:
		return fmt.Errorf("the id %s is already in flight", x.id)
	case len(r.pending) >= maxPending || r.bytes+x.size > maxPendingBytes:
		return errors.New("too many requests are in flight (the limits are 4,096 and 256 MiB)")
	}
	r.pending[key] = x
	r.bytes += x.size
	return nil
}

// isPending reports whether x is in the table. The caller holds r.mu.
func (r *relay) isPending(x *exchange) bool { return r.pending[x.id.Key()] == x }

// retire takes a pending request out of the table. The caller holds r.mu, and
// now owes the client the answer.
func (r *relay) retire(x *exchange) {
	delete(r.pending, x.id.Key())
	r.bytes -= x.size
	r.signalProgress()
}

// signalProgress wakes drain, if that is waiting.
func (r *relay) signalProgress() {
	select {
	case r.progress <- struct{}{}:
	default:
	}
}

// answer replies to x in the server's place, unless it has been answered or cancelled.
func (r *relay) answer(x *exchange, line []byte) {
	r.mu.Lock()
	owed := false
	if r.isPending(x) {
		r.retire(x)
		owed = !x.unwanted
	}
	r.mu.Unlock()
	if owed {
		r.toClient(line)
	}
}

// outstanding counts the requests that wait in grit, and those that wait on the server.
func (r *relay) outstanding() (inGrit, inServer int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, x := range r.pending {
		if !x.sent {
			inGrit++
		} else if x.method != protocol.Listen {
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
	var pending []*exchange
	for _, x := range r.pending {
		if x.waiting == nil { // one that waits sees r.ctx end, and answers for itself
			r.retire(x)
			pending = append(pending, x)
		}
	}
	unfinished := append(r.abandoned.Values(), r.tasks.Values()...)
	r.mu.Unlock()

	// The records come first, since the client may have stopped reading.
	for _, x := range pending {
		if x.call != nil {
			_, _ = x.call.Complete(r.ctx, host.Reply{Err: cause}) // the client gets the cause either way
		}
	}
	for _, x := range unfinished {
		r.finishCall(x, cause)
	}
	for _, x := range pending {
		r.toClient(errorReply(x.id, rpc.InternalError, cause))
	}
	r.work.Wait()
}
