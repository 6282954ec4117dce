package e2e

import (
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestCallCancelledWhileItWaitsIsNeverForwarded(t *testing.T) {
	p, s := wired(t, "", "[servers.test.tools.post]\nsnapshot = \"none\"")
	slow := s.BeginCall("write", heldWrite(p, "a", ""))
	awaitReceived(p, s, "await")
	first, second := s.BeginCall("write", `{"path":"smuggled"}`), s.BeginCall("write", `{"path":"smuggled"}`)
	s.Send(cancelLine(second))
	s.Send(cancelLine(first))
	s.Request("ping", "{}")
	letGo(p)
	s.Reply(slow)
	s.MustCall("write", `{"path":"b"}`)
	wantUnsent(t, s, "smuggled")
	wantUnsent(t, s, "cancelled")
	wantStory(p, "write ok a; write cancelled; write cancelled; write ok b")
	wantQuietEnd(t, s)
}

func TestCancellationRacingItsCall(t *testing.T) {
	p, s := wired(t, "", "[servers.test.tools.post]\nsnapshot = \"none\"")
	for i := range 40 {
		s.Send(cancelLine(s.BeginCall([]string{"post", "write"}[i%2], `{"path":"a"}`)))
		if i%4 == 0 {
			s.Request("ping", "{}")
		}
	}
	s.MustCall("write", `{"path":"b"}`)
	status, late := s.Close()
	seen := map[string]bool{}
	for _, m := range late {
		if seen[string(m.ID)] || m.Error != nil || m.Result.IsError {
			t.Errorf("got %s", m.Line)
		}
		seen[string(m.ID)] = true
	}
	if log := story(p); status != 0 || strings.Count(log, " ok")+strings.Count(log, " cancelled") != 41 {
		t.Errorf("status %d, and the log has %s", status, log)
	}
}

func TestUnansweredCancelledWriteHoldsUpNoOther(t *testing.T) {
	p, s := wired(t, "", "")
	slow := s.BeginCall("write", `{"path":"a","content":"new","silent":true}`)
	awaitWritten(p, "a")
	s.Send(cancelLine(slow))
	s.MustCall("write", `{"path":"b"}`)
	wantParts(t, s.Received(), cancelLine(slow))
	wantStory(p, "write cancelled a; write ok b")
	wantQuietEnd(t, s)
}

func TestWriteAfterItsCancellationCanBeUndone(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"replies", "never replies", "replies with an error first"} {
		t.Run(server, func(t *testing.T) {
			p, s := wired(t, "", "")
			p.Write("a", "old")
			more := `,"silent":true`
			if server == "replies" {
				more = ""
			}
			id := s.BeginCall("write", heldWrite(p, "a", more))
			awaitReceived(p, s, "await")
			s.Send(cancelLine(id))
			if server == "replies with an error first" {
				serverPrints(s, `{"jsonrpc":"2.0","id":`+id+`,"error":{"code":0,"message":"cancelled"}}`)
			}
			s.MustCall("write", `{"path":"b"}`)
			letGo(p)
			if awaitWritten(p, "a"); server == "replies" {
				wantParts(t, s.Reply(id).Text(), "written")
			}
			wantQuietEnd(t, s)
			wantStory(p, "write cancelled a; write ok b")
			p.Grit("rollback", p.Log()[0].ID)
			p.WantFile("a", "old")
			p.WantFile("b", "")
		})
	}
}

func TestSilentLateWriteIsFoundWhileTheConnectionLasts(t *testing.T) {
	p, s := wired(t, "", "")
	p.Write("a", "old")
	id := s.BeginCall("write", heldWrite(p, "a", `,"silent":true`))
	awaitReceived(p, s, "await")
	s.Send(cancelLine(id))
	p.Eventually("the cancellation", func() bool { return story(p) == "write cancelled" })
	letGo(p)
	p.Eventually("the late write", func() bool { return story(p) == "write cancelled a" })
	p.Grit("rollback", "last")
	wantQuietEnd(t, s)
	p.WantFile("a", "old")
	wantParts(t, story(p), "write cancelled a;")
}

func TestTimeoutRefusesAndUndoes(t *testing.T) {
	p, s := wired(t, "", `timeout = "1s"`)
	p.Write("a", "old")
	id := s.BeginCall("write", `{"path":"a","content":"new","silent":true}`)
	m := s.Reply(id)
	wantRefusedAt(t, m, "timeout")
	wantParts(t, m.Text(), "within 1s", "undone")
	p.WantFile("a", "old")
	awaitReceived(p, s, `"method":"notifications/cancelled","params":{"requestId":`+id)
	serverPrints(s, replyLine(id, "{}"))
	wantQuietEnd(t, s)
}

func TestWriteAfterItsTimeoutCanBeUndone(t *testing.T) {
	p, s := wired(t, "", `timeout = "50ms"`)
	p.Write("a", "old")
	m := s.Call("write", heldWrite(p, "a", ""))
	wantRefusedAt(t, m, "timeout")
	letGo(p)
	awaitWritten(p, "a")
	wantQuietEnd(t, s)
	wantStory(p, "write refused a")
	p.Grit("rollback", m.Refusal().ID)
	p.WantFile("a", "old")
}

func TestEveryRoundIsAuthorised(t *testing.T) {
	p, s := wired(t, "", "")
	const state = `"requestState":"\u0041+opaque/=="`
	const asks = `{"resultType":"input_required","inputRequests":{"q":{"method":"roots/list"}},` + state + `}`
	m := s.Request("tools/call", `{"name":"echo","arguments":{"ahead":`+asks+`},`+modernMeta+`}`)
	wantLine(t, m, replyLine(string(m.ID), asks))
	retry := func(path string) testkit.Message {
		return s.Request("tools/call", `{"name":"write","arguments":{"path":"`+path+`"},`+state+`,"inputResponses":{"q":{"roots":[]}},`+modernMeta+`}`)
	}
	wantRefusedAt(t, retry("../out/a"), "path")
	wantParts(t, retry("a").Text(), "written")
	wantParts(t, s.Received(), state+`,"inputResponses":{"q":{"roots":[]}}`)
	wantStory(p, "echo ok; write denied; write ok a")
}
