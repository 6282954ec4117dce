package remote

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestEachFaultFailsOneCallAndIsNotRepeated(t *testing.T) {
	t.Parallel()
	status := func(code int, kind, body string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(code)
			io.WriteString(w, body)
		}
	}
	endless := func(kind, start string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) {
			status(200, kind, start+`{"jsonrpc":"2.0","result":{"text":"`)(w)
			for block, err := []byte(strings.Repeat("x", 1<<20)), error(nil); err == nil; {
				_, err = w.Write(block)
			}
		}
	}
	faults := []struct {
		tool         string
		answer       func(http.ResponseWriter)
		says, advice string
		outcome      string
	}{
		{"401", status(401, "text/plain", ""), "401 Unauthorized", "`grit login --url http://127.0.0.1:", "error"},
		{"403", status(403, "text/plain", "read only"), `403 Forbidden, saying "read only"`, "is allowed", "error"},
		{"429", status(429, "text/plain", ""), "429 Too Many", "wait 7 s", "error"},
		{"500", status(500, "application/json", `{"error":{"message":"oops"}}`), `500 Internal Server Error, saying "oops"`, "try again later", "interrupted"},
		{"502", status(502, "text/html", "<h1>Bad</h1>"), "502 Bad Gateway with an HTML page", "proxy", "interrupted"},
		{"page", status(200, "text/html", "<h1>Sign in</h1>"), "an HTML page", "MCP endpoint", "interrupted"},
		{"202", status(202, "", ""), "no MCP message", "MCP endpoint", "interrupted"},
		{"empty", status(200, "text/event-stream", ": hello\n\n"), "no reply in it", "check the server", "interrupted"},
		{"cut", func(w http.ResponseWriter) {
			stream(w, `data: {"jsonrpc":"2.0","res`)
			panic(http.ErrAbortHandler)
		}, "was cut off", "took effect", "interrupted"},
		{"dropped", func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, "broke", "took effect", "interrupted"},
		{"long", endless("application/json", ""), "limit of 64 MiB", "ask for less", "interrupted"},
		{"longevent", endless("text/event-stream", "data: "), "limit of 64 MiB", "ask for less", "interrupted"},
		{"404", status(404, "text/plain", ""), "session has expired", "new session", "error"},
		{"400", status(400, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}`), "session has expired", "new session", "error"},
	}
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		for _, fault := range faults {
			if fault.tool == m.Params.Name {
				fault.answer(w)
				return true
			}
		}
		return false
	})
	p := testkit.NewProject(t, everyTool)
	s := connect(p, far.URL)
	for _, fault := range faults {
		reply := s.Call(fault.tool, "{}")
		cause, advice, _ := strings.Cut(reply.Text(), "\nhint: ")
		want(t, cause, fault.says)
		want(t, advice, fault.advice)
		if !reply.Result.IsError || len(far.sent(fault.tool)) != 1 {
			t.Errorf("%s was sent %d times, and answered %s", fault.tool, len(far.sent(fault.tool)), reply.Line)
		}
		want(t, s.MustCall("work", "{}"), "fine")
	}
	s.Close()
	log := p.Log()
	for i, fault := range faults {
		if e := log[2*i]; e.Outcome != fault.outcome || strings.Contains(e.Reason, "unknown") != (fault.outcome == "interrupted") {
			t.Errorf("%s is recorded as %s: %s", fault.tool, e.Outcome, e.Reason)
		}
	}
	if ended := far.sent(http.MethodDelete); len(ended) != 1 || ended[0].Header.Get("Mcp-Session-Id") != "session3" {
		t.Errorf("the third session was not ended: %v", ended)
	}
}

func TestRefusedConnectionEndsWhenTheServerStarts(t *testing.T) {
	t.Parallel()
	far := unstarted(t, nil)
	address := far.Listener.Addr().String()
	far.Listener.Close()
	p := testkit.NewProject(t, everyTool)
	s := connect(p, "http://"+address)
	want(t, s.Call("work", "{}").Text(), "cannot connect", "refused", "hint: check that the server is running")
	var err error
	far.Listener, err = net.Listen("tcp", address)
	p.Must(err)
	far.Start()
	want(t, s.MustCall("work", "{}"), "fine")
	want(t, p.Log()[0].Outcome, "error")
}

func TestCertificatesAndProxy(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, everyTool)
	// Go uses no proxy for "localhost" itself, but does for the names below it, which are loopback too.
	template := &x509.Certificate{DNSNames: []string{"far.localhost"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	public, private, err := ed25519.GenerateKey(nil)
	p.Must(err)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	p.Must(err)
	far := unstarted(t, nil)
	far.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	far.EnableHTTP2 = true
	far.StartTLS()
	want(t, connect(p, far.URL).Call("work", "{}").Text(), "certificate", "not trusted", "SSL_CERT_FILE")

	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		tunnels.Add(1)
		to, _ := net.Dial("tcp", far.Listener.Addr().String())
		defer to.Close()
		from, _, _ := w.(http.Hijacker).Hijack()
		defer from.Close()
		io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(from, to)
		io.Copy(to, from)
	}))
	t.Cleanup(proxy.Close)
	trusted := filepath.Join(p.Out, "ca.pem")
	p.Write(trusted, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	p.Env = []string{"SSL_CERT_FILE=" + trusted, "HTTPS_PROXY=" + proxy.URL}
	want(t, connect(p, strings.Replace(far.URL, "127.0.0.1", "far.localhost", 1)).MustCall("work", "{}"), "fine")
	if tunnels.Load() == 0 {
		t.Error("the proxy was not used")
	}
}

func TestOlderTransportIsNamed(t *testing.T) {
	t.Parallel()
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		if m.Method == http.MethodGet {
			stream(w, "event: endpoint\ndata: /messages\n\n")
		} else {
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
		return true
	})
	want(t, start(testkit.NewProject(t, everyTool), far.URL).Request("initialize", hello).Line, "older HTTP+SSE transport")
}

func TestCutStreamIsResumedWithoutASecondCall(t *testing.T) {
	t.Parallel()
	calls := make(chan message, 1)
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		switch {
		case m.Params.Name == "work":
			calls <- m
			stream(w, "id: 1\nretry: 50\ndata:\n\nid: 2\ndata: {\"json")
			panic(http.ErrAbortHandler)
		case m.Header.Get("Last-Event-ID") == "1":
			stream(w, fmt.Sprintf("id: 2\ndata: %s\n\n", (<-calls).result("resumed")))
			return true
		}
		return false
	})
	want(t, connect(testkit.NewProject(t, everyTool), far.URL).MustCall("work", "{}"), "resumed")
	if n := len(far.sent("work")); n != 1 {
		t.Errorf("the call was sent %d times", n)
	}
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	other := newServer(t, nil)
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		switch {
		case m.URL.Path == "/old":
			http.Redirect(w, m.Request, "/new", http.StatusTemporaryRedirect)
		case m.Params.Name == "away":
			http.Redirect(w, m.Request, other.URL, http.StatusTemporaryRedirect)
		case m.Params.Name == "echo":
			stream(w, "data: "+m.result(m.Header.Get("X-One")+" "+m.Header.Get("Authorization"))+"\n\n")
		case m.Params.Name == "complain":
			http.Error(w, m.Header.Get("Authorization"), http.StatusForbidden)
		default:
			return false
		}
		return true
	})
	secrets := []string{rand.Text(), rand.Text(), rand.Text()}
	p := testkit.NewProject(t, "[servers.far]\nsecret_env = { ONE = \"one\" }\n"+everyTool)
	set := p.Command("grit", "vault", "set", "one")
	set.Stdin = strings.NewReader(secrets[0])
	p.Must(set.Run())
	p.Env = []string{"TWO=" + secrets[1]}
	s := connect(p, far.URL+"/old?key="+secrets[2], "--header", "X-One: ${ONE}", "--header", "Authorization: Bearer ${TWO}")
	replies := s.MustCall("echo", "{}") + s.Call("complain", "{}").Line + s.Call("away", "{}").Line
	want(t, replies, "Bearer", "403", "redirect to "+other.URL)
	want(t, fmt.Sprint(far.sent("echo")[1].Header), secrets[0], "Bearer "+secrets[1])
	s.Close()
	wantNowhere(p, secrets, replies, s.Stderr())
	if len(other.sent(http.MethodPost)) > 0 {
		t.Error("the redirect was followed")
	}
}
