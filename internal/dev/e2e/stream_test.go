package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestLargeLinesEachWay(t *testing.T) {
	_, s := wired(t, "", "")
	fiveMB := `{"text":"` + strings.Repeat("x ", 5<<19) + `"}`
	if got := s.MustCall("echo", fiveMB); got != fiveMB {
		t.Errorf("%d bytes came back, of %d", len(got), len(fiveMB))
	}
	wantRefusedAt(t, s.Call("big", `{"bytes":11000000}`), "size")
	wantRefusedAt(t, s.Call("big", `{"bytes":70000000}`), "size")
	s.Send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo","arguments":{"smuggled":"` + strings.Repeat("x", 70e6) + `"}},"id":70}`)
	wantParts(t, s.Reply("70").Text(), "grit:", "64 MiB")
	wantUnsent(t, s, "smuggled")
	wantQuietEnd(t, s)
}

func TestFloodOnStderrHoldsUpNoReply(t *testing.T) {
	_, s := wired(t, "", "")
	s.MustCall("stderr", `{"bytes":262144}`)
	s.Close()
	if got := s.Stderr(); got != strings.Repeat("e", 262144) {
		t.Errorf("stderr has %d bytes", len(got))
	}
}

func TestPipedCallsAreAnsweredAfterStdinCloses(t *testing.T) {
	p, s := wired(t, "", "")
	for i := range 5 {
		s.BeginCall("sh", fmt.Sprintf(`{"script":"printf %d >>order"}`, i))
	}
	status, replies := s.Close()
	if status != 0 || len(replies) != 5 {
		t.Fatalf("status %d, replies %v", status, replies)
	}
	p.WantFile("order", "01234")
	wantStory(p, strings.Repeat("; sh ok order", 5)[2:])
	p.Grit("audit", "verify")
}

func TestPendingCallsGetErrorsWhenTheServerEnds(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]string{"close": "stopped answering", "exit": "exited with status 7"} {
		t.Run(tool, func(t *testing.T) {
			p, s := wired(t, "", "")
			p.Write("a", "old")
			write := s.BeginCall("write", `{"path":"a","content":"new","silent":true}`)
			awaitWritten(p, "a")
			for _, id := range []string{write, s.Begin("prompts/list", `{"silent":true}`), s.BeginCall(tool, `{"status":7}`)} {
				wantParts(t, s.Reply(id).Text(), "grit:", want)
			}
			s.Wait()
			wantStory(p, "write error a; "+tool+" error")
			p.Grit("rollback", "last")
			p.WantFile("a", "old")
		})
	}
}

func TestServerThatDoesNotReadCannotHangGrit(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"stuck": "", "stdin closed": "exec <&-;"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, wireTools)
			s := p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", script+"exec sleep 600"))
			large := `{"path":"a","content":"` + strings.Repeat("x", 1<<20) + `"}`
			ids := []string{s.BeginCall("echo", large), s.BeginCall("write", large), s.BeginCall("write", large)}
			if name == "stuck" {
				s.Stdin.Close()
			}
			for _, id := range ids {
				wantParts(t, s.Reply(id).Text(), "grit:")
			}
			s.Wait()
		})
	}
}

func TestStdoutHeldOpenByAStrangerCannotHangGrit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the pipe is opened through /proc")
	}
	p := testkit.NewProject(t, wireTools)
	s := p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", "echo $$ >pid; exec testserver"))
	s.Request("ping", "{}")
	pipe, err := os.OpenFile("/proc/"+strings.TrimSpace(p.Read("pid"))+"/fd/1", os.O_WRONLY, 0)
	p.Must(err)
	defer pipe.Close()
	wantParts(t, s.Call("exit", `{"status":7}`).Text(), "status 7")
	s.Wait()
}

func TestHundredReadsOverlap(t *testing.T) {
	_, s := wired(t, "", "")
	var ids []string
	for range 100 {
		ids = append(ids, s.BeginCall("meet", `{"count":100}`))
	}
	for _, id := range ids {
		wantLine(t, s.Reply(id), replyLine(id, `{"content":[]}`))
	}
	wantQuietEnd(t, s)
}

func TestSlowWriteDelaysNothingElse(t *testing.T) {
	p, s := wired(t, "", "")
	p.Write("b", "text")
	slow := s.BeginCall("write", heldWrite(p, "a", ""))
	awaitReceived(p, s, "await")
	queued := s.BeginCall("write", `{"path":"queued"}`)

	s.MustCall("read", `{"path":"b"}`)
	s.Send(cancelLine(s.BeginCall("echo", `{"silent":true}`)))
	serverPrints(s, `{"jsonrpc":"2.0","id":"s","method":"roots/list"}`)
	s.Send(replyLine(string(awaitMethod(s, "roots/list").ID), `{"roots":[]}`))
	wantUnsent(t, s, "queued") // so all that happened within the slow write's turn
	wantParts(t, s.Received(), "notifications/cancelled", `"roots":[]`)

	letGo(p)
	s.Reply(slow)
	s.Reply(queued)
	wantQuietEnd(t, s)
}

func TestTableOfRequestsIsBounded(t *testing.T) {
	_, s := wired(t, "", "")
	var ids []string
	for range 4096 {
		ids = append(ids, s.Begin("prompts/list", `{"silent":true}`))
	}
	wantParts(t, s.Request("ping", "{}").Text(), "too many requests")
	for _, id := range ids {
		s.Send(cancelLine(id))
	}
	// Only the newest 1,024 cancelled requests can still get a late reply.
	forgotten, kept := ids[4096-1025], ids[4096-1024]
	serverPrints(s, replyLine(forgotten, "{}"), replyLine(kept, "{}"))
	s.Reply(kept)
	wantQuietEnd(t, s)
}

func TestDeniedMethodsPassInNeitherDirection(t *testing.T) {
	p, s := wired(t, "[servers.test]\n"+`deny_methods = ["sampling/*", "prompts/*", "notifications/message"]`, "")
	wantParts(t, s.Request("prompts/get", `{"name":"smuggled"}`).Text(), "grit: denied prompts/get", "policy.toml:3", "deny_methods")
	s.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"smuggled":1}}`)
	wantUnsent(t, s, "smuggled")

	serverPrints(s, `{"jsonrpc":"2.0","id":"s","method":"sampling/createMessage"}`, `{"jsonrpc":"2.0","method":"notifications/message"}`)
	awaitReceived(p, s, `"id":"s","error":{"code":-32600,"message":"grit: denied sampling/createMessage`)

	// A modern server's requests travel inside its results.
	asking := func(method string) string {
		return `{"resultType":"input_required","inputRequests":{"q":{"method":"` + method + `"}}}`
	}
	for method, params := range map[string]string{
		"tools/call": `{"name":"echo","arguments":{"ahead":%s},` + modernMeta + `}`,
		"tasks/get":  `{"taskId":"t","reply":%s,` + modernMeta + `}`,
	} {
		wantParts(t, s.Request(method, fmt.Sprintf(params, asking("sampling/createMessage"))).Text(), "grit: denied sampling/createMessage", "deny_methods")
		wantParts(t, s.Request(method, fmt.Sprintf(params, asking("roots/list"))).Line, asking("roots/list"))
	}
	wantQuietEnd(t, s)
	wantParts(t, p.Read(".grit/audit/000001.jsonl"), "denied prompts/get", "denied sampling/createMessage")
}

func TestServerInheritsOnlyWhatThePolicyNames(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[servers.test]\ninherit_env = [\"APP_*\"]"+wireTools)
	p.Env = []string{"APP_MODE=on", "OTHER=on"}
	s := p.Guard()
	if named, other := s.MustCall("env", `{"name":"APP_MODE"}`), s.MustCall("env", `{"name":"OTHER"}`); named != "on" || other != "" {
		t.Errorf("APP_MODE is %q, and OTHER %q", named, other)
	}
}
