package remote

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A protected server is its own authorisation server. A refresh token is good for one use.
type protected struct {
	*server

	mu              sync.Mutex
	access, refresh string
	issued          []string
	lifetime        int    // of the next token, in seconds
	scope           string // of the last login
	refreshes       int
	onRefresh       func() (goOn bool)
}

func newProtected(t *testing.T) *protected {
	a := &protected{lifetime: 3600, access: rand.Text()}
	a.server = newServer(t, a.takes)
	return a
}

func (a *protected) with(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *protected) takes(w http.ResponseWriter, m message) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch path, query := m.URL.Path, m.URL.Query(); {
	case path == "/.well-known/oauth-protected-resource/mcp":
		fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":["%[1]s"],"scopes_supported":["read"]}`, a.URL)
	case path == "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register",`+
			`"response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, a.URL)
	case path == "/register":
		w.WriteHeader(http.StatusCreated)
		io.WriteString(w, `{"client_id":"registered","token_endpoint_auth_method":"none"}`)
	case path == "/authorize":
		a.scope = query.Get("scope")
		http.Redirect(w, m.Request, query.Get("redirect_uri")+"?code=yes&state="+query.Get("state"), http.StatusFound)
	case path == "/token":
		a.issue(w, m)
	case m.Header.Get("Authorization") != "Bearer "+a.access:
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	case m.Params.Name == "write" && !strings.Contains(a.scope, "write"):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
		w.WriteHeader(http.StatusForbidden)
	case m.Params.Name == "echo":
		io.WriteString(w, m.result("you sent "+a.access+" and have "+a.refresh))
	default:
		return false
	}
	return true
}

func (a *protected) issue(w http.ResponseWriter, m message) {
	form, _ := url.ParseQuery(m.Line)
	if form.Get("grant_type") == "refresh_token" {
		a.refreshes++
		if a.onRefresh != nil && !a.onRefresh() {
			http.Error(w, "cannot use "+a.refresh, http.StatusServiceUnavailable)
			return
		}
		if form.Get("refresh_token") != a.refresh {
			a.access, a.refresh = rand.Text(), rand.Text()
			w.WriteHeader(http.StatusBadRequest)
			io.WriteString(w, `{"error":"invalid_grant"}`)
			return
		}
	}
	a.access, a.refresh = rand.Text(), rand.Text()
	a.issued = append(a.issued, a.access, a.refresh)
	fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":%d}`, a.access, a.refresh, a.lifetime)
	a.lifetime = 3600
}

// logIn runs the command, and plays the browser.
func (a *protected) logIn(p *testkit.Project) {
	p.T.Helper()
	cmd := p.Command("grit", "login", "--url", a.URL+"/mcp")
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(cmd.Env, "BROWSER=true"), &stderr
	out, err := cmd.StdoutPipe()
	p.Must(err)
	p.Must(cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), a.URL) {
			resp, err := http.Get(lines.Text())
			p.Must(err)
			resp.Body.Close()
		}
	}
	if err := cmd.Wait(); err != nil {
		p.T.Fatalf("%v: %s", err, &stderr)
	}
}

func TestLoginAndLogoutCountFromTheNextCall(t *testing.T) {
	t.Parallel()
	a, p := newProtected(t), testkit.NewProject(t, everyTool)
	command := "`grit login --url " + a.URL + "/mcp`"
	s := start(p, a.URL+"/mcp")
	want(t, s.Request("initialize", hello).Line, `"instructions"`, command)
	s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	want(t, s.Call("work", "{}").Text(), command)

	a.logIn(p)
	s.Await(func(m testkit.Message) bool { return m.Method == "notifications/tools/list_changed" })
	echoed := s.MustCall("echo", "{}")
	want(t, echoed, "you sent")
	want(t, s.Call("write", "{}").Text(), "lacks a permission", command)
	a.logIn(p)
	want(t, s.MustCall("write", "{}"), "fine")
	a.with(func() {
		want(t, a.scope, "read", "write")
		wantNowhere(p, a.issued, echoed, s.Stderr())
	})

	want(t, p.Grit("logout", "--url", a.URL+"/mcp"), "Forgot")
	want(t, s.Call("work", "{}").Text(), command)
}

func TestModernOnlyServerStillNamesTheLogin(t *testing.T) {
	t.Parallel()
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		if m.RPC == "initialize" {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32020,"message":"too old"}}`, m.ID)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return true
	})
	s := start(testkit.NewProject(t, everyTool), far.URL)
	s.Request("server/discover", `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`)
	want(t, s.Request("initialize", hello).Line, "grit login --url", "restarting")
}

func TestEightWrappersRefreshOnce(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"expired", "rejected"} {
		a, p := newProtected(t), testkit.NewProject(t, everyTool+"mutates = false\n")
		a.logIn(p)
		var wrappers []*testkit.Session
		for range 8 {
			wrappers = append(wrappers, connect(p, a.URL+"/mcp"))
		}
		for _, s := range wrappers {
			s.MustCall("work", "{}")
		}
		if cause == "expired" {
			a.with(func() { a.lifetime = 1 })
			a.logIn(p)
			time.Sleep(time.Second)
		}
		a.with(func() {
			a.access = rand.Text()
			a.onRefresh = func() bool { time.Sleep(200 * time.Millisecond); return true }
		})
		var ids []string
		for _, s := range wrappers {
			ids = append(ids, s.BeginCall("work", "{}"))
		}
		for i, s := range wrappers {
			want(t, s.Reply(ids[i]).Text(), "fine")
		}
		a.with(func() {
			if a.refreshes != 1 {
				t.Errorf("a token that was %s was refreshed %d times", cause, a.refreshes)
			}
		})
	}
}

func TestRefreshThatFailsOrIsInterruptedKeepsTheLogin(t *testing.T) {
	t.Parallel()
	a, p := newProtected(t), testkit.NewProject(t, everyTool)
	a.logIn(p)
	for _, signal := range []syscall.Signal{0, syscall.SIGKILL, syscall.SIGTERM} {
		s := connect(p, a.URL+"/mcp")
		s.MustCall("work", "{}")
		a.with(func() {
			a.access = rand.Text()
			a.onRefresh = func() bool {
				s.Cmd.Process.Signal(signal)
				time.Sleep(50 * time.Millisecond)
				return signal == syscall.SIGTERM // Only then is the old token spent.
			}
		})
		id := s.BeginCall("work", "{}")
		if signal == 0 {
			reply := s.Reply(id)
			want(t, reply.Text(), "cannot refresh the login", "503")
			a.with(func() { wantNowhere(p, a.issued, reply.Line, s.Stderr()) })
			s.Close()
		} else {
			s.Wait()
		}
		a.with(func() { a.access, a.onRefresh = rand.Text(), nil })
		want(t, p.Grit("call", "--name", "far", "--url", a.URL+"/mcp", "work"), "fine")
	}

	a.with(func() { a.access, a.refresh = rand.Text(), rand.Text() })
	_, stderr, _ := p.Try("call", "--name", "far", "--url", a.URL+"/mcp", "work")
	want(t, stderr, "grit login --url")
}
