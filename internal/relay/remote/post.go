package remote

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/relay/rpc"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"

	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A post is one message on its way to the server.
type post struct {
	line    []byte
	id      rpc.ID
	method  string
	params  rawjson.Value
	version string // set only in the modern era

	ctx    context.Context // ends when nothing more is awaited
	cancel context.CancelFunc
	left   chan struct{} // closed when it has been written, or never will be
	leave  func()
}

func newPost(ctx context.Context, line []byte) *post {
	m := rawjson.Of(line)
	p := &post{line: line, id: rpc.ID(m.Get("id").Bytes()), method: m.Get("method").Text(), params: m.Get("params"), left: make(chan struct{})}
	p.version = p.params.Get("_meta").Get("io.modelcontextprotocol/protocolVersion").Text()
	p.ctx, p.cancel = context.WithCancel(ctx)
	p.leave = sync.OnceFunc(func() { close(p.left) })
	return p
}

func (p *post) isRequest() bool { return p.id != "" && p.method != "" }

// answeredBy reports whether m is the reply to p.
func (p *post) answeredBy(m rpc.Message) bool { return m.Method == "" && m.ID.Key() == p.id.Key() }

// exchange sends a request, and gives each message that comes back to handle, up to the reply.
func (c *Conn) exchange(p *post, s *session, handle func(rpc.Message)) *Failure {
	resp, failure := c.post(p.ctx, p, s)
	if failure != nil {
		return failure
	}
	return c.receive(p, s, resp, handle)
}

// tell sends a message that has no reply.
func (c *Conn) tell(p *post, s *session) *Failure {
	ctx, cancel := context.WithTimeout(p.ctx, noticeWait)
	defer cancel()
	resp, failure := c.post(ctx, p, s)
	if failure != nil {
		return failure
	}
	defer resp.Body.Close()
	if mediaType(resp) == streamType && succeeded(resp) {
		return nil
	}
	body := readShort(resp)
	if succeeded(resp) {
		return nil
	}
	return c.refused(s, resp, body)
}

func (c *Conn) post(ctx context.Context, p *post, s *session) (*http.Response, *Failure) {
	header := s.header()
	header.Set("Content-Type", jsonType)
	header.Set("Accept", jsonType+", "+streamType)
	if p.version != "" {
		c.tools.describe(header, p)
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { p.leave() }})
	return c.do(ctx, http.MethodPost, header, p.line)
}

// do makes a request with the person's credentials. It repeats it only after a
// 401, by which the server says that it did not take it, and only with another token.
func (c *Conn) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, *Failure) {
	if c.hasOwnCredential() {
		return c.doOnce(ctx, method, header, body, "")
	}
	token, err := c.login.Token("")
	if err != nil {
		return nil, &Failure{Err: err}
	}
	resp, failure := c.doOnce(ctx, method, header, body, token)
	if failure != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, failure
	}
	fresh, err := c.login.Token(token)
	if err == nil && fresh == "" {
		return resp, nil
	}
	resp.Body.Close()
	if err != nil {
		return nil, &Failure{Err: err}
	}
	return c.doOnce(ctx, method, header, body, fresh)
}

func (c *Conn) hasOwnCredential() bool { return c.endpoint.Header.Get("Authorization") != "" }

func (c *Conn) doOnce(ctx context.Context, method string, header http.Header, body []byte, token string) (*http.Response, *Failure) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, method, c.endpoint.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, c.unreachable(err, false)
	}
	req.Header.Set("User-Agent", "grit")
	for _, set := range []http.Header{c.endpoint.Header, header} {
		for name, values := range set {
			req.Header[name] = values
		}
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return nil, c.unreachable(err, connected.Load())
	}
	return resp, nil
}

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

func mediaType(resp *http.Response) string {
	name, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // An invalid one is none that grit reads.
	return name
}

// readShort returns the start of a body that is not a result, or as much of that as comes soon.
func readShort(resp *http.Response) []byte {
	slow := time.AfterFunc(5*time.Second, func() { resp.Body.Close() })
	defer slow.Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // The status says enough without it.
	return body
}
