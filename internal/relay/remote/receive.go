package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

const (
	firstRetry = 500 * time.Millisecond // unless the server names a time
	maxRetry   = 30 * time.Second
	maxResumes = 3 // in a row that bring nothing new
)

// receive reads the response to a request. A stream that ends early is resumed
// if the server numbers its events, which never sends the request again.
func (c *Conn) receive(p *post, s *session, resp *http.Response, handle func(rpc.Message)) *Failure {
	kind := mediaType(resp)
	if !succeeded(resp) || kind != jsonType && kind != streamType {
		defer resp.Body.Close()
		body := readShort(resp)
		if m, ok := errorReply(p, s, resp, body); ok {
			handle(m)
			return nil
		}
		if p.method == protocol.Initialize && c.speaksOldTransport(p.ctx, resp) {
			return &Failure{Err: errOldTransport()}
		}
		return c.refused(s, resp, body)
	}

	answered := false
	untilReply := func(m rpc.Message) {
		if p.answeredBy(m) {
			answered = true
			time.AfterFunc(streamEndWait, p.cancel)
		}
		handle(m)
	}
	at := position{retry: firstRetry}
	err := c.read(p.ctx, resp, &at, untilReply)
	for tries := 0; !answered && c.awaits(p) && at.lastID != "" && p.version == "" && tries < maxResumes && canResume(err); tries++ {
		before := at.lastID
		resp, failure := c.reopen(p.ctx, s, at)
		if failure != nil {
			continue
		}
		err = c.read(p.ctx, resp, &at, untilReply)
		if at.lastID != before {
			tries = -1
		}
	}
	switch {
	case answered:
		return nil
	case errors.Is(err, errTooLong):
		return &Failure{Err: hint.With(err, "ask for less at once"), MayHaveRun: true}
	case errors.Is(err, errEndpointEvent):
		return &Failure{Err: errOldTransport()}
	case err != nil:
		err = fmt.Errorf("the answer from %s was cut off (%w)", c.endpoint.URL.Host, err)
	default:
		err = fmt.Errorf("the answer from %s ended with no reply in it", c.endpoint.URL.Host)
	}
	return &Failure{Err: hint.With(err, "check the server, and any proxy before it"), MayHaveRun: true}
}

func canResume(err error) bool {
	return !errors.Is(err, errTooLong) && !errors.Is(err, errEndpointEvent)
}

// awaits reports whether p still needs a reply, which may have come on another stream.
func (c *Conn) awaits(p *post) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return p.ctx.Err() == nil && (p.method == protocol.Initialize || c.requests[p.id.Key()] == p)
}

// errorReply returns the JSON-RPC error in the body of a failed response, if
// that is the server's answer to p, and not about the transport.
func errorReply(p *post, s *session, resp *http.Response, body []byte) (rpc.Message, bool) {
	m, err := rpc.Parse(oneLine(bytes.TrimSpace(bytes.Clone(body))))
	aboutRequest := resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusNotFound && p.version != ""
	if err != nil || m.Error.Kind() != rawjson.Object || !aboutRequest || s.isLost(resp, body) {
		return m, false
	}
	if m.ID == "" && p.version != "" { // A modern client reads the code, to choose a revision.
		m, err = rpc.Parse(rawjson.With(m.Line, "id", []byte(p.id)))
	}
	return m, err == nil && p.answeredBy(m)
}

// read gives each message of a response to handle, and closes it. It returns nil at a clean end.
func (c *Conn) read(ctx context.Context, resp *http.Response, at *position, handle func(rpc.Message)) error {
	defer resp.Body.Close()
	var lines io.Reader = document{resp.Body}
	if mediaType(resp) == streamType {
		lines = newEvents(resp.Body, at)
	}
	source := &bounded{r: lines, ctx: ctx, long: c.long}
	defer source.release()
	reader := c.takeReader(source)
	defer c.giveBack(reader)
	for {
		m, err := reader.Next()
		fault, isFault := errors.AsType[*rpc.Fault](err)
		switch {
		case err == nil:
			handle(m)
		case isFault && source.err != nil: // It is only the start of a message.
			return source.err
		case isFault:
			c.deliverFault(fault)
		case err == io.EOF:
			return nil
		default:
			return err
		}
	}
}

func (c *Conn) takeReader(source io.Reader) *rpc.Reader {
	select {
	case reader := <-c.readers:
		reader.Reset(source)
		return reader
	default:
		return rpc.NewReader(source)
	}
}

func (c *Conn) giveBack(reader *rpc.Reader) {
	reader.Reset(nil)
	select {
	case c.readers <- reader:
	default:
		reader.Close()
	}
}

// reopen waits as long as the server has asked, and opens a stream after the last event.
func (c *Conn) reopen(ctx context.Context, s *session, at position) (*http.Response, *Failure) {
	select {
	case <-time.After(at.retry):
	case <-ctx.Done():
		return nil, &Failure{Err: ctx.Err()}
	}
	header := s.header()
	header.Set("Accept", streamType)
	if at.lastID != "" {
		header.Set("Last-Event-ID", at.lastID)
	}
	resp, failure := c.do(ctx, http.MethodGet, header, nil)
	if failure != nil {
		return nil, failure
	}
	if succeeded(resp) && mediaType(resp) == streamType {
		return resp, nil
	}
	resp.Body.Close()
	return nil, &Failure{Err: errors.New("the server gave no stream"), status: resp.StatusCode}
}

// listen keeps open the stream on which a legacy server speaks unasked, if it has one.
func (c *Conn) listen(s *session) {
	s.listening.Do(func() {
		c.work.Go(func() {
			at := position{retry: firstRetry}
			for pause := time.Duration(0); s.ctx.Err() == nil; {
				opened := time.Now()
				resp, failure := c.reopen(s.ctx, s, position{lastID: at.lastID, retry: pause})
				switch {
				case failure == nil:
					if !canResume(c.read(s.ctx, resp, &at, c.deliver)) {
						at.lastID = "" // The same event would come again.
					}
				case failure.isFinal():
					return
				}
				if time.Since(opened) > pause+maxRetry {
					pause = 0
				}
				pause = max(at.retry, min(2*pause, maxRetry))
			}
		})
	})
}

// speaksOldTransport reports whether a server that has turned away a POST opens a stream by naming another address.
func (c *Conn) speaksOldTransport(ctx context.Context, turnedAway *http.Response) bool {
	switch turnedAway.StatusCode {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed:
	default:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	resp, failure := c.reopen(ctx, nil, position{})
	return failure == nil && errors.Is(c.read(ctx, resp, new(position), func(rpc.Message) {}), errEndpointEvent)
}
