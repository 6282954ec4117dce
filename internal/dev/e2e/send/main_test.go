// Package send tests `grit audit send` against a receiver on loopback.
package send

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

const (
	top    = "../../../.."
	policy = `
[servers.test.tools]
echo = { mutates = false }
read = { mutates = false, paths = ["path"] }
write = { paths = ["path"] }
remove = { action = "approve", paths = ["path"] }
`
)

// A request is one that reached the receiver.
type request struct {
	*http.Request
	body     string
	number   int // from 1
	accepted bool
}

// An answerer reports whether it has refused a request. If not, the receiver keeps the spans.
type answerer func(http.ResponseWriter, request) (refused bool)

type receiver struct {
	*httptest.Server
	t testing.TB

	mu       sync.Mutex
	answer   answerer
	requests []request
}

func newReceiver(t testing.TB) *receiver {
	r := unstartedReceiver(t)
	r.Start()
	return r
}

func unstartedReceiver(t testing.TB) *receiver {
	r := &receiver{t: t}
	r.Server = httptest.NewUnstartedServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	var body io.Reader = in.Body
	var err error
	if in.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			r.t.Error(err)
			return
		}
	}
	data, err := io.ReadAll(body)
	if err != nil { // the sender was killed
		return
	}
	r.mu.Lock()
	got, answer := request{Request: in, body: string(data), number: len(r.requests) + 1}, r.answer
	r.requests = append(r.requests, got)
	r.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	if answer == nil || !answer(w, got) {
		r.mu.Lock()
		r.requests[got.number-1].accepted = true
		r.mu.Unlock()
	}
}

func (r *receiver) answerWith(answer answerer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func refuse(status int, body string) answerer {
	return func(w http.ResponseWriter, _ request) bool {
		w.WriteHeader(status)
		io.WriteString(w, body)
		return true
	}
}

func (r *receiver) seen() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// kept returns the requests that were accepted, one to a line.
func (r *receiver) kept() string {
	var lines strings.Builder
	for _, got := range r.seen() {
		if got.accepted {
			lines.WriteString(got.body + "\n")
		}
	}
	return lines.String()
}

func (r *receiver) spans() []testkit.Span {
	r.t.Helper()
	spans, err := testkit.ParseSpans(r.kept())
	if err != nil {
		r.t.Fatal(err)
	}
	return spans
}

func isHead(s testkit.Span) bool { return s.Name == "grit head" }

// entries returns the spans that are not heads.
func (r *receiver) entries() []testkit.Span { return slices.DeleteFunc(r.spans(), isHead) }

func (r *receiver) heads() []testkit.Span {
	return slices.DeleteFunc(r.spans(), func(s testkit.Span) bool { return !isHead(s) })
}

func (r *receiver) story() string {
	var told []string
	for _, s := range r.entries() {
		told = append(told, strings.TrimSpace(s.Name+" "+s.Attributes["grit.outcome"]))
	}
	return strings.Join(told, "; ")
}

// A world is a project whose environment names a receiver, so that no test can reach the default endpoint.
type world struct {
	*testkit.Project
	*receiver
}

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{testkit.NewProject(t, policy), newReceiver(t)}
	w.setenv("OTEL_EXPORTER_OTLP_ENDPOINT=" + w.URL)
	return w
}

func (w world) setenv(variables ...string) { w.Env = append(w.Env, variables...) }

func (w world) send(flags ...string) string {
	w.T.Helper()
	return w.Grit(append([]string{"audit", "send"}, flags...)...)
}

// wantSend runs a send that must end with this status, and say all of says. It returns all that was printed.
func (w world) wantSend(status int, says ...string) string {
	w.T.Helper()
	stdout, stderr, got := w.Try("audit", "send")
	if got != status {
		w.T.Fatalf("the status is %d, want %d\n%s%s", got, status, stdout, stderr)
	}
	w.has(stdout+stderr, says...)
	return stdout + stderr
}

func (w world) follow() *testkit.Session {
	return w.Project.Start(w.Command("grit", "audit", "send", "--follow"))
}

func (w world) call(tool, arguments string) {
	w.Try("call", "--name", "test", tool, arguments, "--", "testserver")
}

func (w world) openLedger() *ledger.Ledger {
	l, err := ledger.Open(w.Path(".grit"), filepath.Join(w.Home, ".config", "grit"))
	w.Must(err)
	w.T.Cleanup(func() { l.Close() })
	return l
}

func (w world) append(l *ledger.Ledger, record ledger.Record) ledger.ID {
	w.T.Helper()
	id, err := l.Append(&record)
	w.Must(err)
	return id
}

func (w world) begin(l *ledger.Ledger, tool string) ledger.ID {
	return w.append(l, ledger.Record{Kind: ledger.KindCall, Server: "test", Tool: tool, Decision: ledger.DecisionAllowed})
}

// fill records so many calls that have ended.
func (w world) fill(calls int) {
	l := w.openLedger()
	for range calls {
		w.append(l, ledger.Record{Kind: ledger.KindResult, Ref: w.begin(l, "echo")})
	}
	w.Must(l.Close())
}

func (w world) wantStory(want string) {
	w.T.Helper()
	if got := w.story(); got != want {
		w.T.Fatalf("the receiver has\n%s\nwant\n%s", got, want)
	}
}

func (w world) awaitStory(want string) {
	w.T.Helper()
	w.Eventually(want, func() bool { return w.story() == want })
}

// wantEachOnce checks that the receiver has the calls in the log, and no others.
func (w world) wantEachOnce() {
	w.T.Helper()
	var got, want []string
	for _, s := range w.entries() {
		got = append(got, s.Attributes["grit.id"]+" "+s.Attributes["grit.outcome"])
	}
	for _, e := range w.Log() {
		want = append(want, e.ID+" "+e.Outcome)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		w.T.Fatalf("the receiver has %d calls, and the log %d:\n%.300q\n%.300q", len(got), len(want), strings.Join(got, ","), strings.Join(want, ","))
	}
}

func (w world) wantRequests(n int) {
	w.T.Helper()
	if got := len(w.seen()); got != n {
		w.T.Fatalf("the receiver got %d requests, want %d", got, n)
	}
}

func (w world) wantAttributes(got testkit.Attributes, want ...string) {
	w.T.Helper()
	for _, pair := range want {
		if key, value, _ := strings.Cut(pair, "="); got[key] != value {
			w.T.Errorf("%s is %q, want %q", key, got[key], value)
		}
	}
}

func (w world) has(text string, wanted ...string) {
	w.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			w.T.Errorf("%q is not in: %.2000s", want, text)
		}
	}
}

func (w world) lacks(text string, unwanted ...string) {
	w.T.Helper()
	for _, word := range unwanted {
		if i := strings.Index(text, word); i >= 0 {
			w.T.Errorf("%q is in: %.400s", word, text[max(i-200, 0):])
		}
	}
}

func (w world) sh(script string) (string, error) {
	out, err := w.Command("sh", "-ec", script).CombinedOutput()
	return string(out), err
}

func (w world) mustSh(script string) string {
	w.T.Helper()
	out, err := w.sh(script)
	if err != nil {
		w.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (w world) startHooks(client string) *testkit.Client {
	w.mustSh("git init -q")
	w.InstallHooks()
	return w.StartClient(client, "talk").Start("startup")
}
