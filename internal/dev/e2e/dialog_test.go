package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// askable guards a project for a legacy client that can show a dialog.
func askable(p *testkit.Project) guarded {
	g := guardedIn(p)
	g.Request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}}}`)
	return g
}

func (g guarded) dialog() testkit.Message { return awaitMethod(g.Session, "elicitation/create") }

// approvalOf returns the event that the last call's record names as its approval.
func (g guarded) approvalOf() string {
	g.p.T.Helper()
	me, _ := exec.Command("id", "-un").Output() // a user with no name gets the number, and status 1
	chain := g.p.Read(".grit/audit/000001.jsonl")
	record := regexp.MustCompile(`(?m)^.*"seq":` + g.lastEntry().ID + `,.*$`).FindString(chain)
	g.has(record, `"approver":"`+strings.TrimSpace(string(me))+`"`)
	id := regexp.MustCompile(`"approval":(\d+)`).FindStringSubmatch(record)
	if id == nil {
		g.p.T.Fatalf("no approval is named in %s", record)
	}
	return regexp.MustCompile(`(?m)^.*"seq":` + id[1] + `,.*$`).FindString(chain)
}

func TestPersonIsShownTheDiffOrTheCommand(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("write", needsPerson, namesPath)+toolEntry("sh", needsPerson))
	p.Write("notes", "first\nsecond\ntoken = "+tokenShaped()+"\n")
	g := askable(p)
	g.BeginCall("write", `{"path":"notes","content":"first\n2nd\n"}`)
	question := g.dialog()
	g.has(question.Line, `--- a/notes\n+++ b/notes`, `\n first\n-second\n-token = [grit:redacted`, `\n+2nd`)
	g.BeginCall("sh", shRuns("make\nmake install"))
	g.has(g.dialog().Line, `$ make\n> make install`)

	listed := p.Grit("approve")
	g.has(listed, "\n-second\n", "\n+2nd\n", "  $ make\n")
	g.lacks(listed+question.Line, tokenShaped(), `"required"`)
	g.storesNone("second")
}

func TestAcceptingTheDialogIsAYes(t *testing.T) {
	t.Parallel()
	g := askable(testkit.NewProject(t, toolEntry("echo", needsPerson)))
	for _, answer := range []string{`{"action":"accept"}`, `{"action":"accept","content":{}}`, `{"action":"accept","content":{"approve":null}}`} {
		id := g.BeginCall("echo", `{"n":1}`)
		g.Send(replyLine(string(g.dialog().ID), answer))
		g.has(g.Reply(id).Text(), `{"n":1}`)
		g.has(g.approvalOf(), `"name":"approve"`, "in the client")
	}
}

func TestAnswerInATerminalReleasesACallThatWaitsOnItsDialog(t *testing.T) {
	t.Parallel()
	g := askable(testkit.NewProject(t, toolEntry("echo", needsPerson, `rate = "2/1h"`)))
	for _, c := range [][2]string{{"reject", "did not approve"}, {"approve", `{"n":1}`}} {
		id := g.BeginCall("echo", `{"n":1}`)
		question := g.dialog()
		g.p.Grit(c[0], g.lastEntry().ID)
		g.has(g.Reply(id).Text(), c[1])
		g.has(awaitMethod(g.Session, "notifications/cancelled").Line, string(question.ID))
	}
	g.has(g.approvalOf(), `"name":"approve"`)
}

// The test takes the 30 s for which a call waits, and no processor time.
func TestLateAnswerCountsAsOneInATerminal(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry(`"*"`, needsPerson, onlyReads))
	g := askable(p)
	var calls, dialogs []string
	tools := []string{"yes", "no", "retried"}
	for _, tool := range tools {
		calls = append(calls, g.BeginCall(tool, `{}`))
		dialogs = append(dialogs, string(g.dialog().ID))
	}
	var firstAttempt string // of the last tool
	for _, id := range calls {
		m := g.Reply(id)
		g.refusal(m, "held", "approval", "grit approve")
		firstAttempt = m.Refusal().ID
	}

	g.Send(replyLine(dialogs[0], `{"action":"accept"}`))
	g.Send(replyLine(dialogs[1], `{"action":"decline"}`))
	p.Eventually("the answers", func() bool {
		listed := p.Grit("approve")
		return strings.Contains(listed, "approved: test/yes") && !strings.Contains(listed, "test/no")
	})
	g.MustCall("yes", `{}`)
	g.has(g.approvalOf(), `"tool":"yes"`, "in the client")

	retry := g.BeginCall("retried", `{}`)
	p.Eventually("the retry to be held", func() bool { return !strings.Contains(p.Grit("approve"), "call "+firstAttempt+",") })
	p.Grit("approve", firstAttempt)
	g.has(g.Reply(retry).Text(), "{}")
	// The retry waited on the first attempt's dialog. No other was withdrawn, and none was sent twice.
	g.has(awaitMethod(g.Session, "notifications/cancelled").Line, dialogs[2])
	wantQuietEnd(t, g.Session)
	g.lacks(g.Received(), "grit-approval")
}

func TestStandingApprovalPassesWhatItsRuleWouldHold(t *testing.T) {
	t.Parallel()
	const tainting = "[agents.default]\ntainted_write = \"approve\"\n[agents.other]\n"
	tools := toolEntry(`"post*"`, needsPerson) + toolEntry("pay", needsPerson, onlyReads) + toolEntry("fetch", onlyReads, "untrusted = true")
	p := testkit.NewProject(t, tainting+tools)
	g := guardedIn(p)
	id := g.held("post", `{"n":1}`)
	g.held("post_more", `{}`)
	g.has(p.Grit("approve", id, "--for", "1h"), "test/post*", policyAt+"5", "grit reject "+id)
	g.MustCall("post", `{"n":1}`)
	g.MustCall("post", `{"n":2}`)
	guardedIn(p).MustCall("post_more", `{}`)
	g.has(g.approvalOf(), `"name":"approve"`, "for 1h")
	g.has(p.Grit("status")+p.Grit("show", g.lastEntry().ID), "approved until", "approved   by ")
	g.has(p.Grit("approve"), "no call is held", "approved until", "test/post*")
	g.lacks(p.Grit("explain", "test", "post"), "held")

	g.held("pay", `{}`)
	guardedIn(p, "--agent", "other").held("post", `{}`)
	g.MustCall("fetch", `{}`)
	g.held("post", `{}`, "untrusted content")
	p.Grit("taint", "clear")

	// Another entry that an edit brings to the same line is another rule.
	p.SetPolicy(tainting + toolEntry("pay", needsPerson))
	g.held("pay", `{}`)
	p.SetPolicy(tainting + tools)
	g.MustCall("post", `{}`)

	p.Grit("reject", id)
	g.held("post", `{}`)
	g.Close()
	p.Grit("audit", "verify")
}

func TestApproveRefusesALengthThatIsNotOne(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, toolEntry("echo", needsPerson)))
	id := g.held("echo", `{}`)
	for _, args := range []string{id + " --for 0s", id + " --for=-1h", id + " --for soon", id + " --for=", "--for 1h", "--watch " + id, "--watch"} {
		if _, stderr, status := g.p.Try(strings.Fields("approve " + args)...); status != 2 || !strings.Contains(stderr, "hint: ") {
			t.Errorf("approve %s: status %d, %s", args, status, stderr)
		}
	}
	g.held("echo", `{}`)
}

func TestNotifyGetsOneLineWhenACallIsHeld(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry(`"*"`, needsPerson, onlyReads))
	// The command outlasts the call, and prints: neither may reach the client.
	script := fmt.Sprintf(`printf '%%s\n' "$1" >>%s/notices; echo noise; until [ -e %[1]s/go -o ! -d %[1]s ]; do sleep 0.1; done`, p.Out)
	p.Write(p.Home+"/.config/grit/policy.toml", fmt.Sprintf("version = 1\nnotify = [\"/bin/sh\", \"-c\", %q, \"notify\"]\n", script))
	g := guardedIn(p)
	id := g.held("echo", `{"to":"a-private-address"}`)
	g.held("echo", `{"to":"a-private-address"}`)
	g.Call("$(touch x)\nsecond", `{}`)
	p.Eventually("the notices", func() bool { return strings.Count(p.Read("../out/notices"), "\n") >= 2 })
	notices := p.Read("../out/notices")
	g.has(notices, "grit: call "+id+" is held in "+p.Dir+": test/echo", "grit approve "+id, `test/$(touch x)\nsecond`)
	if g.lacks(notices, "a-private-address"); strings.Count(notices, "\n") != 2 {
		t.Errorf("the notices are %q", notices)
	}
	letGo(p)
	wantQuietEnd(t, g.Session)
}

func TestCallIsHeldWhenNotifyFails(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("echo", needsPerson))
	p.Write(p.Home+"/.config/grit/policy.toml", "version = 1\nnotify = [\"no-such-notifier\"]\n")
	g := guardedIn(p)
	g.held("echo", `{}`)
	g.has(g.Stderr(), "the notify command no-such-notifier failed")
}
