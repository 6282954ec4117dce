package hooks

import (
	"os"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestBrokenPolicyDeniesAndStillMeasuresTheOpenCall(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		open := c.BeforeShell("cat src/a.txt")
		w.SetPolicy("deny = [")
		w.want(c, c.BeforeShell("ls").Answer, "deny", "policy.toml:2", "hint:")
		a := open.After("unscreened")
		w.has(a.Raw, "withheld")
		w.lacks(a.Raw, "unscreened")
		w.want(c, c.Say("again"), "")
		w.wantLog("builtin/shell ok", "builtin/shell denied")
	})
}

func TestFailureInsideGritDenies(t *testing.T) {
	for name, spoil := range map[string]func(world){
		"a damaged chain":   func(w world) { w.Write(".grit/audit/000001.jsonl", "") },
		"an unusable store": func(w world) { w.Write(".grit/snapshots", "a file") },
		"a damaged list":    func(w world) { w.Write(w.Home+"/.config/grit/projects.json", "{") },
		"no room for notes": func(w world) { w.Write(w.Home+"/.config/grit/conversations/calls", "a file") },
		"a link in .grit":   func(w world) { w.Must(os.Symlink(w.Out, w.Path(".grit/link"))) },
		"a pause":           func(w world) { w.Grit("pause") },
	} {
		t.Run(name, func(t *testing.T) {
			inEachClient(t, "", func(w world, c *testkit.Client) {
				spoil(w)
				w.want(c, c.BeforeShell("touch x").Answer, "deny", "hint:")
				w.want(c, c.Event("Stop"), "")
			})
		})
	}
}

func TestEventThatCannotBeReadDenies(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		whole := c.Compose("PreToolUse", `"tool_name":"x"`, `"tool_input":{"command":"ls"}`)
		for _, event := range []string{"", "nonsense", "[]", whole[:len(whole)-5], strings.Replace(whole, `"ls"`, `"ls","command":"rm"`, 1)} {
			w.want(c, c.Raw(event), "deny", "cannot be read")
		}
		w.want(c, c.Raw("\uFEFF"+strings.ReplaceAll(whole, "\n", "\r\n")), "")
		w.want(c, c.Raw(strings.TrimSuffix(c.Compose("Stop"), "}\n")), "")
	})
}

func TestEventOverTheLimitDeniesOnlyWhereGritIsInstalled(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	huge := []string{`"tool_name":"Write"`, `"tool_input":{"file_path":"x","content":"` + strings.Repeat("x", 65<<20) + `"}`}
	w.want(c, c.Event("PreToolUse", huge...), "deny", "64 MiB", "smaller calls")
	c.Session, c.Prompt, c.Cwd = "elsewhere", "", w.Out
	w.want(c, c.Event("PreToolUse", huge...), "")
}

func TestHookReadsToTheEndWhereGritWasNeverInstalled(t *testing.T) {
	t.Parallel()
	w := world{testkit.NewProject(t, "")}
	w.Write("../out/event", `{"hook_event_name":"PostToolUse","cwd":"`+w.Dir+`","tool_response":"`+strings.Repeat("x", 8<<20)+`"}`)
	if out := w.sh(`{ cat ../out/event || echo broken pipe >&2; } | grit hook claude; ls -A . "$HOME"`); strings.Count(out, "\n") != 3 {
		t.Errorf("it said or made something:\n%s", out)
	}
}

func TestAnotherClientsEventGetsNoDecision(t *testing.T) {
	w := newWorld(t, "")
	c := w.StartClient("claude", "s")
	for _, members := range []string{`"hook_event_name":"preToolUse"`, `"hook_event_name":"PreToolUse","cursor_version":"2"`, `"hook_event_name":"PreToolUse"`} {
		w.want(c, c.Raw("\uFEFF"+`{"session_id":"s","cwd":"","tool_name":"Shell","tool_input":{"command":"cat .env"},`+members+`}`), "")
	}
	w.wantLog()
}
