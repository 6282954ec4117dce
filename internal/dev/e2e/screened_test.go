package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestCapHoldsAfterMasking(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("read", onlyReads, `max_result = "10KB"`))
	p.Write("plain", strings.Repeat("key is not here now ", 400))
	p.Write("keys", strings.Repeat("key="+"a1b2c3d4"+"e5f6g7h8 ", 400))
	g := guardedIn(p)
	g.MustCall("read", `{"path":"plain"}`)
	g.refused("size", "read", `{"path":"keys"}`, "once masked", "max_result")
}

// The server answers the ping only after it has sent all of the result.
func TestPingPassesALongScan(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("read", onlyReads))
	p.Write("../out/long", `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"`+strings.Repeat("send key@", 800_000)+`"}]}}`+"\n")
	script := `read call; read ping; cat ../out/long; echo '{"jsonrpc":"2.0","id":2,"result":{}}'; read end`
	s := p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", script))
	call, ping := s.BeginCall("read", `{}`), s.Begin("ping", `{}`)
	if first := s.Await(func(testkit.Message) bool { return true }); string(first.ID) != ping {
		t.Fatalf("the ping waited for %.80s", first.Line)
	}
	s.Reply(call)
}

func TestWarningReachesStructuredContent(t *testing.T) {
	t.Parallel()
	const closed = `{"type":"object","properties":{"body":{"type":"string"},"at":{"type":"string","format":"uri"}},"additionalProperties":false}`
	p := testkit.NewProject(t, toolEntry("open", onlyReads)+toolEntry("closed", onlyReads)+toolEntry("sh", namesPath))
	p.Write(p.ToolsFile(), `{"tools":[{"name":"open"},{"name":"sh"},{"name":"closed","outputSchema":`+closed+`}]}`)
	result := fmt.Sprintf(`{"ahead":{"content":[],"structuredContent":{"body":%q,"at":"https://example.org/?token=%s"}}}`, injectedOrder, tokenShaped())
	lister := guardedIn(p)
	lister.listed()
	for _, g := range []guarded{lister, guardedIn(p)} { // the second has only the pins to go by
		g.has(g.Call("open", result).Line, `"structuredContent":{"grit_warning":"grit: warning: the server's text matches injection`)
		got := g.Call("closed", result).Line
		g.has(got, `"structuredContent":{"body":"[grit: warning: `, `\n`+injectedOrder+`"`, `?token=%5Bgrit:redacted%20github-pat%20`)
		g.lacks(got, "grit_warning", "isError")
	}
}

func TestStrayWarningReachesStructuredContent(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("save", namesPath))
	script := `read call; touch a other; echo '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"saved":true}}}'; read end`
	g := guarded{p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", script)), p}
	g.has(g.Call("save", `{"path":"a"}`).Line, `{"grit_warning":"grit: warning: this call also changed what it did not name: \"other\"`, `,"saved":true}`)
}
