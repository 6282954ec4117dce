package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestEditSavedWhileAWriteWaitsApplies(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, step, edited string }{
		{"a deny", "path", "deny = [\"a\"]\n" + waitingTools},
		{"the tool denied", "tool", waitingTools + toolEntry(`"w*"`, `action = "deny"`)},
		{"the agent made a reader", "operation", waitingTools + "[agents.default]\noperations = [\"read\"]\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, waitingTools)
			w := queueWrite(p, `{"path":"a"}`)
			p.SetPolicy(c.edited)
			w.deniedOnRelease(c.step)
			p.WantFile("a", testkit.Absent)
		})
	}
}

func TestHarmlessEditCostsAWaitingWriteNothing(t *testing.T) {
	t.Parallel()
	once := "[servers.test]\ndefaults = { rate = \"2/1h\" }\n" + toolEntry("write", namesPath, needsPerson) + toolEntry("sh")
	p := testkit.NewProject(t, once)
	first, second := guardedIn(p), guardedIn(p)
	p.Grit("approve", second.held("write", `{"path":"a"}`))
	first.BeginCall("sh", `{"script":"true","await":"../out/go"}`)
	awaitReceived(p, first.Session, "await")
	id := second.BeginCall("write", `{"path":"a"}`)
	p.Eventually("the approval to be used", func() bool { return p.Grit("approve", "--json") == "" })

	p.SetPolicy(once + "# a comment\n")
	letGo(p)
	second.has(second.Reply(id).Text(), "written")
}

func TestTokenRevokedWhileAWriteWaitsStopsIt(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[agents.ci]\n"+waitingTools)
	token := issueToken(p, "*", "1h")
	w := queueWrite(p, `{"path":"a"}`)
	p.Grit("token", "revoke", token)
	w.deniedOnRelease("identity", "revoked")
}
