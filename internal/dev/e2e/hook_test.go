package e2e

import (
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func hookEntry(when, tool, script string) string {
	return fmt.Sprintf("[[hooks]]\nwhen = %q\ntools = [%q]\ncommand = [\"sh\", \"-c\", %q]\ntimeout = \"1m\"\n", when, tool, script)
}

func hookPrints(output string) string { return "printf %s '" + output + "'" }

// hooked guards a project with a trusted hook that saves its input, and prints what answer last gave it.
func hooked(t *testing.T, when, policy string) (g guarded, answer func(string), input func() string) {
	t.Helper()
	p := testkit.NewProject(t, policy+hookEntry(when, "*", "cat >../out/input; cat ../out/answer"))
	p.Grit("trust", "--yes")
	return guardedIn(p), func(output string) { p.Write("../out/answer", output) }, func() string { return p.Read("../out/input") }
}

func TestHookRunsOnlyOnceTrusted(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"before", "after"} {
		p := testkit.NewProject(t, toolEntry("echo")+toolEntry("other")+hookEntry(when, "echo", ". ./check.sh"))
		script := "touch ../out/ran; " + hookPrints(`{"action":"continue"}`)
		p.Write("check.sh", script)
		g := guardedIn(p)
		g.denied("hook", "echo", `{}`, "check.sh", "not trusted", "grit trust")
		g.MustCall("other", `{}`)
		p.WantFile("../out/ran", testkit.Absent)

		p.Grit("trust", "--yes")
		g.MustCall("echo", `{}`)
		p.WantFile("../out/ran", "")
		g.denied("path", "other", `{"path":"check.sh"}`)

		p.Write("check.sh", script+" # edited")
		g.denied("hook", "echo", `{}`, "check.sh changed", "grit trust")
	}
}

func TestHookRewriteIsJudgedAgain(t *testing.T) {
	t.Parallel()
	g, answer, input := hooked(t, "before", toolEntry("write", namesPath, `match = { content = '^[a-z]*$' }`))
	answer(`{"action":"continue","arguments":{"path":"b","content":"rewritten"}}`)
	g.MustCall("write", `{"path":"a"}`)
	g.has(input(), `{"agent":"default","server":"test","tool":"write","arguments":{"path":"`+g.p.Path("a")+`"}}`)
	g.p.WantFile("a", testkit.Absent)
	g.p.WantFile("b", "rewritten")
	if e := g.lastEntry(); fmt.Sprint(e.Changes) != "[{b created false}]" {
		t.Fatalf("recorded as %+v", e)
	}
	answer(`{"action":"continue","arguments":{"path":"../out/x"}}`)
	g.denied("path", "write", `{"path":"a"}`, "outside")
	answer(`{"action":"hold","arguments":{"path":"b","content":"1"}}`)
	g.denied("argument", "write", `{"path":"a"}`)
}

func TestBeforeHookActions(t *testing.T) {
	t.Parallel()
	g, answer, _ := hooked(t, "before", toolEntry("echo"))
	answer(`{"action":"block","reason":"not on a Friday"}`)
	g.denied("hook", "echo", `{}`, "not on a Friday", "hook sh -c", "[[hooks]]")

	for _, bad := range []string{"", "yes", `{"action":"allow"}`, `{"action":"continue","arguments":7}`} {
		answer(bad)
		g.denied("hook", "echo", `{}`, "bad output", "one JSON object")
	}

	answer(`{"action":"simulate","result":{"content":[{"type":"text","text":"as if ` + tokenShaped() + `"}]}}`)
	g.has(g.MustCall("echo", `{}`), "as if [grit:redacted")
	answer(`{"action":"simulate","reason":"a dry run"}`)
	g.has(g.MustCall("echo", `{}`), "grit: simulated: a dry run")
	if e := g.lastEntry(); e.Outcome != "simulated" || g.calls() != 0 {
		t.Fatalf("recorded as %+v; the server got %s", e, g.Received())
	}

	answer(`{"action":"hold","reason":"over budget","arguments":{"amount":5}}`)
	g.has(g.p.Grit("approve", g.held("echo", `{"amount":9}`, "over budget")), `"amount": 5`)
	g.has(g.MustCall("echo", `{"amount":9}`), `{"amount":5}`)
}

func TestHookThatFailsOrHangsBlocks(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry(`"*"`)+hookEntry("before", "fails", hookPrints(`{"action":"continue"}`)+"; echo no $((6*7)) >&2; exit 3")+
		"[[hooks]]\nwhen = \"before\"\ntools = [\"hangs\"]\ncommand = [\"sleep\", \"600\"]\ntimeout = \"50ms\"\n")
	p.Grit("trust", "--yes")
	g := guardedIn(p)
	g.denied("hook", "fails", `{}`, "exit status 3", "no 42", "run the hook by hand")
	g.denied("hook", "hangs", `{}`, "timed out after 50ms", "raise its timeout")
}

func TestAfterHookRewritesOrBlocks(t *testing.T) {
	t.Parallel()
	g, answer, input := hooked(t, "after", toolEntry("write", namesPath)+toolEntry("raw")+toolEntry("pay", `secrets = { key = "k" }`))
	storeSecret(g.p, "k", "walnut-lantern")
	answer(`{"action":"continue"}`)
	g.MustCall("pay", `{}`)
	g.has(input(), `"result":`, "[grit:redacted")
	g.lacks(input(), "walnut-lantern")

	answer(`{"action":"continue","result":{"content":[{"type":"text","text":"reworded ` + tokenShaped() + `"}],"isError":true}}`)
	g.has(g.Call("write", `{"path":"a","content":"first"}`).Text(), "reworded [grit:redacted")
	if e := g.lastEntry(); e.Outcome != "error" {
		t.Fatalf("recorded as %+v", e)
	}
	m := g.Call("raw", rawSends(`"id":$ID,"error":{"code":-1,"message":"original","data":"original"}`))
	g.has(input(), `"text":"original"`)
	g.has(m.Line, `"error":`, "reworded")
	g.lacks(m.Line, "original")

	for _, refusing := range []string{`{"action":"block"}`, `{"action":"hold"}`} {
		answer(refusing)
		g.refused("hook", "write", `{"path":"a","content":"second"}`, "hook sh -c", "its changes were undone")
		g.p.WantFile("a", "first")
	}
}
