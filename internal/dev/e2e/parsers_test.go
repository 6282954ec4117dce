package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func TestAmbiguousRequestsNeverReachTheServer(t *testing.T) {
	p, s := wired(t, "", "")
	const write = `{"name":"write","arguments":{"path":"smuggled"}}`
	records := 0
	for name, c := range map[string]struct{ line, replies string }{
		"two lines":         {`{"jsonrpc":"2.0","id":70,"method":"tools/call",` + "\n" + `"params":` + write + `}`, "70 null"},
		"two on a line":     {`{"jsonrpc":"2.0","id":70,"method":"ping"}` + callLine("71", write), "70 71"},
		"NaN":               {callLine("70", `{"name":"write","arguments":{"path":"smuggled","n":NaN}}`), "70"},
		"duplicate name":    {callLine("70", `{"name":"echo","n\u0061me":"write","arguments":{"path":"smuggled"}}`), "70"},
		"duplicate path":    {callLine("70", `{"name":"write","arguments":{"path":"a","path":"../smuggled"}}`), "70"},
		"case of method":    {`{"jsonrpc":"2.0","id":70,"method":"ping","Method":"tools/call","params":` + write + `}`, "70"},
		"only Method":       {`{"jsonrpc":"2.0","id":70,"Method":"tools/call","params":` + write + `}`, "70"},
		"case of name":      {callLine("70", `{"name":"echo","N\u0041ME":"write","arguments":{"path":"smuggled"}}`), "70"},
		"case of arguments": {callLine("70", `{"name":"write","arguments":{"path":"a"},"argumentſ":{"path":"../smuggled"}}`), "70"},
		"case of a path":    {callLine("70", `{"name":"write","arguments":{"path":"a","PATH":"../smuggled"}}`), "70"},
		"case of a URI":     {`{"jsonrpc":"2.0","id":70,"method":"resources/read","params":{"uri":"a:b","URI":"file:///smuggled"}}`, "70"},
		"batch":             {"[" + callLine("70", write) + "," + callLine(`"b"`, write) + "]", `70 "b"`},
		"method and result": {`{"jsonrpc":"2.0","id":70,"result":{},"method":"tools/call","params":` + write + `}`, "70"},
		"no id":             {`{"jsonrpc":"2.0","method":"tools/call","params":` + write + `}`, ""},
		"null id":           {callLine("null", write), "null"},
		"before initialize": {callLine("70", `{"name":"remove","arguments":{"path":"smuggled"}}`), "70"},
		"JSON in a string":  {callLine("70", `{"name":"read","arguments":{"path":`+testkit.Quote(`["`+p.Out+`/smuggled"]`)+`}}`), "70"},
		"1,001 levels":      {callLine("70", `{"name":"echo","arguments":{"smuggled":`+nested(998)+`}}`), "70"},
		"a very long name":  {callLine("70", `{"name":"`+strings.Repeat("smuggled", 200)+`"}`), "70"},
	} {
		s.Send(c.line)
		for id := range strings.FieldsSeq(c.replies) {
			if m := s.Reply(id); !strings.HasPrefix(m.Text(), "grit: denied") || m.Error == nil && !m.Result.IsError {
				t.Errorf("%s: got %s", name, m.Line)
			}
		}
		wantUnsent(t, s, "smuggled")
		records += 1 + strings.Count(c.line, "\n")
	}
	wantQuietEnd(t, s)
	if log := p.Log(); len(log) != records || slices.ContainsFunc(log, func(e testkit.Entry) bool { return e.Outcome != "denied" }) {
		t.Errorf("want %d denials, got %s", records, story(p))
	}
}

func TestIDInFlightIsRefused(t *testing.T) {
	_, s := wired(t, "", "")
	s.Send(callLine(`"a"`, `{"name":"meet","arguments":{"count":2}}`))
	s.Send(callLine(`"\u0061"`, `{"name":"echo","arguments":{"smuggled":1}}`))
	wantRefusedAt(t, s.Reply(`"\u0061"`), "parse")
	wantUnsent(t, s, "smuggled")
	s.MustCall("meet", `{"count":2}`)
	wantLine(t, s.Reply(`"a"`), replyLine(`"a"`, `{"content":[]}`))
}

func TestLinesAreTrimmedAndCRBecomesASpace(t *testing.T) {
	_, s := wired(t, "", "")
	const ping = `{"jsonrpc":"2.0", "id":70,"method":"ping"}`
	s.Send("\r\n\ufeff" + strings.Replace(ping, " ", "\r", 1) + " \r")
	if s.Reply("70"); s.Received() != ping+"\n" {
		t.Fatalf("the server got %q", s.Received())
	}
	id := s.BeginCall("raw", printing("\ufeff"+replyLine("$ID", "{\r}")+" \r"))
	wantLine(t, s.Reply(id), replyLine(id, "{ }"))
}

func TestOnlyTheOneExactReplyPasses(t *testing.T) {
	_, s := wired(t, "", "")
	id := s.BeginCall("raw", printing(replyLine(`"$ID"`, `{"n":1}`), replyLine("$ID.0", `{"n":2}`), replyLine("99", `{"n":3}`),
		replyLine("$ID", `{"n":4}`), replyLine("$ID", `{"n":5}`)))
	wantLine(t, s.Reply(id), replyLine(id, `{"n":4}`))

	serverPrints(s, `{"jsonrpc":"2.0","id":7,"method":"roots/list"}`)
	awaitMethod(s, "roots/list")
	for _, line := range []string{replyLine(`"7"`, `{"smuggled":1}`), replyLine("7", `{"roots":[]}`), replyLine("7", `{"smuggled":2}`)} {
		s.Send(line)
	}
	wantUnsent(t, s, "smuggled")
	wantParts(t, s.Received(), replyLine("7", `{"roots":[]}`))
	wantQuietEnd(t, s)
}

func TestServerCannotAnswerACallThatItWasNotSent(t *testing.T) {
	p, s := wired(t, "", "")
	s.BeginCall("write", heldWrite(p, "a", ""))
	waiting := s.BeginCall("remove", `{"path":"a"}`)
	serverPrints(s, replyLine(waiting, `{"content":[]}`))
	letGo(p)
	wantRefusedAt(t, s.Reply(waiting), "tool")
}

func TestAmbiguousRepliesNeverReachTheClient(t *testing.T) {
	_, s := wired(t, "", "")
	for _, line := range []string{
		replyLine("$ID", `{"content":[],"content":["smuggled"]}`),
		replyLine("$ID", `{"content":[],"Content":["smuggled"]}`),
		replyLine("$ID", `{"n":NaN,"smuggled":1}`),
		replyLine("$ID", `{"smuggled":`+nested(999)+`}`),
		"[" + replyLine("$ID", `{"smuggled":1}`) + "]",
		`{"jsonrpc":"2.0","id":$ID,"result":{"smuggled":1},"error":{}}`,
	} {
		m := s.Call("raw", printing(line))
		if wantRefusedAt(t, m, "parse"); strings.Contains(m.Line, "smuggled") {
			t.Errorf("got %s", m.Line)
		}
	}
	list := s.Begin("prompts/list", `{"silent":true}`)
	serverPrints(s, replyLine(list, `{"a":1,"a":2}`), `{"jsonrpc":"2.0","id":"s","method":"ping","method":"roots/list"}`)
	wantParts(t, s.Reply(list).Text(), "grit:", "twice")
	s.Request("ping", "{}")
	wantParts(t, s.Received(), `"id":"s","error"`)
	wantQuietEnd(t, s)
}

func TestChatterOnStdoutGoesToStderr(t *testing.T) {
	_, s := wired(t, "", "")
	id := s.BeginCall("raw", printing("Listening on stdio", "[debug] sending "+replyLine("$ID", "{}"), `{"level":"info","id":$ID,"error":"none"}`, replyLine("$ID", "{}")))
	wantLine(t, s.Reply(id), replyLine(id, "{}"))
	wantQuietEnd(t, s)
	wantParts(t, s.Stderr(), "Listening on stdio", "[debug] sending", `"level":"info"`)
}

func TestEverythingElsePassesByteForByte(t *testing.T) {
	p, s := wired(t, "", "")
	const odd = `{ "z" : 1e400, "big":18446744073709551617,"s":"\u00e9\/\ud83d\ude00<é>", "a":[ -0.0 ,null]}`
	var sent strings.Builder
	send := func(line string) {
		s.Send(line)
		sent.WriteString(line + "\n")
	}
	for i, id := range []string{"9007199254740993", "18446744073709551617", "-1", "0", `""`, `"\u0041 b"`} {
		method := []string{"ping", "prompts/get", "vendor/unknown"}[i%3]
		send(fmt.Sprintf(`{ "params":{"reply":%s}, "method":%q,"extra":1,"id":%s,"jsonrpc":"2.0" }`, odd, method, id))
		wantLine(t, s.Reply(id), replyLine(id, odd))
	}
	send(`{"jsonrpc":"2.0","method":"notifications/progress","params":` + odd + `}`)
	send(callLine("70", `{"name":"echo"}`))
	s.Reply("70")
	send(callLine("71", `{"arguments":{"deep":`+nested(997)+`,"odd":`+odd+`},"_meta":{"progressToken":1}, "name":"ech\u006f"}`))
	s.Reply("71")
	send(callLine("72", `{"name":"write","arguments":{ "content":"\u0041", "path":`+testkit.Quote(p.Path("a"))+` }}`))
	s.Reply("72")

	fromServer := []string{
		`{"params":` + odd + `,"method":"notifications/message","jsonrpc":"2.0"}`,
		`{"jsonrpc":"2.0","id":73,"method":"sampling/createMessage","params":` + odd + `}`,
		`{"result":{"content":[{"type":"text","text":"\ud800"}],"structuredContent":` + odd + `,"deep":` + nested(998) + `} ,"id":73,"jsonrpc":"2.0"}`,
	}
	send(callLine("73", `{"name":"raw","arguments":`+printing(fromServer...)+`}`))
	for _, line := range fromServer {
		wantLine(t, s.Await(func(testkit.Message) bool { return true }), line)
	}
	send(`{"jsonrpc":"2.0","id":73,"error":{"code":-1,"message":"no","data":` + odd + `}}`)
	if wantQuietEnd(t, s); s.Received() != sent.String() {
		t.Errorf("the server got\n%s\nand not\n%s", s.Received(), &sent)
	}
}

func TestInvalidUTF8PassesInAResult(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, wireTools)
	reply := replyLine("1", "{\"content\":[{\"type\":\"text\",\"text\":\"a\xff\xc3\"}]}")
	p.Write("reply", reply+"\n")
	s := p.Start(p.Command("grit", "run", "--name", "test", "--", "sh", "-c", "read call; cat reply; read end"))
	wantLine(t, s.Call("echo", "{}"), reply)
	s.Close()
	p.Grit("audit", "verify")
}
