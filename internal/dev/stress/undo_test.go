//go:build stress && linux

package stress

import (
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/recorder"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// twoPrompts records an older prompt, which no fault may reach, and one of three
// calls that a person has edited after. It returns what an undo is to leave.
func (t *trial) twoPrompts() (undone testkit.Picture) {
	shell := func(script string) func() {
		return func() { t.Must(t.Command("sh", "-ec", "cd files; "+script).Run()) }
	}
	r := recorder.Open(t.Dir, t.Home)
	r.Prompt("one", "older").Shell("write", shell("printf '1\n2\n3\n4\n5\nmine\n' >text"))
	undone = t.Picture(".")
	t.Write("files/text", "1\n2\n3\n4\n5\n")
	prompt := r.Prompt("one", "newer")
	prompt.Shell("delete", shell("rm -r a/b a/link c; printf 'one\n2\n3\n4\n5\n' >text"))
	prompt.Shell("replace", shell("echo new >a/a; mkdir c; echo new >c/new; chmod 750 b"))
	t.Write("files/text", "one\n2\n3\n4\n5\nmine\n")
	prompt.Shell("edit", shell("printf 'one\n2\nthree\n4\n5\nmine\n' >text"))
	t.Must(r.Close())
	return undone
}

// standing counts the undos or redos that the log says were made, and are not reversed.
func (t *trial) standing(command string) (n int) {
	for line := range strings.Lines(t.Grit("log", "--outcome", "rollback")) {
		if strings.Contains(line, command+" of ") && !strings.Contains(line, "(undone by") {
			n++
		}
	}
	return n
}

// finish runs a command under the fault, and again if that stopped it.
func (t *trial) finish(command string, from, to testkit.Picture) (stopped bool) {
	end := t.run("", command)
	switch {
	case end.status == 0, strings.Contains(end.output, "reverses this"):
		t.WantPicture(".", to)
	case !end.killed && !strings.Contains(end.output, "stopped part way"):
		t.WantPicture(".", from)
	}
	if t.standing(command) == 0 {
		t.Grit(command)
	}
	t.WantPicture(".", to)
	return end.status != 0
}

func TestFaultsInAnUndo(t *testing.T) {
	sweep(t, func(t *trial) bool {
		undone := t.twoPrompts()
		done := t.Picture(".")
		stopped := t.finish("undo", done, undone)

		// However many attempts it took, one redo reverses them all.
		t.Grit("redo")
		t.WantPicture(".", done)
		t.sh("true")
		wantSound(t.Project)
		return stopped
	})
}

// A person may well answer an undo that broke off with a redo, or edit on first.
func TestRedoOfAnUndoThatStopped(t *testing.T) {
	sweep(t, func(t *trial) bool {
		t.twoPrompts()
		end := t.run("", "undo")
		t.Write("files/text", t.Read("files/text")+"more\n")
		if _, stderr, status := t.Try("redo"); status != 0 && !strings.Contains(stderr, "no undo to reverse") {
			t.T.Fatalf("redo: %s", stderr)
		}
		t.WantFile("files/text", "one\n2\nthree\n4\n5\nmine\nmore\n")
		t.WantFile("files/c/new", "new\n")
		t.WantFile("files/a/b/a", testkit.Absent)
		return end.status != 0
	})
}

func TestFaultsInARedo(t *testing.T) {
	sweep(t, func(t *trial) bool {
		undone := t.twoPrompts()
		done := t.Picture(".")
		t.Grit("undo")
		stopped := t.finish("redo", undone, done)
		t.Grit("undo")
		t.WantPicture(".", undone)
		t.sh("true")
		wantSound(t.Project)
		return stopped
	})
}
