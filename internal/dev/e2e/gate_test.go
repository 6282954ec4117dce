package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// The steps with more to them have files of their own.
func TestGateStepsPassAndRefuse(t *testing.T) {
	t.Parallel()
	type call struct{ tool, arguments string }
	echo, write := toolEntry("echo", onlyReads), toolEntry("write", namesPath)
	plain, writing := call{"echo", `{}`}, call{"write", `{"path":"a"}`}
	for _, c := range []struct {
		name, outcome, step, policy string
		passes, fails               call
		rule, remedy                string
	}{
		{"a key twice", "denied", "parse", echo, plain, call{"echo", `{},"Name":"write"`}, "Name", "each key once"},
		{"no object", "denied", "parse", echo, plain, call{"echo", `[1]`}, "not an object", "as a JSON object"},
		{"the tool's rate", "denied", "rate", toolEntry("echo", `rate = "1/1h"`, onlyReads), plain, plain, "1/1h (" + policyAt, "try again in"},
		{"the agent's rate", "denied", "rate", "[agents.default]\nrate = \"1/1h\"\n" + echo + write, plain, writing, policyAt + "3", "raise rate"},
		{"undeclared", "denied", "tool", echo, plain, writing, "not declared", "[servers.test.tools.write]"},
		{"a deny glob", "denied", "tool", echo + write + toolEntry(`"w*"`, `action = "deny"`), plain, writing, policyAt + "7", `"allow"`},
		{"the agent's globs", "denied", "tool", "[agents.default]\ntools = [\"test/e*\"]\n" + echo + write, plain, writing, policyAt + "3", `add "test/write"`},
		{"a reader", "denied", "operation", "[agents.default]\noperations = [\"read\"]\n" + echo + write, plain, writing, policyAt + "3", `add "write"`},
		{"a class", "denied", "class", "[agents.default]\nclasses = [\"filesystem:*\"]\n" + write + toolEntry("echo", `class = "database:write"`),
			writing, plain, policyAt + "3", `add "database:write"`},
		{"no such value", "denied", "variable", echo, call{"echo", `{"x":"see var://ID"}`}, call{"echo", `{"x":"var://` + strings.Repeat("A", 26) + `"}`},
			"is not a value", "call the tool that made it"},
		{"match", "denied", "argument", toolEntry("echo", `match = { ref = '^[^-]' }`), call{"echo", `{"ref":["a"]}`}, call{"echo", `{"ref":["a","-b"]}`},
			policyAt + "3", "send a value that matches"},
		{"deny", "denied", "path", "deny = [\"b\"]\n" + write, writing, call{"write", `{"path":"b/c"}`}, policyAt + "2", "deny"},
		{"forbid", "denied", "cedar", "cedar = \"rules.cedar\"\n" + echo, call{"echo", `{"n":1}`}, call{"echo", `{"n":11}`}, "rules.cedar:1", "forbid"},
		{"an error", "denied", "cedar", "cedar = \"rules.cedar\"\n" + echo, call{"echo", `{"n":1}`}, plain, "rules.cedar:1", "test for an argument"},
		{"too many files", "denied", "snapshot", "[snapshot]\nmax_files = 3\n" + toolEntry("echo", `snapshot = "paths"`) + write,
			call{"echo", `{"path":"a"}`}, writing, "many", "max_files"},
		{"not in the vault", "denied", "secret", echo + toolEntry("pay", `secrets = { key = "stripe" }`), plain, call{"pay", `{}`}, "stripe", "grit vault set"},
		{"no reply", "refused", "timeout", toolEntry("echo", `timeout = "1h"`) + toolEntry("slow", `timeout = "50ms"`), plain, call{"slow", `{"silent":true}`},
			policyAt + "4", "raise the tool's timeout"},
		{"too large", "refused", "size", toolEntry("big", onlyReads, `max_result = "1KiB"`), call{"big", `{"bytes":900}`}, call{"big", `{"bytes":1024}`},
			policyAt + "2", "raise the tool's max_result"},
		{"an ambiguous result", "refused", "parse", toolEntry("raw", onlyReads), call{"raw", rawSends(`"id":$ID,"result":{"content":[]}`)},
			call{"raw", rawSends(`"id":$ID,"result":{"content":[],"Content":[]}`)}, "Content", "a fault in the server"},
	} {
		t.Run(c.step+"/"+c.name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, c.policy)
			p.Write("rules.cedar", "forbid (principal, action, resource) when { context.arguments.n > 10 };")
			for i := range 4 {
				p.Write(fmt.Sprint("many/", i), "")
			}
			g := guardedIn(p)
			g.MustCall(c.passes.tool, c.passes.arguments)
			if e := g.lastEntry(); e.Outcome != "ok" || e.Step != "" || e.Tool != c.passes.tool || e.Agent != "default" {
				t.Fatalf("the call that passed is recorded as %+v", e)
			}
			if c.outcome == "denied" {
				g.denied(c.step, c.fails.tool, c.fails.arguments, c.rule, c.remedy)
			} else {
				g.refused(c.step, c.fails.tool, c.fails.arguments, c.rule, c.remedy)
			}
		})
	}
}

func TestGateRefusesWhileThePolicyIsBroken(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", onlyReads)))
	g.MustCall("echo", `{}`)
	g.p.SetPolicy(toolEntry("echo", "mutate = false"))
	g.denied("policy", "echo", `{}`, policyAt+"3", "mutates")
	g.p.SetPolicy(toolEntry("echo", onlyReads))
	g.MustCall("echo", `{}`)
}

func TestGateKnowsOnlyDeclaredAgents(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[agents.ci]\ntools = [\"echo\"]\n"+toolEntry("echo")+toolEntry("read"))
	ci := guardedIn(p, "--agent", "ci")
	ci.lists("echo")
	ci.MustCall("echo", `{}`)
	if e := ci.lastEntry(); e.Agent != "ci" {
		t.Fatalf("recorded as %+v", e)
	}
	guardedIn(p, "--agent", "cd").denied("identity", "echo", `{}`, "not declared", "[agents.cd]")
}

// issueToken gives the wrappers started from now on a token for the agent ci, and returns its id.
func issueToken(p *testkit.Project, tools, ttl string) string {
	p.T.Helper()
	var issued struct{ ID, Token string }
	p.Must(json.Unmarshal([]byte(p.Grit("token", "issue", "--json", "--agent", "ci", "--tools", tools, "--ttl", ttl)), &issued))
	p.Env = []string{"GRIT_TOKEN=" + issued.Token}
	return issued.ID
}

func TestTokenNarrowsUntilRevoked(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "require_token = true\n[agents.ci]\n"+toolEntry("echo")+toolEntry("read"))
	guardedIn(p).denied("identity", "echo", `{}`, "require_token", "grit token issue")

	id := issueToken(p, "e*", "1h")
	g := guardedIn(p)
	g.lists("echo")
	g.MustCall("echo", `{}`)
	g.denied("tool", "read", `{}`, id, "grit token issue")
	g.denied("tool", "env", `{}`, "not declared")
	guardedIn(p, "--agent", "default").denied("identity", "echo", `{}`, id, "drop --agent")
	g.storesNone(strings.TrimPrefix(p.Env[0], "GRIT_TOKEN="))

	p.Grit("token", "revoke", id)
	g.denied("identity", "echo", `{}`, id+" was revoked", "grit token issue")

	p.SetPolicy(toolEntry("echo"))
	p.Env[0] += "x"
	guardedIn(p).denied("identity", "echo", `{}`, "malformed")
}

func TestTokenExpiresInARunningWrapper(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[agents.ci]\n"+toolEntry("echo", onlyReads))
	issueToken(p, "*", "3s")
	g := guardedIn(p)
	g.MustCall("echo", `{}`)
	p.Eventually("the token to expire", func() bool { return g.Call("echo", `{}`).Result.IsError })
	g.denied("identity", "echo", `{}`, "expired at", "grit token issue")
}

func TestPauseStopsEveryWrapperAndStatusShowsThem(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[agents.ci]\n"+toolEntry("echo", onlyReads))
	a, b := guardedIn(p), guardedIn(p, "--agent", "ci", "--monitor")
	a.MustCall("echo", `{}`)
	b.MustCall("echo", `{}`)
	p.Grit("pause")
	a.denied("pause", "echo", `{}`, "paused", "grit resume")
	b.denied("pause", "echo", `{}`, "paused", "grit resume")
	a.has(a.Request("resources/read", `{"uri":"memo://a"}`).Text(), "paused")
	a.lacks(a.Received(), "memo://a")
	a.has(p.Grit("status", "--json"), `"paused":true`, fmt.Sprint(`"pid":`, a.Cmd.Process.Pid), fmt.Sprint(`"pid":`, b.Cmd.Process.Pid), `"monitor":true`)

	p.Grit("resume")
	a.MustCall("echo", `{}`)
	p.Must(b.Cmd.Process.Kill())
	b.Wait()
	a.lacks(p.Grit("status", "--json"), `"paused":true`, `"agent":"ci"`)
}

func TestPauseWorksDespiteALinkButNotThroughOne(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", onlyReads)))
	p := g.p
	g.MustCall("echo", `{}`)
	p.Must(os.Symlink(p.Out, p.Path(".grit/link")))
	_, stderr, _ := p.Try("pause")
	g.has(stderr, "that is done", "symbolic link")
	wantRefusedAt(t, g.Call("echo", `{}`), "pause")

	p.Must(os.RemoveAll(p.Path(".grit/state")))
	p.Must(os.Rename(p.Path(".grit/link"), p.Path(".grit/state")))
	if _, _, status := p.Try("pause"); status != 2 {
		t.Errorf("with a linked state folder, the status is %d", status)
	}
	p.WantFile("../out/paused", testkit.Absent)
}

func TestRateIsSharedByWrappersAndRestarts(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[agents.default]\nrate = \"5/24h\"\n[agents.other]\n"+toolEntry("echo", onlyReads))
	wrappers := []guarded{guardedIn(p), guardedIn(p)}
	for range 10 {
		wrappers[0].BeginCall("echo", `{}`)
		wrappers[1].BeginCall("echo", `{}`)
	}
	passed := 0
	for _, g := range wrappers {
		g.Close()
		passed += strings.Count(g.Received(), "tools/call")
	}
	if passed != 5 {
		t.Fatalf("%d calls passed, want 5", passed)
	}
	guardedIn(p).denied("rate", "echo", `{}`)
	guardedIn(p, "--agent", "other").MustCall("echo", `{}`)
}

func TestUnreadableStateDenies(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, step, keys string }{
		{"state/rates.json", "rate", `rate = "9/1s"`},
		{"state/labels.json", "flow", ""},
		{"pins.json", "pin", ""},
		{"state/pending.json", "pin", ""},
	} {
		t.Run(c.file, func(t *testing.T) {
			t.Parallel()
			g := guardedIn(testkit.NewProject(t, toolEntry("echo", c.keys)), "--monitor")
			for _, content := range []string{`{"version":1,`, `{"version":99}`} {
				g.p.Write(".grit/"+c.file, content)
				g.denied(c.step, "echo", `{}`, filepath.Base(c.file))
				g.p.WantFile(".grit/"+c.file, content)
			}
			g.p.Must(os.Remove(g.p.Path(".grit/" + c.file)))
			g.MustCall("echo", `{}`)
		})
	}
	t.Run("the folder", func(t *testing.T) {
		t.Parallel()
		g := guardedIn(testkit.NewProject(t, toolEntry("echo", onlyReads)))
		g.MustCall("echo", `{}`)
		g.p.Must(os.RemoveAll(g.p.Path(".grit/state")))
		g.p.Write(".grit/state", "")
		g.lacks(g.denied("pause", "echo", `{}`, "not a directory").Text(), "grit resume")
	})
}

func TestLabelThatCannotRiseWithholdsTheResult(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", onlyReads, "untrusted = true")))
	g.MustCall("echo", `{}`)
	g.p.Write(".grit/state/labels.json", "{")
	g.lacks(g.refused("flow", "echo", `{"page":"unlabelled"}`, "labels.json").Line, "unlabelled")
}

func TestCallThatCannotBeRecordedIsRefused(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--monitor"}} {
		g := guardedIn(testkit.NewProject(t, toolEntry("sh")), flags...)
		g.MustCall("sh", shRuns("true"))
		m := g.Call("sh", shRuns("rm -r .grit/audit && : >.grit/audit; echo unrecorded"))
		if m.Refusal().Step != "ledger" || strings.Contains(m.Line, "unrecorded") {
			t.Fatalf("a result with no record gave %s", m.Line)
		}
		if m = g.Call("sh", shRuns("true")); m.Refusal().Step != "ledger" || g.calls() != 2 {
			t.Fatalf("a decision with no record gave %s", m.Line)
		}
		g.has(m.Text(), "grit: denied sh", "\nhint: ")
	}
}

func TestStrayChangesWarnOrAreUndone(t *testing.T) {
	t.Parallel()
	const both = `{"path":"a","script":"echo new >a; rm b"}`
	p := testkit.NewProject(t, toolEntry("sh", namesPath, `stray = "undo"`))
	p.Write("a", "old")
	p.Write("b", "kept")
	g := guardedIn(p)
	g.refused("changes", "sh", both, `"b"`, policyAt+"2", "its changes were undone", "name every path")
	p.WantFile("a", "old")
	p.WantFile("b", "kept")
	if e := g.lastEntry(); e.Outcome != "rollback" || len(e.Changes) != 2 {
		t.Fatalf("the undo is recorded as %+v", e)
	}
	g.lacks(g.MustCall("sh", `{"path":"a","script":"echo named >a"}`), "grit:")

	p.SetPolicy(toolEntry("sh", namesPath))
	said := g.MustCall("sh", both)
	g.has(said, "grit: warning: ", `"b"`, "grit rollback "+g.lastEntry().ID)
	p.WantFile("b", testkit.Absent)
}

func TestRefusalSaysWhatItCouldNotUndo(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("big", `snapshot = "none"`, `max_result = "1KiB"`)))
	g.refused("size", "big", `{"bytes":2000}`, "the tool ran, and has no snapshot")
}
