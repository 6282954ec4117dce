package history_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// hooked returns a project whose calls come through `grit hook`.
func hooked(t *testing.T) fixture {
	f := newFixture(t)
	f.InstallHooks()
	return f
}

func TestUndoOfEachClientsPrompt(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini"} {
		t.Run(name, func(t *testing.T) {
			f := hooked(t)
			f.Write("old", "old")
			c := f.StartClient(name, "one").Start("startup")
			c.Say("first")
			c.Write("kept", "kept")
			c.Say("second")
			c.Write("new", "new")
			c.Shell("rm old")

			f.want(0, "undo", `^undid prompt \d+ \(`+name+` "second"\)\nremoved new\nrestored old\n`)
			if told := c.Say("third").Specific.AdditionalContext; !strings.Contains(told, `removed "new", restored "old"`) {
				t.Errorf("the agent is told %q", told)
			}
			if again := c.Say("fourth"); again.Raw != "" {
				t.Errorf("the agent is told again: %s", again.Raw)
			}
			c.Shell("touch later")
			f.want(0, "log --all", `!outside`)
			f.want(0, "undo", "removed later")
			f.want(0, "undo", "removed kept")
		})
	}
}

func TestOneUndoTakesBothHalvesOfAPrompt(t *testing.T) {
	for name, between := range map[string]func(*testkit.Client){
		"a task's notice": func(c *testkit.Client) { c.Say("<task-notification>\n<task-id>b1</task-id>\n</task-notification>") },
		"compaction": func(c *testkit.Client) {
			c.Session = "compacted"
			c.Start("compact")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := hooked(t)
			c := f.StartClient("claude", "one").Start("startup")
			c.Say("work")
			c.Write("a", "a")
			between(c)
			c.Write("b", "b")
			f.want(0, "undo", `"work"\)\nremoved a\nremoved b\n`)
		})
	}
}

func TestBackgroundSubagent(t *testing.T) {
	f := hooked(t)
	c := f.StartClient("claude", "one").Start("startup")
	c.Say("start a subagent")
	c.Agent = "sub"
	c.Event("SubagentStart")
	c.Write("early", "")
	c.Agent = ""
	c.Say("something else")
	c.Write("other", "")
	c.Agent = "sub"
	c.Write("late", "")
	f.want(0, "undo", `"something else"\)\nremoved other\n[^\n]*\n\z`)
	f.want(0, "undo", `"start a subagent"\)\nremoved early\nremoved late\n`)
}

func TestFormatterInAPersonsOwnHook(t *testing.T) {
	f := hooked(t)
	f.Write("a", "old\n")
	c := f.StartClient("claude", "one").Start("startup")
	c.Say("work")
	c.Write("a", "new  \n")
	f.Write("a", "new\n")
	f.want(0, "undo", "^restored a$")
	f.WantFile("a", "old\n")
}

func TestCallWhoseEndNeverCame(t *testing.T) {
	f := hooked(t)
	c := f.StartClient("claude", "one").Start("startup")
	c.Say("work")
	c.BeforeWrite("named", "")
	f.Write("named", "")
	c.BeforeShell("make")
	f.Write("unsure", "")
	f.want(0, "undo", `^removed named\nleft unsure \(uncertain`)
}

func TestAgentRunsUndo(t *testing.T) {
	f := hooked(t)
	earlier := f.StartClient("claude", "earlier").Start("startup")
	earlier.Say("make theirs")
	earlier.Write("theirs", "")
	c := f.StartClient("claude", "later").Start("startup")
	c.Say("undo it")
	for _, command := range []string{"grit undo", "grit undo 1..", "grit undo --force last"} {
		if output, _ := c.Shell(command); !strings.Contains(output, "no change of this conversation stands") {
			t.Errorf("%s told the agent %q", command, output)
		}
		f.WantFile("theirs", "")
	}

	c.Say("make mine")
	c.Write("mine", "")
	earlier.Say("make more")
	earlier.Write("more", "")
	c.Say("undo that")
	if output, _ := c.Shell("grit undo"); !strings.Contains(output, `"make mine")`+"\nremoved mine\n") {
		t.Errorf("the agent is told %q", output)
	}
	f.want(0, "log", `builtin/shell  grit undo$`, `!grit undo .*deleted`)
	f.want(0, "undo", "removed more")
	if output, _ := c.Shell("grit redo"); !strings.Contains(output, "restored mine") {
		t.Errorf("the agent is told %q", output)
	}
	f.WantFile("more", testkit.Absent)
}

func TestOutsideChangesAreOnlyTakenByTheirID(t *testing.T) {
	f := hooked(t)
	c := f.StartClient("claude", "one").Start("startup")
	c.Say("work")
	c.Shell("touch a")
	f.Write("mine", "mine\n")
	c.Shell("touch b")

	f.want(0, "log", "!outside")
	f.want(0, "log mine --json", `\A\z`)
	f.want(0, "log --all --json", `"outcome":"outside"`)
	id := strings.Fields(f.want(0, "log mine", `outside +between calls  created mine$`))[0]
	f.want(0, "undo --since 1h", "!mine")
	f.want(0, "diff "+id, `^\+mine$`)
	f.want(0, "undo "+id, "^removed mine$")
	f.want(0, "log mine", `created mine  \(undone by`)
}

func TestDeniedFileThatACallDeleted(t *testing.T) {
	f := hooked(t)
	secret := rand.Text()
	f.Write("app/.env", "HOST=inner.example\nDB_PASSWORD="+secret+"\n")
	c := f.StartClient("claude", "one").Start("startup")
	c.Say("clean")
	c.Shell("rm -r app")

	f.want(1, "diff", `^-HOST=inner.example$`, "!"+secret)
	f.want(0, "report -o -", "app/.env.*no tool may read it", "!inner.example")
	if output, _ := c.Shell("grit diff"); strings.Contains(output, "inner.example") || !strings.Contains(output, "denied-file") {
		t.Errorf("the agent sees %q", output)
	}
}
