package remote

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestRemoteToolsPassTheSameGate(t *testing.T) {
	t.Parallel()
	far := newServer(t, nil)
	p := testkit.NewProject(t, "[servers.far.tools.work]\n[servers.far.tools.checked]\npaths = [\"path\"]\n")
	s := connect(p, far.URL)
	const outside = `{"path":"../elsewhere"}`
	want(t, s.MustCall("work", outside), "fine")
	want(t, s.Call("checked", outside).Refusal().Step, "path")
	want(t, s.Call("undeclared", "{}").Refusal().Step, "tool")

	want(t, s.Request("resources/read", `{"uri":"file:///on/the/server"}`).Line, "fine")

	const exact = `{"jsonrpc":"2.0", "id":9007199254740993,"method":"tools/call","params":{"name":"work","arguments":{"n":1.0e400}}}`
	s.Send(exact)
	s.Reply("9007199254740993")
	s.Close()
	calls := far.sent("tools/call")
	if len(calls) != 2 || calls[1].Line != exact {
		t.Fatalf("the server got %v", calls)
	}
	want(t, fmt.Sprint(calls[1].Header), "Mcp-Session-Id:[session1]", "Mcp-Protocol-Version:[2025-06-18]")
	if _, _, status := p.Try("rollback", "last"); status == 0 {
		t.Error("a remote call has a snapshot")
	}
	p.Grit("audit", "verify")
	want(t, p.Grit("call", "--name", "far", "--url", far.URL, "work"), "fine")
}

func TestConnectionsAreUsedAgain(t *testing.T) {
	t.Parallel()
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		if m.Params.Name == "streamed" {
			stream(w, "data: "+m.result("fine")+"\n\n")
		}
		return m.Params.Name == "streamed"
	})
	s := connect(testkit.NewProject(t, everyTool+"mutates = false\n"), far.URL)
	for range 25 {
		s.MustCall("work", "{}")
		s.MustCall("streamed", "{}")
	}
	from := map[string]bool{}
	for _, m := range far.sent("tools/call") {
		from[m.RemoteAddr] = true
	}
	if len(from) > 10 {
		t.Errorf("50 calls took %d connections", len(from))
	}
}

func TestCancellationReachesTheServerInBothEras(t *testing.T) {
	t.Parallel()
	closed := make(chan string, 2)
	far := newServer(t, func(w http.ResponseWriter, m message) bool {
		if m.RPC != "tools/call" {
			return false
		}
		stream(w, ": working\n\n")
		<-m.Context().Done()
		closed <- m.Params.Name
		return true
	})
	p := testkit.NewProject(t, everyTool)
	s := connect(p, far.URL)
	for tool, meta := range map[string]string{"legacy": "{}", "modern": `{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`} {
		id := s.Begin("tools/call", fmt.Sprintf(`{"name":%q,"_meta":%s}`, tool, meta))
		p.Eventually("the call arrives", func() bool { return far.sent(tool) != nil })
		s.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
	}
	p.Eventually("both are cancelled", func() bool { return len(far.sent("notifications/cancelled")) == 1 && len(closed) > 0 })
	want(t, <-closed, "modern")
	want(t, fmt.Sprint(far.sent("modern")[0].Header), "Mcp-Method:[tools/call]", "Mcp-Name:[modern]", "Mcp-Protocol-Version:[2026-07-28]")
	s.Close()
	want(t, fmt.Sprint(p.Log()), "legacy cancelled", "modern cancelled")
}
