package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

const (
	lastLegacy = "2025-11-25"
	loginPoll  = time.Second
)

// A session is what a legacy handshake has agreed. The modern era has none.
type session struct {
	id, version string
	ctx         context.Context // ends when the server has forgotten it
	end         context.CancelFunc
	listening   sync.Once
}

func (s *session) header() http.Header {
	header := http.Header{}
	if s != nil && s.id != "" {
		header.Set(sessionHeader, s.id)
	}
	if s != nil && s.version != "" {
		header.Set(versionHeader, s.version)
	}
	return header
}

// isLost reports whether a response says that the server does not know s. The
// specification asks for a 404, but many servers send a 400 that says so in words.
func (s *session) isLost(resp *http.Response, body []byte) bool {
	if s == nil || s.id == "" {
		return false
	}
	return resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session"))
}

// initialize sends the client's own handshake, and keeps it for later sessions.
func (c *Conn) initialize(p *post) *Failure {
	c.mu.Lock()
	c.hello = p
	old, lockedOut := c.session, c.lockedOut
	c.mu.Unlock()
	c.forget(old)

	modernOnly := false
	failure := c.greet(p, func(m rpc.Message, s *session) {
		if s == nil && lockedOut != nil {
			modernOnly = true
			return
		}
		c.adopt(s) // This comes first, since the client goes on as soon as it has the reply.
		c.deliver(m)
	})
	if modernOnly { // The client has fallen back only for want of a login, and must be told that.
		c.takeRequest(p.id, p)
		c.fail(p.id, &Failure{Err: hint.With(lockedOut.Err, "%s, after restarting the server in the client", hint.Of(lockedOut))})
		return nil
	}
	if failure == nil || !failure.needsLogin {
		return failure
	}
	// A client gives up on a server whose handshake fails, and its model is told nothing.
	c.handler.Notef("%v; %s", failure, hint.Of(failure))
	m, err := rpc.Parse(standIn(p, failure))
	if err != nil {
		return failure
	}
	c.deliver(m)
	c.work.Go(c.awaitLogin)
	return nil
}

// noteDiscovery remembers whether a client's first try, in the modern era, has failed for want of a login.
func (c *Conn) noteDiscovery(failure *Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lockedOut = nil
	if failure != nil && failure.needsLogin {
		c.lockedOut = failure
	}
}

// greet sends initialize, and gives the reply to done, with the session that it starts, if any.
func (c *Conn) greet(p *post, done func(rpc.Message, *session)) *Failure {
	resp, failure := c.post(p.ctx, p, nil)
	if failure != nil {
		return failure
	}
	s := &session{id: resp.Header.Get(sessionHeader)}
	if !succeeded(resp) {
		s.id = ""
	}
	return c.receive(p, s, resp, func(m rpc.Message) {
		switch {
		case !p.answeredBy(m):
			c.deliver(m)
		case m.Result.Present():
			s.version = m.Result.Get("protocolVersion").Text()
			s.ctx, s.end = context.WithCancel(c.ctx)
			done(m, s)
			p.cancel()
		default:
			done(m, nil)
			p.cancel()
		}
	})
}

// standIn answers initialize for a server that wants a login first.
func standIn(p *post, failure *Failure) []byte {
	version := p.params.Get("protocolVersion").Text()
	if version == "" || version > lastLegacy {
		version = lastLegacy
	}
	return rpc.Result(p.id, fmt.Appendf(nil,
		`{"protocolVersion":%s,"capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"grit","version":"1"},"instructions":%s}`,
		rawjson.Quote(version), rawjson.Quote(hint.Describe(failure))))
}

// awaitLogin tells the client to list the tools again, once there is a new login.
func (c *Conn) awaitLogin() {
	refused, _ := c.login.Token("") // An error is no login.
	for {
		select {
		case <-time.After(loginPoll):
		case <-c.ctx.Done():
			return
		}
		token, err := c.login.Token("")
		if err != nil {
			return // The next request reports it.
		}
		if token != "" && token != refused {
			break
		}
	}
	if m, err := rpc.Parse(rpc.Request("", protocol.ToolsChanged, []byte("{}"))); err == nil {
		c.deliver(m)
	}
}

// sessionFor returns the session that p belongs in. If the client has shaken
// hands and the server has no session, it repeats that handshake.
func (c *Conn) sessionFor(p *post) (*session, *Failure) {
	if p.version != "" {
		return nil, nil
	}
	select {
	case c.greeting <- struct{}{}:
		defer func() { <-c.greeting }()
	case <-p.ctx.Done():
		return nil, &Failure{Err: p.ctx.Err()}
	}
	c.mu.Lock()
	s, hello := c.session, c.hello
	c.mu.Unlock()
	if s != nil || hello == nil {
		return s, nil
	}

	ctx, cancel := context.WithTimeout(p.ctx, noticeWait)
	defer cancel()
	again := newPost(ctx, hello.line)
	defer again.cancel()
	failure := c.greet(again, func(_ rpc.Message, started *session) { s = started })
	if failure == nil && s == nil {
		failure = &Failure{Err: hint.With(errors.New("the server refused to start a session, as one does that speaks only a newer revision"), "restart the server in your client")}
	}
	if failure == nil {
		ready := newPost(ctx, rpc.Request("", protocol.Initialized, []byte("{}")))
		defer ready.cancel()
		failure = c.tell(ready, s)
	}
	if failure != nil {
		failure.MayHaveRun = false // Only the handshake was sent.
		return nil, failure
	}
	c.adopt(s)
	c.listen(s)
	return s, nil
}

func (c *Conn) adopt(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = s
}

// forget drops a session, unless another has taken its place.
func (c *Conn) forget(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s != nil && c.session == s {
		s.end()
		c.session = nil
	}
}

// endSession lets the server free a session. If that fails, the session expires in time.
func (c *Conn) endSession(s *session, patience time.Duration) {
	if s == nil || s.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if resp, failure := c.do(ctx, http.MethodDelete, s.header(), nil); failure == nil {
		resp.Body.Close()
	}
}
