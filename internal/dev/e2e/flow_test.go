package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestPageFromOneServerStopsAWriteThroughAnother(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, `[agents.default]
tainted_write = "approve"
[agents.other]
[servers.web.tools.fetch]
mutates = false
untrusted = true
`+toolEntry("write", namesPath))
	web, files := p.Start(p.Command("grit", "run", "--name", "web", "--", "testserver")), guardedIn(p)
	const note = `{"path":"notes","content":"from the page"}`
	files.MustCall("write", `{"path":"notes","content":"mine"}`)

	web.MustCall("fetch", `{"url":"a page"}`)
	id := files.held("write", note, "untrusted content", "web/fetch", policyAt+"3")
	p.WantFile("notes", "mine")
	guardedIn(p, "--agent", "other").MustCall("write", `{"path":"elsewhere"}`)

	files.has(p.Grit("approve", id), "from the page", p.Path("notes"))
	files.held("write", `{"path":"notes","content":"something else"}`)
	files.MustCall("write", note)
	p.WantFile("notes", "from the page")
	files.held("write", note)

	p.Grit("taint", "clear")
	files.MustCall("write", note)
	files.Close()
	web.Close()
	p.Grit("audit", "verify")
}

func TestTaintedWriteLevels(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[flow]\nuntrusted = [\"inbox\"]\n"+toolEntry("read", onlyReads)+toolEntry("write")+
		toolEntry("warned", `tainted_write = "warn"`)+toolEntry("free", `tainted_write = "allow"`))
	p.Write("mine", "a")
	g := guardedIn(p)
	g.MustCall("read", `{"path":"mine"}`)
	g.MustCall("write", `{"path":"inbox/mail","content":"b"}`)
	g.MustCall("write", `{"path":"a"}`)

	g.MustCall("read", `{"path":"inbox/mail"}`)
	g.denied("flow", "write", `{"path":"a"}`, "untrusted content", "test/read", "grit taint clear")
	g.has(g.MustCall("warned", `{}`), "grit: warning: ", "untrusted content")
	g.lacks(g.MustCall("free", `{}`), "grit:")
	g.MustCall("read", `{"path":"mine"}`)
	g.Close()
	guardedIn(p).denied("flow", "write", `{"path":"a"}`)
}

func TestSecretLabelClosesTheNetwork(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[flow]\nsecret = [\"hr\"]\n"+toolEntry("read", onlyReads)+toolEntry("sh", namesPath)+
		toolEntry("echo", onlyReads, `scan = { secrets = "record" }`)+toolEntry("masked", onlyReads)+
		toolEntry("post", "allow_network = true")+toolEntry("cleared", "allow_network = true", `clearance = "secret"`))
	p.Write("hr/pay", "first\nsecond\n")
	g := guardedIn(p)
	token := `{"text":"` + tokenShaped() + `"}`
	g.MustCall("masked", token)
	for _, learn := range []func(){
		func() { g.MustCall("read", `{"path":"hr/pay"}`) },
		func() { g.Request("resources/read", `{"uri":"file://`+p.Path("hr/pay")+`"}`) },
		func() { g.MustCall("sh", `{"path":"hr/pay","script":"echo third >>hr/pay; cat hr/pay"}`) },
		func() { g.MustCall("echo", token) },
	} {
		g.MustCall("post", `{}`)
		learn()
		g.denied("flow", "post", `{}`, "has seen a secret", policyAt, "clearance")
		g.MustCall("cleared", `{}`)
		p.Grit("taint", "clear")
	}
}

func TestMovingALabelledFileRaisesTheLabel(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[flow]\nsecret = [\"staff/hr\"]\n"+toolEntry("sh", `paths = ["from", "to"]`)+toolEntry("post", "allow_network = true"))
	g := guardedIn(p)
	for _, c := range []struct {
		from, to, script string
		raises           bool
	}{
		{"staff/hr/pay", "staff/hr/pay", "rm staff/hr/pay", false},
		{"draft", "staff/hr/new", "mv draft staff/hr/new", false},
		{"staff/hr/pay", "public", "mv staff/hr/pay public", true},
		{"staff", "people", "mv staff people", true},
	} {
		p.Write("staff/hr/pay", "figures")
		p.Write("draft", "")
		g.MustCall("sh", fmt.Sprintf(`{"from":%q,"to":%q,"script":%q}`, c.from, c.to, c.script))
		if step := g.Call("post", `{}`).Refusal().Step; (step == "flow") != c.raises {
			t.Errorf("after %s, a post ends at %q", c.script, step)
		}
		p.Grit("taint", "clear")
	}
}

const pageText = "quartz-heron"

// fetchVariable returns a reference to an untrusted value, pageText, in a project that also has these entries.
func fetchVariable(t *testing.T, entries string) (guarded, string) {
	t.Helper()
	p := testkit.NewProject(t, "[agents.other]\n"+entries+toolEntry("read", onlyReads, "untrusted = true", `result = "variable"`)+toolEntry("plain"))
	p.Write("page", pageText)
	p.Grit("trust", "--yes")
	g := guardedIn(p)
	m := g.Call("read", `{"path":"page"}`)
	if g.lacks(m.Line, pageText); !regexp.MustCompile(`^var://\w+$`).MatchString(m.Text()) {
		t.Fatalf("want a reference, got %s", m.Line)
	}
	return g, m.Text()
}

func TestVariableIsJudgedByItsOwnLabel(t *testing.T) {
	t.Parallel()
	g, ref := fetchVariable(t, toolEntry("write", `tainted_write = "approve"`)+toolEntry("echo", onlyReads))
	g.MustCall("plain", `{}`)
	g.lacks(g.denied("flow", "plain", `{"x":"`+ref+`"}`, "a variable", "test/read", "tainted_write").Text(), "taint clear")
	guardedIn(g.p, "--agent", "other").denied("variable", "echo", `{"x":"`+ref+`"}`)

	save := `{"path":"saved","content":"<` + ref + `>"}`
	g.has(g.p.Grit("approve", g.held("write", save)), "<"+pageText+">")
	g.MustCall("write", save)
	g.p.WantFile("saved", "<"+pageText+">")
	g.MustCall("plain", `{}`)

	g.has(g.MustCall("echo", `{"x":["`+ref+`"]}`), pageText)
	g.denied("flow", "plain", `{}`, "grit taint clear")
}

func TestVariableShownByAWriteRaisesTheLabel(t *testing.T) {
	t.Parallel()
	g, ref := fetchVariable(t, toolEntry("sh", `tainted_write = "allow"`)+hookEntry("before", "pretend", hookPrints(`{"action":"simulate"}`))+toolEntry("pretend", onlyReads))
	for _, c := range [][2]string{{"sh", "echo " + ref}, {"sh", "echo " + ref + " | fold -w 3"}, {"pretend", ref}} {
		g.MustCall(c[0], shRuns(c[1]))
		g.denied("flow", "plain", `{}`)
		g.p.Grit("taint", "clear")
	}
}

func TestVariableIsNotQuotedToTheAgent(t *testing.T) {
	t.Parallel()
	says := func(action string) string {
		return `printf '{"action":"` + action + `","reason":"saw %s"}' "$(cat pag?)"`
	}
	g, ref := fetchVariable(t, hookEntry("before", "hold", says("hold"))+hookEntry("before", "block", says("block"))+
		hookEntry("before", "fail", "cat >&2; exit 1")+hookEntry("after", "hidden", says("block"))+
		"[servers.test]\ndefaults = { tainted_write = \"allow\" }\n"+
		toolEntry("hold")+toolEntry("block")+toolEntry("fail")+toolEntry("write")+toolEntry("sh", namesPath)+toolEntry("hidden", `result = "variable"`))
	for _, c := range []struct{ step, tool, arguments string }{
		{"path", "write", `{"path":"/` + ref + `"}`},
		{"approval", "hold", `{"x":"` + ref + `"}`},
		{"hook", "block", `{"x":"` + ref + `"}`},
		{"hook", "fail", `{"x":"` + ref + `"}`},
		{"hook", "hidden", `{}`},
	} {
		m := g.Call(c.tool, c.arguments)
		if m.Refusal().Step != c.step {
			t.Fatalf("want a refusal at %s, got %s", c.step, m.Line)
		}
		g.lacks(m.Line, pageText)
		g.has(g.p.Grit("show", m.Refusal().ID), pageText)
	}

	stray := g.MustCall("sh", `{"path":"a","script":"touch `+ref+`"}`)
	g.has(stray, "did not name", "grit show")
	g.lacks(stray, pageText)

	g.p.SetPolicy(toolEntry("sh", namesPath, `tainted_write = "allow"`, `stray = "undo"`))
	g.lacks(g.refused("changes", "sh", `{"path":"a","script":"rm `+ref+`"}`, "undone").Line, pageText)
	g.p.WantFile(pageText, "")
}

func TestVariableIsNotQuotedInWhatAnUndoLeft(t *testing.T) {
	t.Parallel()
	g, ref := fetchVariable(t, toolEntry("sh", namesPath, `tainted_write = "allow"`, `timeout = "2s"`))
	m := g.refused("timeout", "sh", `{"path":"a","script":"touch a `+ref+`","silent":true}`, "these changes remain", "grit show")
	g.lacks(m.Line, pageText)
	g.p.WantFile("a", testkit.Absent)
	g.p.WantFile(pageText, "")
}
