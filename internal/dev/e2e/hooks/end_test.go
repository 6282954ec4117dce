package hooks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

func TestCallWhoseEndNeverComesIsMeasured(t *testing.T) {
	for name, end := range map[string]func(world, *testkit.Client, testkit.ToolCall){
		"a stop":          func(_ world, c *testkit.Client, _ testkit.ToolCall) { c.Event("Stop") },
		"the next prompt": func(_ world, c *testkit.Client, _ testkit.ToolCall) { c.Say("never mind") },
		"the session end": func(_ world, c *testkit.Client, _ testkit.ToolCall) { c.Event("SessionEnd") },
		"its batch": func(_ world, c *testkit.Client, call testkit.ToolCall) {
			c.Event("PostToolBatch", `"tool_calls":[{"tool_use_id":"`+call.ID+`"}]`)
		},
		"its client gone": func(w world, c *testkit.Client, _ testkit.ToolCall) {
			c.Kill()
			w.StartClient("gemini", "later").Start("startup")
		},
		"an undo": func(w world, _ *testkit.Client, _ testkit.ToolCall) { w.Try("undo", "--", "nothing") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			c := w.talk("claude", "s")
			call := c.BeforeShell("rm src/a.txt")
			w.Must(os.Remove(w.Path("src/a.txt")))
			w.wantLog("builtin/shell running")
			end(w, c, call)
			w.Write("later.txt", "a person's")
			w.wantLog("builtin/shell interrupted deleted src/a.txt")
			w.Grit("rollback", "last")
			w.WantFile("src/a.txt", "one\n")
			w.WantFile("later.txt", "a person's")
		})
	}
}

func TestDryRunLeavesAnOpenCallOpen(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	c.Shell("touch made")
	earlier := w.last().ID
	call := c.BeforeShell("./slow")
	w.Write("first", "")
	open := w.last().ID

	said, noted, status := w.Try("undo", "--dry-run")
	w.has(said, "would remove made")
	w.has(noted, "call "+open+" (builtin/shell ./slow) is still open", "a real undo first ends")
	if status != 0 {
		t.Errorf("status %d: %s", status, noted)
	}
	_, noted, _ = w.Try("undo", "--dry-run", open)
	w.has(noted, "no call that has ended")
	for _, args := range [][]string{{"rollback", earlier}, {"rollback", open}, {"rollback", "--and-later", "--force", earlier}, {"redo"}} {
		w.Try(append(args, "--dry-run")...)
	}
	w.wantLog("builtin/shell ok created made", "builtin/shell running")

	w.Write("second", "")
	call.After("")
	w.wantLog("builtin/shell ok created made", "builtin/shell ok created first created second")
	w.lacks(w.Grit("undo"), "uncertain")
	w.WantFile("second", testkit.Absent)
}

func TestDryRunLeavesAWriteWaitingForItsFormatter(t *testing.T) {
	w := newWorld(t, "")
	w.talk("claude", "s").Write("src/a.txt", "two")
	// The wait is made to outlast the test, however slow the machine is.
	calls := conversation.Open(filepath.Join(w.Home, ".config", "grit")).Calls(w.Dir)
	waiting, err := calls.List()
	w.Must(err)
	waiting[0].Ended = time.Now().Add(time.Hour)
	w.Must(calls.Put(waiting[0], false))

	w.Write("src/a.txt", "two, formatted\n")
	w.has(w.Grit("undo", "--dry-run"), "would restore src/a.txt")
	w.Write("src/a.txt", "two, formatted and linted\n")
	w.Grit("undo")
	w.WantFile("src/a.txt", "one\n")
}

func TestOutputThatComesAfterAnInterruptIsStillMasked(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("codex", "s")
	call := c.BeforeShell("./slow")
	c.Event("Interrupt")
	a := call.After(token())
	w.want(c, a, "block", "[grit:redacted")
	w.lacks(a.Raw, token())
}

func TestOverlappingCallsDoNotWaitAndKeepWhatTheyNamed(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		slow := c.BeforeShell("./build")
		other := w.talk(c.Name, "second")
		other.Write("theirs.txt", "x")
		w.Write("built", "")
		slow.After("")
		w.wantLog("builtin/shell ok created built", "builtin/write ok created theirs.txt")
	})
}

func TestFailedPatchIsOverAtTheNextCall(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("codex", "s")
	c.BeforeWrite("never.txt", "x")
	c.Shell("touch made")
	w.wantLog("builtin/write interrupted", "builtin/shell ok created made")
	w.Grit("undo")
	w.WantFile("made", testkit.Absent)
}

func TestPatchGivenToTheShellHasOneEnd(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("codex", "s")
	const patch = "*** Begin Patch\n*** Delete File: src/a.txt\n*** End Patch"
	parent := `"parent_tool_use_id":"` + c.BeforeShell("apply_patch <<'E'\n"+patch+"\nE").ID + `"`
	child := c.Before("apply_patch", `{"command":`+testkit.Quote(patch)+`}`, parent)
	w.Must(os.Remove(w.Path("src/a.txt")))
	child.After("Success", parent)
	w.wantLog("builtin/shell ok", "builtin/write ok deleted src/a.txt")
}

func TestCommandThatAnotherHookWrapsStillPairs(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		call := c.BeforeShell("touch made")
		w.Write("made", "")
		call.Input = strings.Replace(call.Input, "touch", "timed touch", 1)
		call.After("")
		w.wantLog("builtin/shell ok created made")
		w.has(w.Grit("show", w.last().ID), `"touch made"`, "timed touch made")
	})
}

func TestFormatterAfterAWriteIsThatCalls(t *testing.T) {
	for name, then := range map[string]func(*testkit.Client){
		"nothing":   func(*testkit.Client) {},
		"a command": func(c *testkit.Client) { c.Shell("touch x") },
		"a prompt":  func(c *testkit.Client) { c.Say("thanks") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			c := w.talk("claude", "s")
			c.Write("src/a.txt", "two")
			w.Write("src/a.txt", "two, formatted\n")
			then(c)
			w.Grit("undo")
			w.WantFile("src/a.txt", "one\n")
		})
	}
}

func TestEditAfterTheNextPromptIsThePersons(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	c.Write("src/a.txt", "two\n")
	c.Say("thanks")
	w.Write("src/a.txt", "mine\n")
	if _, said, status := w.Try("undo"); status == 0 {
		t.Errorf("no conflict: %s", said)
	}
	w.WantFile("src/a.txt", "mine\n")
}

func TestSandboxPlaceholdersAreNoCallsChange(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	c.Shell("touch made .bashrc .gitconfig; chmod 444 .bashrc .gitconfig")
	w.sh("rm -f .gitconfig")
	c.Shell("rm -f .bashrc; touch more")
	w.wantLog("builtin/shell ok created made", "builtin/shell ok created more")
	w.Grit("undo")
	w.WantFile(".bashrc", testkit.Absent)
	w.WantFile(".gitconfig", testkit.Absent)
}

func TestEditByHandAfterARefusedWriteIsNotUndone(t *testing.T) {
	for name, test := range map[string]struct {
		waited time.Duration
		want   string
	}{"a write whose end was lost": {-time.Minute, "one\n"}, "a later edit": {time.Minute, "edited\n"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			c := w.talk("claude", "s")
			c.Write("made.txt", "new\n")
			c.BeforeWrite("src/a.txt", "two\n")
			calls := conversation.Open(filepath.Join(w.Home, ".config", "grit")).Calls(w.Dir)
			open, err := calls.List()
			w.Must(err)
			for _, call := range open {
				call.Began = call.Began.Add(-test.waited)
				w.Must(calls.Put(call, false))
			}
			w.Write("src/a.txt", "edited\n")
			c.Say("never mind")
			w.Grit("undo")
			w.WantFile("made.txt", testkit.Absent)
			w.WantFile("src/a.txt", test.want)
		})
	}
}
