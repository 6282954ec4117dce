package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const (
	saysYes     = `{"action":"accept","content":{"approve":true}}`
	needsPerson = `action = "approve"`
)

func TestHeldCallPassesOnceWhenApproved(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[agents.other]\n"+toolEntry("echo", needsPerson, onlyReads)+toolEntry("twin", needsPerson))
	g := guardedIn(p)
	const call = `{"a":1,"b":"x"}`
	id := g.held("echo", call, policyAt+"3")
	g.held("echo", call)
	g.has(p.Grit("approve"), `"b": "x"`)
	p.Grit("approve", id)

	g.held("echo", `{"a":2,"b":"x"}`)
	g.held("twin", call)
	guardedIn(p, "--agent", "other").held("echo", call)
	guardedIn(p).MustCall("echo", `{"b":"\u0078", "a":1}`)

	id = g.held("echo", call)
	p.Grit("approve", id)
	p.Grit("reject", id)
	g.held("echo", call)
}

func TestOneApprovalPassesOneOfManyRacingCalls(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("echo", needsPerson, onlyReads))
	a, b := guardedIn(p), guardedIn(p)
	p.Grit("approve", a.held("echo", `{}`))
	for range 5 {
		a.BeginCall("echo", `{}`)
		b.BeginCall("echo", `{}`)
	}
	a.Close()
	b.Close()
	if n := strings.Count(a.Received()+b.Received(), "tools/call"); n != 1 {
		t.Fatalf("%d calls passed", n)
	}
}

// answersInClient has what each answer to grit's question must lead to.
var answersInClient = []struct{ answer, outcome, log string }{
	{saysYes, "ok", "held ok"},
	{`{"action":"accept","content":{"approve":false}}`, "denied", "held denied"},
	{`{"action":"accept","content":{"approve":"true"}}`, "denied", "held denied"},
	{`{"action":"decline","content":{"approve":true}}`, "denied", "held denied"},
	{`{"action":"cancel"}`, "held", "held"},
}

func (g guarded) answered(m testkit.Message, outcome, log string) {
	g.p.T.Helper()
	var outcomes []string
	for _, e := range g.p.Log() {
		outcomes = append(outcomes, e.Outcome)
	}
	if got := strings.Join(outcomes, " "); got != log || (g.calls() == 1) != (outcome == "ok") {
		g.p.T.Fatalf("the log has %q, want %q; the server got %s", got, log, g.Received())
	}
	g.lacks(g.Received(), "grit-approval", "grit/approval", "inputResponses")
	if outcome != "ok" {
		g.refusal(m, outcome, "approval")
	}
	if outcome == "held" {
		g.p.Grit("approve", m.Refusal().ID)
	} else {
		g.has(g.p.Grit("approve"), "no call is held")
	}
}

func TestLegacyClientIsAsked(t *testing.T) {
	t.Parallel()
	for _, c := range answersInClient {
		g := guardedIn(testkit.NewProject(t, toolEntry("echo", needsPerson, `rate = "1/1h"`)))
		g.Request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}`)
		id := g.BeginCall("echo", `{"to":"everyone"}`)
		question := g.Await(func(m testkit.Message) bool { return m.Method == "elicitation/create" })
		g.has(question.Line, "test/echo", "everyone", `"approve":{"type":"boolean"`)
		g.Request("ping", `{}`)
		g.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, question.ID, c.answer))
		g.answered(g.Reply(id), c.outcome, c.log)
	}
}

func TestClientThatCannotShowAFormIsNotAsked(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", needsPerson)))
	g.Request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{"url":{}}}}`)
	g.held("echo", `{}`)
}

// round makes a call as a modern client that can show a form. more is further members of its params.
func (g guarded) round(tool, arguments, more string) testkit.Message {
	g.p.T.Helper()
	return g.Request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s%s,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
		`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}}`, tool, arguments, more))
}

// answering checks that m is grit's question, and returns the members that answer it.
func (g guarded) answering(m testkit.Message, answer string) string {
	g.p.T.Helper()
	g.has(m.Line, `"resultType":"input_required"`, `"grit/approval":{"method":"elicitation/create"`)
	return fmt.Sprintf(`,"requestState":%q,"inputResponses":{"grit/approval":%s}`, m.Result.RequestState, answer)
}

func TestModernClientIsAsked(t *testing.T) {
	t.Parallel()
	for _, c := range answersInClient {
		g := guardedIn(testkit.NewProject(t, toolEntry("echo", needsPerson, `rate = "1/1h"`)))
		g.answered(g.round("echo", `{}`, g.answering(g.round("echo", `{}`, ""), c.answer)), c.outcome, c.log)
	}
}

func TestRequestStateApprovesOneCallOnce(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry(`"*"`, needsPerson, onlyReads)))
	yes := func() string { return g.answering(g.round("echo", `{"n":1}`, ""), saysYes) }
	askedAgain := func(tool, arguments, more string) { g.answering(g.round(tool, arguments, more), "") }
	askedAgain("echo", `{"n":2}`, yes())
	askedAgain("twin", `{"n":1}`, yes())
	askedAgain("echo", `{"n":1}`, `,"requestState":"grit-approval-X","inputResponses":{"grit/approval":`+saysYes+`}`)
	askedAgain("echo", `{"n":1}`, `,"inputResponses":{"grit/approval":`+saysYes+`}`)

	spent := yes()
	g.has(g.round("echo", `{"n":1}`, spent).Text(), `{"n":1}`)
	askedAgain("echo", `{"n":1}`, spent)
	if g.calls() != 1 {
		t.Fatalf("the server got %s", g.Received())
	}
}

func TestNoStandsWhenTheHoldHasLapsed(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", needsPerson)))
	no := g.answering(g.round("echo", `{}`, ""), `{"action":"decline"}`)
	g.p.SetPolicy(toolEntry("echo"))
	g.answered(g.round("echo", `{}`, no), "denied", "held denied")
}

func TestApprovalHoldsForEveryRound(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("raw", needsPerson)))
	call := rawSends(`"id":$ID,"result":{"resultType":"input_required","requestState":"round-$ID"}`)
	m := g.round("raw", call, g.answering(g.round("raw", call, ""), saysYes))
	var retry string
	for range 2 {
		g.has(m.Result.RequestState, "round-")
		retry = fmt.Sprintf(`,"requestState":%q,"inputResponses":{"own":{}}`, m.Result.RequestState)
		m = g.round("raw", call, retry)
		g.has(g.Received(), retry)
	}

	// A round made again needs a new yes, and then leaves with the server's own state.
	yes := g.answering(g.round("raw", call, retry), saysYes)
	g.has(g.round("raw", call, yes).Result.RequestState, "round-")
	if got := g.Received(); strings.Count(got, `"own":{}`) != 3 || g.calls() != 4 || strings.Contains(got, "grit") {
		t.Fatalf("the server got %s", got)
	}
}

func TestSDKClientIsAskedInEachEra(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, toolEntry("launch", needsPerson))
			var ran atomic.Int32
			server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "launch"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				ran.Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "launched"}}}, nil, nil
			})
			// The server is in this process, and grit's child joins it to the wrapper.
			pipe := func(name string) *os.File {
				p.Must(syscall.Mkfifo(filepath.Join(p.Out, name), 0o600))
				f, err := os.OpenFile(filepath.Join(p.Out, name), os.O_RDWR, 0)
				p.Must(err)
				t.Cleanup(func() { f.Close() })
				return f
			}
			_, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: pipe("in"), Writer: pipe("out")}, nil)
			p.Must(err)

			answers := make(chan *mcp.ElicitResult, 1)
			client := mcp.NewClient(&mcp.Implementation{Name: "client"}, &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return <-answers, nil },
			})
			wrapper := p.Command("grit", "run", "--name", "test", "--", "sh", "-c", "cat ../out/out & cat >../out/in; kill $!")
			session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: wrapper}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			p.Must(err)
			defer session.Close()
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Fatalf("the session speaks %s", got)
			}
			for _, c := range [][2]string{{"decline", "grit: denied"}, {"cancel", "grit: held"}, {"accept", "launched"}} {
				answers <- &mcp.ElicitResult{Action: c[0], Content: map[string]any{"approve": true}}
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "launch"})
				p.Must(err)
				if got := result.Content[0].(*mcp.TextContent).Text; !strings.HasPrefix(got, c[1]) || len(answers) != 0 {
					t.Fatalf("%s gave %q", c[0], got)
				}
			}
			if ran.Load() != 1 {
				t.Fatalf("the tool ran %d times", ran.Load())
			}
		})
	}
}
