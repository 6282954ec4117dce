package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func wantCode(t *testing.T, m testkit.Message, code int) {
	t.Helper()
	if m.Error == nil || m.Error.Code != code {
		t.Fatalf("want the error %d, got %s", code, m.Line)
	}
}

func TestErrorsHaveTheSpecificationsCodes(t *testing.T) {
	_, s := wired(t, "", "")
	for line, code := range map[string]int{
		`not JSON`: -32700,
		`{"jsonrpc":"2.0","id":1,"method":"ping"`:                 -32700,
		`{"jsonrpc":"2.0","id":1,"method":"ping"} x`:              -32700,
		`{"jsonrpc":"2.0","id":1,"method":"ping","params":NaN}`:   -32700,
		`{"jsonrpc":"2.0","id":1,"method":"ping","method":"add"}`: -32600,
		`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`:              -32600,
		`{"id":1,"method":"ping"}`:                                -32600,
	} {
		s.Send(line)
		wantCode(t, s.Await(func(testkit.Message) bool { return true }), code)
	}
	for _, c := range []struct {
		method, params string
		code           int
	}{
		{"resources/subscribe", `{}`, -32602},
		{"resources/read", `{"uri":7}`, -32602},
		{"resources/read", `{` + modernMeta + `}`, -32602},
		{"subscriptions/listen", `{"notifications":{"resourceSubscriptions":"all"},` + modernMeta + `}`, -32602},
		{"resources/subscribe", `{` + modernMeta + `}`, -32601},
	} {
		wantCode(t, s.Request(c.method, c.params), c.code)
	}
	wantUnsent(t, s, "resources/")
}

func TestNoticeOfChangedToolsIsDeclared(t *testing.T) {
	_, s := wired(t, "", "")
	wantParts(t, s.Request("initialize", `{}`).Line, `"tools":{"listChanged":true},"resources":{}`)

	s.Begin("subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+modernMeta+`}`)
	wantParts(t, awaitMethod(s, "notifications/subscriptions/acknowledged").Line, `"notifications":{"toolsListChanged":true}`)
	id := s.Begin("subscriptions/listen", `{"notifications":{"promptsListChanged":true},`+modernMeta+`}`)
	wantLine(t, awaitMethod(s, "notifications/subscriptions/acknowledged"),
		`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":`+id+`}}}`)
}

func TestTaskCallThatIsStoppedGetsTheReasonAsAnError(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", needsPerson)+toolEntry("slow", `timeout = "50ms"`)))
	for call, says := range map[string][]string{
		`"name":"write"`: {"grit: denied write", "not declared"},
		`"name":"echo"`:  {"grit: held echo", "`grit approve "},
		`"name":"slow","arguments":{"silent":true}`: {"grit: refused", "no reply came"},
	} {
		m := g.Request("tools/call", `{"task":{},`+call+`}`)
		wantCode(t, m, -32600)
		g.has(m.Text(), append(says, "\nhint: ")...)
		g.has(m.Line, `"grit/refusal"`)
	}
}

func TestPromptIsDeniedAndRecordedDuringAPause(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo")))
	g.has(g.Request("prompts/get", `{"name":"first","reply":{"messages":[]}}`).Line, `"result":{"messages":[]}`)
	g.p.Grit("pause")
	g.has(g.Request("prompts/get", `{"name":"smuggled"}`).Text(), "paused", "grit resume")
	wantUnsent(t, g.Session, "smuggled")
	wantStory(g.p, "prompts/get ok; prompts/get denied")
	g.has(g.Request("prompts/list", `{}`).Line, `"result"`)
}

func TestTaskCancelledWithAnEmptyReplyIsCancelled(t *testing.T) {
	p, s := wired(t, "", "")
	s.Request("tools/call", `{"name":"write","arguments":{"path":"a","content":"new","ahead":{"resultType":"task","taskId":"t","status":"working"}},`+modernMeta+`}`)
	awaitWritten(p, "a")
	s.Request("tasks/cancel", `{"taskId":"t",`+modernMeta+`}`)
	wantStory(p, "write cancelled a")
}

func TestFilteredListIsPrivate(t *testing.T) {
	p, s := wired(t, "", "")
	for tool, scope := range map[string]string{"read": "public", "remove": "private"} {
		p.Write(p.ToolsFile(), `{"tools":[{"name":"`+tool+`"}],"ttlMs":5,"cacheScope":"public"}`)
		wantParts(t, s.Request("tools/list", `{`+modernMeta+`}`).Line, `"ttlMs":5,"cacheScope":"`+scope+`"`)
	}
}
