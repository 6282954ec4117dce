package e2e

import (
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMonitorLetsThroughAndMarks(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "deny = [\"private\"]\n"+toolEntry("write", namesPath)+toolEntry("echo", `action = "approve"`)+
		toolEntry("big", onlyReads, `max_result = "1KiB"`)+toolEntry("pay", `secrets = { key = "k" }`, `match = { to = '^a' }`))
	storeSecret(p, "k", "walnut-lantern")
	p.Write("a", "kept")
	g := guardedIn(p, "--monitor")
	for _, c := range []struct{ step, tool, arguments, logged string }{
		{"path", "write", `{"path":"private/x","content":"new"}`, "would deny at path"},
		{"approval", "echo", `{}`, "would deny at approval"},
		{"argument", "pay", `{"to":"b"}`, "would deny at argument"},
		{"size", "big", `{"bytes":2000}`, "size: would refuse"},
		{"tool", "remove", `{"path":"a"}`, "would deny at tool"},
	} {
		g.MustCall(c.tool, c.arguments)
		if e := g.lastEntry(); e.Outcome != "ok" || e.Step != c.step || fmt.Sprint(e.Findings) != "[{would_deny "+c.step+"}]" {
			t.Fatalf("%s is recorded as %+v", c.tool, e)
		}
		g.has(p.Grit("log"), c.logged)
	}
	g.has(p.Read(".grit/audit/000001.jsonl"), `"decision":"would_deny"`)
	g.has(p.Grit("approve"), "no call is held")
	g.has(fmt.Sprint(g.listed()), "remove")
	p.WantFile("private/x", "new")

	p.WantFile("a", testkit.Absent)
	p.Grit("rollback", "last")
	p.WantFile("a", "kept")

	g.lacks(g.Received(), "walnut-lantern")
	g.MustCall("pay", `{"to":"a"}`)
	g.has(g.Received(), "walnut-lantern")
}

func TestMonitorStillEnforces(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("write", `paths = ["path", "also"]`))
	g := guardedIn(p, "--monitor")
	g.denied("parse", "write", `7`)
	g.denied("path", "write", `{"path":".grit/policy.toml"}`)
	g.denied("path", "write", `{"path":"../out/x","also":".grit/x"}`)
	g.denied("path", "read", `{"path":`+testkit.Quote(p.Home+"/.config/grit/key")+`}`)
	guardedIn(p, "--monitor", "--agent", "stranger").denied("identity", "write", `{}`)
}

func TestMonitorSkipsAHookThatIsNotTrusted(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"before", "after"} {
		g := guardedIn(testkit.NewProject(t, hookEntry(when, "echo", "touch ran")+toolEntry("echo")), "--monitor")
		g.MustCall("echo", `{}`)
		e := g.lastEntry()
		g.has(fmt.Sprint(e.Findings, e.Reason), "[{would_deny hook}]", "not trusted", policyAt+"2")
		g.p.WantFile("ran", testkit.Absent)

		g.p.Grit("trust", "--yes")
		g.has(g.Call("echo", `{}`).Refusal().Reason, "bad output")
	}
}
