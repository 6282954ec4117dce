package hooks

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// aDay sends the events of two conversations, and returns the decision on each call. No command is run.
func (w world) aDay() (decisions []string) {
	w.Write("private/plan.txt", "text\n")
	w.Write("fixtures/.env", "A=b\n")
	w.sh("ln -s private hidden && git add -f fixtures/.env && git commit -qm fixture")
	var c *testkit.Client
	do := func(call testkit.ToolCall) {
		switch {
		case call.Verdict() == "":
			decisions = append(decisions, "allowed")
			call.After("done")
		case strings.Contains(call.Text(), "grit approve"):
			decisions = append(decisions, "held")
			c.Event("PostToolBatch", `"tool_calls":[{"tool_use_id":`+testkit.Quote(call.ID)+`}]`)
		default:
			decisions = append(decisions, "denied")
		}
	}
	c = w.talk("claude", "first")
	do(c.BeforeWrite("src/b.txt", strings.Repeat("long ", 1000)))
	do(c.BeforeWrite("notes.txt", "x"))
	do(c.BeforeWrite(".env", "x"))
	do(c.BeforeShell("cat fixtures/.env"))
	do(c.BeforeShell("cat hidden/*"))
	do(c.BeforeShell("cd src && git push origin main"))
	do(c.BeforeShell("git commit -m 'by ann@corp.io' --password=" + token()))
	do(c.Before("mcp__tickets__close", `{"id":7}`))
	do(c.Before("Read", `{"file_path":"hidden/plan.txt"}`))
	do(c.Before("WebFetch", `{"url":"https://example.com"}`))
	do(c.BeforeWrite("src/c.txt", "after the page"))
	do(c.BeforeShell("ls src"))
	c = w.talk("claude", "second")
	do(c.BeforeWrite("src/d.txt", "in a clean conversation"))
	c = w.StartClient("codex", "third").Start("resume")
	do(c.BeforeWrite("src/e.txt", "with the agent's label"))
	return decisions
}

// The same day is lived under each policy. Each ledger is then exported, and rechecked in another project under all of them.
func TestRecheckOfAClientsCallsGivesWhatItsHooksWould(t *testing.T) {
	t.Parallel()
	policies := []string{
		"",
		"deny = [\"private\"]\n[commands]\napprove = [\"git push\"]\n",
		"allow = [\"src\"]\n[servers.tickets.tools.close]\naction = \"deny\"\n",
		"[builtin.web]\nuntrusted = true\n",
		"[flow]\nuntrusted = [\"private\"]\n[agents.default]\ntainted_write = \"approve\"\n[builtin.shell]\naction = \"deny\"\n",
	}
	var lived [][]string
	var exports []string
	var ids [][]string
	for _, policy := range policies {
		w := openWorld(t, policy)
		lived = append(lived, w.aDay())
		exports = append(exports, filepath.Join(t.TempDir(), "export"))
		w.Grit("audit", "export", exports[len(exports)-1])
		var own []string
		for _, e := range w.log() {
			own = append(own, e.ID)
		}
		ids = append(ids, own)
		w.sh("rm -rf private hidden fixtures src .git")
	}

	elsewhere := testkit.NewProject(t, "")
	for tried, policy := range policies {
		elsewhere.Write("tried.toml", "version = 1\n"+policy+"# with another hash\n")
		for recorded := range policies {
			if tried != recorded && slices.Equal(lived[tried], lived[recorded]) {
				t.Fatalf("policies %d and %d decide alike: %q", tried, recorded, lived[tried])
			}
			out, stderr, status := elsewhere.Try("recheck", "--policy", "tried.toml", "--from", exports[recorded], "--json")
			got := slices.Clone(lived[recorded])
			for line := range strings.Lines(out) {
				var v struct{ ID, Would string }
				elsewhere.Must(json.Unmarshal([]byte(line), &v))
				got[slices.Index(ids[recorded], v.ID)] = v.Would
			}
			if fmt.Sprint(got) != fmt.Sprint(lived[tried]) || (status == 0) != (tried == recorded) {
				t.Errorf("the calls of policy %d under policy %d: status %d\n got %q\nwant %q\n%s%s", recorded, tried, status, got, lived[tried], out, stderr)
			}
		}
	}
}
