package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// wireTools declares the test server's tools: only write and sh mutate.
const wireTools = `
[servers.test.tools."*"]
mutates = false
paths = []
[servers.test.tools.read]
mutates = false
paths = ["path"]
[servers.test.tools.sh]
paths = []
[servers.test.tools.remove]
action = "deny"
[servers.test.tools.write]
paths = ["path"]
`

// modernMeta makes a request one of the 2026-07-28 era.
const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

// wired guards the test server, with the policy before and after wireTools.
func wired(t *testing.T, before, afterWrite string) (*testkit.Project, *testkit.Session) {
	t.Helper()
	t.Parallel()
	p := testkit.NewProject(t, before+wireTools+afterWrite)
	return p, p.Guard()
}

func callLine(id, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":` + params + `}`
}

func replyLine(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`
}

func cancelLine(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}

// printing returns the arguments with which the raw tool prints these lines.
func printing(lines ...string) string {
	quoted, _ := json.Marshal(lines)
	return `{"lines":` + string(quoted) + `}`
}

// serverPrints returns when grit has read these lines from the server.
func serverPrints(s *testkit.Session, lines ...string) {
	s.MustCall("raw", printing(append(lines, replyLine("$ID", `{"content":[]}`))...))
}

// heldWrite returns the arguments of a write that waits for letGo.
func heldWrite(p *testkit.Project, path, more string) string {
	return fmt.Sprintf(`{"path":%q,"content":"new","await":%q%s}`, path, p.Out+"/go", more)
}

func letGo(p *testkit.Project) { p.Write(p.Out+"/go", "") }

func awaitReceived(p *testkit.Project, s *testkit.Session, text string) {
	p.T.Helper()
	p.Eventually("the server to get "+text, func() bool { return strings.Contains(s.Received(), text) })
}

func awaitWritten(p *testkit.Project, path string) {
	p.T.Helper()
	p.Eventually("the write of "+path, func() bool { return p.Read(path) == "new" })
}

func awaitMethod(s *testkit.Session, method string) testkit.Message {
	return s.Await(func(m testkit.Message) bool { return m.Method == method })
}

func wantParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in %.2000s", part, text)
		}
	}
}

func wantLine(t testing.TB, m testkit.Message, line string) {
	t.Helper()
	if m.Line != line {
		t.Fatalf("got  %.1000q\nwant %.1000q", m.Line, line)
	}
}

func wantRefusedAt(t testing.TB, m testkit.Message, step string) {
	t.Helper()
	if m.Refusal().Step != step || !m.Result.IsError {
		t.Fatalf("want a refusal by %s, got %.1000s", step, m.Line)
	}
}

// wantQuietEnd closes the session, which must have nothing more to say.
func wantQuietEnd(t testing.TB, s *testkit.Session) {
	t.Helper()
	if _, rest := s.Close(); len(rest) > 0 {
		t.Fatalf("the client also got %.1000s", rest[0].Line)
	}
}

func wantUnsent(t testing.TB, s *testkit.Session, text string) {
	t.Helper()
	s.Request("ping", "{}")
	if strings.Contains(s.Received(), text) {
		t.Fatalf("the server got %q, in %.2000s", text, s.Received())
	}
}

// story sums up the log as `tool outcome path…` for each entry but those of raw, which only scripts the server.
func story(p *testkit.Project) string {
	var entries []string
	for _, e := range p.Log() {
		words := []string{e.Tool, e.Outcome}
		for _, change := range e.Changes {
			words = append(words, change.Path)
		}
		if e.Tool != "raw" {
			entries = append(entries, strings.TrimSpace(strings.Join(words, " ")))
		}
	}
	return strings.Join(entries, "; ")
}

func wantStory(p *testkit.Project, want string) {
	p.T.Helper()
	if got := story(p); got != want {
		p.T.Fatalf("the log has %q, want %q", got, want)
	}
}
