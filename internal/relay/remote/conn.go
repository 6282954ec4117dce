// Package remote carries a relay's messages to a server over Streamable HTTP,
// in every revision, and never decodes more of them than it must read.
package remote

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

const (
	maxNotices     = 256              // notifications and replies that are on their way
	noticeWait     = 30 * time.Second // for the server to accept one of those
	lateReplyWait  = 30 * time.Second // for the reply to a request that was cancelled
	streamEndWait  = time.Second      // for a stream to end after its reply, so that its connection can be used again
	maxLongAtOnce  = 2                // messages past longMessage that are being read
	maxIdleReaders = 4
)

// A Handler is given what comes from the server, one thing at a time.
type Handler struct {
	Message func(rpc.Message) // It is valid until the function returns.
	Fault   func(*rpc.Fault)
	Failed  func(rpc.ID, *Failure) // The request will get no reply.
	Notef   func(format string, args ...any)
}

// A Login supplies the access tokens of a person who has logged in.
type Login interface {
	// Token returns a token other than rejected, refreshing it if need be, or "" if there is none.
	Token(rejected string) (string, error)
	// Challenged keeps the server's WWW-Authenticate headers for the next login.
	Challenged(challenges []string)
}

// A Conn is the way to one server. Each message is a request of its own, so
// sending never waits, and a failure concerns that message alone.
type Conn struct {
	endpoint Endpoint
	login    Login
	client   *http.Client
	handler  Handler
	tools    toolHeaders

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	work    sync.WaitGroup
	readers chan *rpc.Reader // idle ones
	long    chan struct{}    // holds a token for each long message that is being read

	handling sync.Mutex    // held while the handler runs
	greeting chan struct{} // holds a token while grit repeats the handshake

	mu        sync.Mutex
	changed   sync.Cond // signalled when notices falls
	notices   int
	requests  map[string]*post // those that have no reply yet, by id
	barrier   <-chan struct{}  // closed when the last step of the client's handshake is over
	hello     *post            // the client's initialize
	lockedOut *Failure         // that of the last server/discover, if it needed a login
	session   *session         // nil until the server has answered that, and once it has expired
}

// Open returns a connection, and sends nothing yet.
func Open(endpoint Endpoint, login Login, handler Handler) *Conn {
	open := make(chan struct{})
	close(open)
	c := &Conn{
		endpoint: endpoint, login: login, handler: handler,
		client:  &http.Client{Transport: NewTransport(), CheckRedirect: SameRequestOnly},
		readers: make(chan *rpc.Reader, maxIdleReaders), long: make(chan struct{}, maxLongAtOnce), greeting: make(chan struct{}, 1),
		requests: map[string]*post{}, barrier: open,
	}
	c.changed.L = &c.mu
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Send sends a copy of one valid message.
func (c *Conn) Send(line []byte) { c.Give(bytes.Clone(line)) }

// Give is Send for a message, perhaps in pieces, that nobody will change.
func (c *Conn) Give(pieces ...[]byte) {
	line := pieces[0]
	if len(pieces) > 1 {
		line = slices.Concat(pieces...)
	}
	p := newPost(c.ctx, line)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	after := c.barrier
	if p.method == protocol.Initialize || p.method == protocol.Initialized {
		c.barrier = p.ctx.Done()
	}
	var target *post
	switch {
	case p.isRequest():
		c.requests[p.id.Key()] = p
	case p.method == protocol.Cancelled:
		target = c.requests[rpc.ID(p.params.Get("requestId").Bytes()).Key()]
		c.notices++
	default:
		c.notices++
	}
	c.work.Go(func() {
		defer p.cancel()
		if p.method != "" { // The server may be waiting for a reply before it ends the handshake.
			<-after
		}
		if p.isRequest() {
			c.request(p)
		} else {
			c.notify(p, target)
		}
	})
}

// Full reports whether the server is too far behind to be sent more.
func (c *Conn) Full() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notices >= maxNotices
}

// Wait returns when the connection is not full.
func (c *Conn) Wait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.notices >= maxNotices {
		c.changed.Wait()
	}
}

// Close gives the last notifications, and then the end of the session, each this
// long to arrive. It waits for a token that is being refreshed, which would
// otherwise be lost. The handler is not called after it returns.
func (c *Conn) Close(patience time.Duration) {
	late := time.AfterFunc(patience, c.stop)
	defer late.Stop()
	c.mu.Lock()
	for c.notices > 0 {
		c.changed.Wait()
	}
	c.stop()
	s := c.session
	c.mu.Unlock()
	c.work.Wait()
	c.endSession(s, patience)
	c.client.CloseIdleConnections()
	for len(c.readers) > 0 {
		(<-c.readers).Close()
	}
}

// request sends a request, and hands on its reply or its failure.
func (c *Conn) request(p *post) {
	defer p.leave()
	var failure *Failure
	if p.method == protocol.Initialize {
		failure = c.initialize(p)
	} else {
		var s *session
		s, failure = c.sessionFor(p)
		if failure == nil {
			failure = c.exchange(p, s, c.deliver)
		}
	}
	if p.method == protocol.Discover {
		c.noteDiscovery(failure)
	}
	owed := c.takeRequest(p.id, p) != nil
	if failure == nil || !owed || p.ctx.Err() != nil {
		return
	}
	c.fail(p.id, failure)
}

func (c *Conn) fail(id rpc.ID, failure *Failure) {
	c.handling.Lock()
	defer c.handling.Unlock()
	c.handler.Failed(id, failure)
}

// notify sends a notification or a reply. target is the request that it cancels, if any.
func (c *Conn) notify(p, target *post) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices--
		c.changed.Broadcast()
	}()
	if target != nil {
		if target.version != "" { // In the modern era, to close a request's stream is to cancel it.
			target.cancel()
			return
		}
		<-target.left
		time.AfterFunc(lateReplyWait, target.cancel)
	}
	c.mu.Lock()
	s, greeted := c.session, c.hello != nil
	c.mu.Unlock()
	if greeted && s == nil && p.version == "" { // It is about a session that the server does not have.
		return
	}
	failure := c.tell(p, s)
	if failure != nil && c.ctx.Err() == nil {
		c.handler.Notef("a message to the server was lost: %v", failure)
	}
	if failure == nil && p.method == protocol.Initialized && s != nil {
		c.listen(s)
	}
}

// takeRequest takes the request with this id out of the table, and returns it. With
// only, it leaves a later request that has the same id.
func (c *Conn) takeRequest(id rpc.ID, only *post) *post {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.requests[id.Key()]
	if only != nil && p != only {
		return nil
	}
	delete(c.requests, id.Key())
	return p
}

// deliver hands on a message from the server.
func (c *Conn) deliver(m rpc.Message) {
	if m.Method == "" {
		p := c.takeRequest(m.ID, nil)
		if p != nil && p.version != "" && p.method == protocol.ListTools {
			m = c.tools.learn(m, c.handler.Notef)
		}
	}
	c.handling.Lock()
	defer c.handling.Unlock()
	c.handler.Message(m)
}

func (c *Conn) deliverFault(fault *rpc.Fault) {
	if !fault.Chatter() {
		for _, id := range fault.Replies {
			c.takeRequest(id, nil)
		}
	}
	c.handling.Lock()
	defer c.handling.Unlock()
	c.handler.Fault(fault)
}
