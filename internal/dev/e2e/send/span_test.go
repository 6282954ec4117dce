package send

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

func TestEachKindOfCallIsASpan(t *testing.T) {
	w := newWorld(t)
	s := w.Guard()
	s.MustCall("write", `{"path":"a.txt","content":"one"}`)
	s.Call("read", `{"path":"missing.txt"}`)
	s.Call("env", `{}`)
	s.Call("remove", `{"path":"a.txt"}`)
	s.Request("resources/read", `{"uri":"test://notes"}`)
	s.Close()
	w.Grit("rollback", "last")
	w.has(w.send(), "sent 6 calls, and the head of record ", " to "+w.URL+"/v1/traces")
	w.wantStory("tools/call write ok; tools/call read error; tools/call env denied; tools/call remove held; resources/read ok; grit rollback rollback")
	w.wantEachOnce()

	spans, first := w.entries(), w.seen()[0]
	if first.Method != "POST" || first.URL.Path != "/v1/traces" || first.Header.Get("Content-Type") != "application/json" {
		t.Errorf("the request is %s %s with %v", first.Method, first.URL, first.Header)
	}
	w.wantAttributes(spans[0].Resource, "service.name=grit", "grit.project="+w.Dir)
	w.wantAttributes(spans[0].Attributes, "mcp.method.name=tools/call", "gen_ai.tool.name=write", "gen_ai.operation.name=execute_tool", "error.type=",
		"grit.server=test", "grit.agent=default", "grit.decision=allowed", "grit.mutates=true", "grit.changes=1")
	w.wantAttributes(spans[1].Attributes, "error.type=tool_error")
	w.wantAttributes(spans[2].Attributes, "error.type=denied", "grit.step=tool", "grit.rule=.grit/policy.toml:3")
	w.wantAttributes(spans[4].Attributes, "mcp.method.name=resources/read", "gen_ai.tool.name=")
	w.wantAttributes(spans[5].Attributes, "grit.undoes="+spans[0].Attributes["grit.id"])
	if got := spans[2].Status; got.Code != 2 || got.Message != "denied at tool" || spans[0].Status.Code != 0 || spans[3].Status.Code != 0 {
		t.Errorf("only a failure has a status: %+v", spans)
	}
	if spans[0].Kind != 3 || spans[0].EndTimeUnixNano <= spans[0].StartTimeUnixNano {
		t.Errorf("want a client's span with a length: %+v", spans[0])
	}
	traces := map[string]bool{}
	for _, s := range w.spans() {
		if !regexp.MustCompile(`^[0-9a-f]{32} [0-9a-f]{16}$`).MatchString(s.TraceID+" "+s.SpanID) || traces[s.TraceID] || s.ParentSpanID != "" {
			t.Errorf("with no prompt, each span is a trace of its own: %+v", s)
		}
		traces[s.TraceID] = true
	}
}

func TestAPromptIsATrace(t *testing.T) {
	w := newWorld(t)
	c := w.startHooks("claude")
	c.Say("first")
	c.Shell("echo one > a.txt")
	w.send()
	c.Write("b.txt", "two")
	c.Say("second")
	c.Shell("ls")
	w.send()
	w.wantStory("invoke_agent claude; execute_tool shell ok; execute_tool write ok; invoke_agent claude; execute_tool shell ok")

	spans := w.entries()
	for call, prompt := range map[int]int{1: 0, 2: 0, 4: 3} {
		if s, root := spans[call], spans[prompt]; s.TraceID != root.TraceID || s.ParentSpanID != root.SpanID || s.Kind != 1 || root.ParentSpanID != "" {
			t.Errorf("%+v is not below %+v", s, root)
		}
	}
	if spans[0].TraceID == spans[3].TraceID {
		t.Error("two prompts share a trace")
	}
	w.wantAttributes(spans[1].Attributes, "gen_ai.tool.name=shell", "mcp.method.name=", "grit.client=claude", "grit.prompt="+spans[0].Attributes["grit.id"])
	w.has(spans[1].Attributes["gen_ai.conversation.id"], "talk")
}

func TestASpanIsTheSameWhenSentAgain(t *testing.T) {
	w := newWorld(t)
	w.call("write", `{"path":"a.txt"}`)
	w.send()
	w.call("echo", `{}`)
	w.send()
	other := newReceiver(t)
	w.send("--endpoint", other.URL)
	if !reflect.DeepEqual(w.entries(), other.entries()) || len(w.entries()) != 2 {
		t.Errorf("two collectors got\n%+v\n%+v", w.entries(), other.entries())
	}
}

func TestCopiesOfAProjectShareNoIDs(t *testing.T) {
	w := newWorld(t)
	w.call("echo", `{}`)
	w.send()
	w.mustSh("cp -a . ../out/copy")
	for _, dir := range []string{".", "../out/copy"} {
		w.Grit("-C", dir, "call", "--name", "test", "echo", "--", "testserver")
		w.Grit("-C", dir, "audit", "send")
	}
	if spans := w.entries(); len(spans) != 3 || spans[1].Attributes["grit.id"] != spans[2].Attributes["grit.id"] || spans[1].SpanID == spans[2].SpanID {
		t.Errorf("want two spans for one record number: %+v", spans)
	}
}

// plantMarkers makes calls of every outcome, with a marker wherever a person, an agent or a tool chooses the words.
func plantMarkers(w world) (markers []string) {
	w.SetPolicy(policy + `
sh = { command_argument = "script", paths = [] }
env = { mutates = false, match = { name = "^HOME$" } }
big = { mutates = false }
[[hooks]]
tools = ["big"]
when = "before"
command = ["sh", "-c", "echo MARK-hook >&2; exit 2"]
`)
	w.Grit("trust", "--yes")
	s := w.Guard()
	s.MustCall("write", `{"path":"MARK-path.txt","content":"MARK-argument"}`)
	w.Write("notes.txt", "MARK-result")
	s.MustCall("read", `{"path":"notes.txt"}`)
	s.Call("read", `{"path":"MARK-error"}`)
	s.Call("read", `{"path":"/MARK-outside"}`)
	s.Call("read", `{"path":"MARK-protected/.env"}`)
	s.Call("remove", `{"path":"MARK-held"}`)
	s.Call("env", `{"name":"MARK-match"}`)
	s.Call("big", `{}`)
	s.Call("sh", `{"script":"git push --force MARK-push"}`)
	s.Request("resources/read", `{"uri":"test://MARK-uri"}`)
	s.Close()

	c := w.startHooks("claude")
	c.Say("MARK-prompt")
	c.Shell("git checkout -q -b MARK-branch")
	c.Shell("echo MARK-command")
	c.Shell("mkdir MARK-finding; f=MARK-finding/.en; echo A=1 > $(echo ${f}v)")
	c.BeforeShell("cat MARK-denied/.env")
	c.Before("MARK-other", `{}`).After("done")
	w.Grit("undo", "--force")
	return strings.Fields("path argument result error outside protected held match hook push uri prompt branch command finding denied other")
}

func TestContentGoesOnlyWhenAskedFor(t *testing.T) {
	w := newWorld(t)
	markers := plantMarkers(w)
	w.send()
	w.lacks(w.kept(), "MARK", "notes.txt")
	w.has(w.kept(), `"protected"`, "denied at path", "denied at hook", "denied at argument", "denied at command")

	other := newReceiver(t)
	w.send("--content", "--endpoint", other.URL)
	for _, marker := range markers {
		w.has(other.kept(), "MARK-"+marker)
	}
	manual, err := os.ReadFile(filepath.Join(top, "man", "grit.1.md"))
	w.Must(err)
	for _, s := range other.spans() {
		for _, attributes := range []testkit.Attributes{s.Attributes, s.Resource} {
			for name := range attributes {
				if !strings.Contains(string(manual), "`"+name+"`") {
					t.Fatalf("grit(1) lacks the attribute %s", name)
				}
			}
		}
	}
}

func TestContentIsMasked(t *testing.T) {
	w := newWorld(t)
	token, later := "gh"+"p_"+"k3Vq9ZrT7xWb2"+"NmYc8LdF5hJs4"+"PaG6uEo1Ri", "plain words that become a secret"
	w.call("echo", `{"text":"`+token+`","more":"`+later+`"}`)
	w.mustSh("echo " + later + " | grit vault set later")
	w.send("--content")
	w.lacks(w.kept(), token, later)
	span := w.entries()[0]
	w.has(span.Attributes["gen_ai.tool.call.arguments"], `{"text":"[grit:redacted`)
	w.has(span.Attributes["gen_ai.tool.call.result"], "[grit:redacted")
	w.wantAttributes(span.Attributes, "grit.findings=secret:github-pat")
}

func TestAnyTextStaysText(t *testing.T) {
	w := newWorld(t)
	const name = "a\"},\\\n\x1b[2J\u2028[é"
	l := w.openLedger()
	w.append(l, ledger.Record{Kind: ledger.KindPrompt, Summary: name})
	w.append(l, ledger.Record{Kind: ledger.KindCall, Server: name, Tool: name, Decision: ledger.DecisionDenied, Reason: name})
	w.Must(l.Close())
	w.send("--content")
	w.wantStory("invoke_agent; tools/call " + name + " denied")
	w.wantAttributes(w.entries()[1].Attributes, "grit.server="+name, "grit.reason="+name)
}

func TestRecordsOfTheFirstRelease(t *testing.T) {
	w := newWorld(t)
	w.Must(os.RemoveAll(w.Path(".grit")))
	w.Must(os.CopyFS(w.Dir, os.DirFS(filepath.Join(top, "testdata/v1/project"))))
	w.send()
	w.wantEachOnce()
	w.Write("../out/head", w.heads()[0].Attributes["grit.head"])
	w.Grit("audit", "verify", "--head", "../out/head")
}

func TestTheReleaseGoesOnBesideASender(t *testing.T) {
	w := newWorld(t)
	released := testkit.Released(t)
	old := w.Project.Start(w.Command(released, "run", "--name", "test", "--", "testserver"))
	for range 2 {
		old.MustCall("write", `{"path":"a.txt"}`)
		w.send()
	}
	old.Close()
	w.wantStory("tools/call write ok; tools/call write ok")
	w.mustSh(released + " audit verify; " + released + " status; " + released + " audit export ../out/copy; grit audit verify ../out/copy")
}

func TestOnlyAPersonSends(t *testing.T) {
	w := newWorld(t)
	w.SetPolicy("[servers.test.tools.sh]\nmutates = false\n")
	command := "grit audit send --content --endpoint " + w.URL
	w.has(w.Guard().Call("sh", `{"script":"`+command+`"}`).Text(), "only a person may run it")
	if answer := w.startHooks("claude").BeforeShell(command).Answer; answer.Verdict() != "deny" {
		t.Errorf("the shell rules said %s", answer.Raw)
	}
	w.wantRequests(0)
}
