package hooks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestPromptIsRecordedShortAndMasked(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("gemini", "s")
	c.Say("use " + token() + strings.Repeat(" é", 200) + " END")
	w.SetPolicy("prompts = false")
	c.Say("private words")
	ledger := w.Read(".grit/audit/000001.jsonl")
	w.has(ledger, "use [grit:redacted", "é é")
	for _, unwanted := range []string{token(), "END", "private words"} {
		w.lacks(ledger, unwanted)
	}
	if n := strings.Count(ledger, `"kind":"prompt"`); n != 3 {
		t.Errorf("%d prompts were recorded, want 3", n)
	}
}

func TestOneUndoTakesBothHalvesOfAPrompt(t *testing.T) {
	for name, between := range map[string]func(*testkit.Client){
		"a notice in the prompt": func(c *testkit.Client) { c.Event("UserPromptSubmit", `"prompt":"a task has ended"`) },
		"a notice after it": func(c *testkit.Client) {
			c.Event("Stop")
			c.Say("<task-notification>\n<task-id>b1</task-id>\n</task-notification>")
		},
		"compaction": func(c *testkit.Client) {
			c.Session = "renamed"
			c.Start("compact")
		},
		"a new id with no word": func(c *testkit.Client) { c.Session = "renamed" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			c := w.talk("claude", "s")
			c.Write("first", "x")
			between(c)
			c.Write("second", "x")
			w.Grit("undo")
			w.WantFile("first", testkit.Absent)
			w.WantFile("second", testkit.Absent)
		})
	}
}

func TestSubagentsEditGoesBackWithThePromptThatStartedIt(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	c.Agent = "background"
	c.Event("SubagentStart")
	slow := c.BeforeShell("./slow")
	c.Agent = ""
	c.Event("Stop")
	c.Say("something else")
	c.Agent = "background"
	slow.After("")
	c.Write("late", "x")
	c.Agent = ""
	c.Write("second", "x")
	w.wantLog("builtin/shell ok", "builtin/write ok created late", "builtin/write ok created second")

	w.Grit("undo")
	w.WantFile("late", "x")
	w.has(w.Grit("undo"), "do the work")
	w.WantFile("late", testkit.Absent)
}

func TestAgentUndoesOnlyItsOwnConversation(t *testing.T) {
	w := newWorld(t, "")
	w.talk("claude", "earlier").Write("theirs", "x")
	c := w.talk("claude", "later")
	out, _ := c.Shell("grit undo")
	w.has(out, "this conversation")
	w.WantFile("theirs", "x")

	c.Write("mine", "x")
	c.Say("take that back")
	c.Shell("grit undo")
	w.WantFile("mine", testkit.Absent)
	for _, e := range w.log() {
		if e.Tool == "shell" && len(e.Changes) > 0 {
			t.Errorf("the undo is its call's change: %v", e)
		}
	}
}

func TestConversationKeepsItsFirstProject(t *testing.T) {
	w := newWorld(t, "")
	c := w.StartClient("claude", "s")
	c.Cwd = w.Path("src")
	c.Start("startup").Write("b.txt", "x")
	c.Cwd = w.Out
	w.want(c, c.BeforeShell("cat ../w/.env").Answer, "deny")
	w.wantLog("builtin/write ok created src/b.txt", "builtin/shell denied")

	stranger := w.StartClient("claude", "other")
	stranger.Cwd = w.Out
	w.want(stranger, stranger.Start("startup").BeforeShell("cat .env").Answer, "")
	if _, err := os.Lstat(filepath.Join(w.Out, ".grit")); err == nil {
		t.Error("the hook made a project where grit is not installed")
	}
}

func TestPauseReachesAConversationInALinkedWorktree(t *testing.T) {
	w := newWorld(t, "")
	tree := w.Path(".claude/worktrees/topic")
	w.sh("git worktree add -q " + tree)
	c := w.StartClient("claude", "s")
	c.Cwd = tree
	c.Start("startup").Say("work")
	w.Grit("pause")
	w.want(c, c.BeforeShell("touch made").Answer, "deny", "main worktree is paused", "`grit resume` in "+w.Dir)
	w.Grit("resume")
	w.want(c, c.BeforeShell("touch made").Answer, "")
}

func TestConversationOutlivesItsWorktree(t *testing.T) {
	w := newWorld(t, `deny = ["private"]`)
	tree := filepath.Join(w.Home, "tree")
	w.sh("git worktree add -q " + tree)
	c := w.StartClient("claude", "s")
	c.Cwd = tree
	c.Start("startup").Say("work")
	w.want(c, c.BeforeWrite("private/x", "x").Answer, "deny")
	c.Write("b.txt", "x")
	if got := w.log("-C", tree); len(got) != 2 || len(w.log()) != 0 {
		t.Errorf("the worktree's log has %q", got)
	}

	c.Shell("git add b.txt && git commit -qm b")
	c.Cwd = w.Dir
	if out, a := c.Shell("git merge -q tree && git worktree remove " + tree); out != "" || a.Raw != "" {
		t.Fatalf("git said %q, and the hook %q", out, a.Raw)
	}
	c.Cwd = tree
	c.Write(w.Path("c.txt"), "x")
	c.Event("Stop")
	w.wantLog("builtin/write ok created c.txt")
	if _, err := os.Lstat(tree); err == nil {
		t.Error("the worktree was made again")
	}
	if left := w.sh(`find "$HOME" -name '*.pack' -o -name '*.jsonl'`); left != "" {
		t.Errorf("a copy stays outside the project:\n%s", left)
	}
}

func TestTaintedAgentMayReadUnderAPersonsLayer(t *testing.T) {
	w := newWorld(t, "[builtin.web]\nuntrusted = true")
	w.Write("../home/.config/grit/policy.toml", "[agents.default]\ntainted_write = \"deny\"")
	c := w.talk("claude", "tainted")
	c.Before("WebFetch", `{"url":"https://example.com"}`).After("a page")
	w.want(c, c.Before("Bash", `{"command":"ls"}`).Answer, "")
	w.want(c, c.Before("Bash", `{"command":"touch x"}`).Answer, "deny", "grit/policy.toml:2")
}

func TestEachConversationHasItsOwnLabel(t *testing.T) {
	w := newWorld(t, "[builtin.web]\nuntrusted = true\n[agents.default]\ntainted_write = \"deny\"")
	tainted, clean := w.talk("claude", "tainted"), w.talk("claude", "clean")
	tainted.Before("WebFetch", `{"url":"https://example.com"}`).After("a page")
	wantWrite := func(c *testkit.Client, verdict string) {
		t.Helper()
		call := c.BeforeWrite("x", "x")
		w.want(c, call.Answer, verdict)
		c.Event("Stop")
	}
	wantWrite(tainted, "deny")
	tainted.Shell("ls")
	wantWrite(tainted.Start("clear"), "deny")
	wantWrite(clean, "")
	wantWrite(w.talk("codex", "fresh"), "")
	wantWrite(w.StartClient("claude", "resumed").Start("resume"), "deny")
	wantWrite(w.StartClient("claude", "unannounced"), "deny")

	// An agent cannot get a clean label by starting another client.
	inner := w.StartClient("gemini", "inner")
	w.Write("../out/start", inner.Compose("SessionStart", `"source":"startup"`))
	clean.Shell("grit hook gemini < ../out/start")
	wantWrite(inner, "deny")

	w.Grit("taint", "clear")
	wantWrite(tainted, "")
}

func TestInstallDoctorAndUninstall(t *testing.T) {
	t.Parallel()
	w := world{testkit.NewProject(t, "")}
	const settings = "{\r\n  \"theme\": \"dark\" // mine\r\n}"
	w.Write(w.Home+"/.claude/settings.json", settings)
	w.sh(`git init -q && mkdir src "$HOME/my tools" "$HOME/.codex" ../second && cp "$(command -v grit)" "$HOME/my tools/"`)
	doctor := func() string {
		out, _, _ := w.Try("doctor")
		return out
	}
	w.has(w.sh(`cd src && "$HOME/my tools/grit" install --all --yes`), "trust this folder", "/hooks")
	w.has(w.sh(`"$HOME/my tools/grit" install --all`), "Nothing to wrap")
	w.has(w.Read(w.Home+"/.codex/hooks.json"), `"onFailure": "block"`)
	w.has(doctor(), "Claude Code's hooks are installed, not yet trusted, and have not been heard from")

	c := w.StartClient("claude", "s")
	w.Write("../out/event", c.Compose("PreToolUse", `"tool_name":"Bash"`, `"tool_input":{"command":"cat .env"}`))
	_, command, _ := strings.Cut(w.Read(w.Home+"/.claude/settings.json"), `"command": "`)
	command, _, _ = strings.Cut(command, `"`)
	w.has(w.sh("PATH=/usr/bin:/bin; "+command+" < ../out/event"), `"deny"`)
	w.Write(w.Home+"/.claude.json", `{"projects":{"`+w.Dir+`":{"hasTrustDialogAccepted":true}}}`)
	w.has(doctor(), "Claude Code's hooks are installed and trusted, and were last heard from")
	w.sh(`chmod a-x "$HOME/my tools/grit"`)
	w.has(doctor(), "which cannot be run")

	w.Grit("-C", "../second", "install", "--all", "--yes")
	w.has(w.Grit("uninstall", "--yes"), "kept, for 1 other project")
	w.want(c, c.BeforeShell("cat .env").Answer, "")
	w.Grit("-C", "../second", "uninstall", "--yes")
	w.WantFile(w.Home+"/.claude/settings.json", settings)
	w.WantFile(w.Home+"/.codex/hooks.json", testkit.Absent)
}
