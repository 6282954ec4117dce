// Package remote tests the built binary against HTTP servers on loopback.
package remote

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

const (
	everyTool = "[servers.far.tools.\"*\"]\n"
	hello     = `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`
)

// A message is what a test's server has been sent.
type message struct {
	*http.Request `json:"-"`
	Line          string `json:"-"`

	ID     json.RawMessage
	RPC    string `json:"method"`
	Params struct{ Name string }
}

func (m message) result(text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%s}]}}`, m.ID, testkit.Quote(text))
}

// A server is a legacy one with sessions. It answers "fine" to whatever its function does not take.
type server struct {
	*httptest.Server
	takes func(http.ResponseWriter, message) bool

	mu       sync.Mutex
	got      []message
	sessions int
}

func newServer(t *testing.T, takes func(http.ResponseWriter, message) bool) *server {
	s := unstarted(t, takes)
	s.Start()
	return s
}

func unstarted(t *testing.T, takes func(http.ResponseWriter, message) bool) *server {
	s := &server{takes: takes}
	s.Server = httptest.NewUnstartedServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	m := message{Request: req, Line: string(body)}
	json.Unmarshal(body, &m)
	s.mu.Lock()
	s.got = append(s.got, m)
	s.mu.Unlock()
	if s.takes != nil && s.takes(w, m) {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case req.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case m.ID == nil || m.RPC == "":
		w.WriteHeader(http.StatusAccepted)
	case m.RPC == "initialize":
		s.mu.Lock()
		s.sessions++
		w.Header().Set("Mcp-Session-Id", fmt.Sprint("session", s.sessions))
		s.mu.Unlock()
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"far","version":"1"}}}`, m.ID)
	case m.RPC == "tools/list":
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"work","inputSchema":{"type":"object"}}]}}`, m.ID)
	default:
		io.WriteString(w, m.result("fine"))
	}
}

// sent returns the messages with this tool, JSON-RPC method or HTTP method.
func (s *server) sent(what string) (found []message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.got {
		if m.Params.Name == what || m.RPC == what || m.Method == what {
			found = append(found, m)
		}
	}
	return found
}

func start(p *testkit.Project, url string, flags ...string) *testkit.Session {
	return p.Start(p.Command("grit", append([]string{"run", "--name", "far", "--url", url}, flags...)...))
}

func connect(p *testkit.Project, url string, flags ...string) *testkit.Session {
	s := start(p, url, flags...)
	s.Request("initialize", hello)
	s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

func stream(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func want(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.1000s", part, text)
		}
	}
}

// wantNowhere checks that no secret is in a file of the project or the home, or in the texts.
func wantNowhere(p *testkit.Project, secrets []string, texts ...string) {
	p.T.Helper()
	for _, top := range []string{p.Dir, p.Home} {
		p.Must(filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				texts = append(texts, path+": "+p.Read(path))
			}
			return err
		}))
	}
	for _, text := range texts {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				p.T.Errorf("the secret %s is in %.300q", secret, text)
			}
		}
	}
}
