package history_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/grit-mcp/grit/internal/dev/recorder"
	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/ledger"
)

// answer runs grit on a terminal, types a line, and returns what was shown.
func (f fixture) answer(line string, args ...string) string {
	f.T.Helper()
	f.Must(f.Close())
	cmd := f.Command("grit", args...)
	terminal, err := pty.Start(cmd)
	f.Must(err)
	defer terminal.Close()
	fmt.Fprintln(terminal, line)
	shown, _ := io.ReadAll(terminal) // on Linux a terminal ends with an error
	if err := cmd.Wait(); err != nil {
		f.T.Fatalf("grit %v: %v\n%s", args, err, shown)
	}
	return string(shown)
}

func TestUndoGoesBackPromptByPrompt(t *testing.T) {
	f := newFixture(t)
	first := f.Prompt("one", "make a")
	first.Write("a", f.put("a", "1"))
	first.Write("a", f.put("a", "2"))
	second := f.Prompt("one", "make b")
	second.Shell("touch b", f.put("b", ""))
	idle := f.Prompt("one", "try something")
	idle.Read("a")
	idle.Shell("touch scratch", f.put("scratch", ""))
	idle.Shell("rm scratch", f.sh("rm scratch"))

	f.want(0, "undo", `^undid prompt \d+ \(claude "make b"\)\nremoved b\n`)
	f.WantFile("a", "2")
	f.want(0, "undo --json", fmt.Sprintf(`"prompt":"%d","undoes":\["\d+","\d+"\]`, first.ID))
	f.WantFile("a", testkit.Absent)
	f.want(1, "undo", "nothing to undo")
	f.want(0, "log", `prompt +claude "make a"  \(undone by \d+\)$`, fmt.Sprintf(`undo of prompt %d  deleted a$`, first.ID), `"try something"$`)
	f.want(0, fmt.Sprint("diff ", first.ID), `^\+2$`)
	f.want(0, "redo", `^redid prompt \d+ \(claude "make a"\)`)
	f.WantFile("a", "2")
}

func TestRanges(t *testing.T) {
	f := newFixture(t)
	var prompts []recorder.Prompt
	var calls []ledger.ID
	for _, name := range []string{"a", "b", "c"} {
		p := f.Prompt("one", name)
		prompts, calls = append(prompts, p), append(calls, p.Write(name+"1", f.put(name+"1", "x")), p.Write(name+"2", f.put(name+"2", "x")))
	}
	for span, want := range map[string]string{
		fmt.Sprint(prompts[1].ID):                      "b1 b2",
		fmt.Sprint(calls[2]):                           "b1",
		fmt.Sprint(prompts[0].ID, "..", prompts[1].ID): "a1 a2 b1 b2",
		fmt.Sprint(calls[1], "..", calls[2]):           "a2 b1",
		fmt.Sprint(calls[3], ".."):                     "b2 c1 c2",
		"last":                                         "c2",
		"--since 1h -- a1 c1":                          "a1 c1",
		"-- a2":                                        "a2",
	} {
		var got []string
		for line := range strings.Lines(f.want(0, "diff "+span)) {
			if name, ok := strings.CutPrefix(line, "+++ b/"); ok {
				got = append(got, strings.TrimSpace(name))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("diff %s has %v, want %s", span, got, want)
		}
	}

	// A span neither reverses a rollback in it, nor trips over what that took back.
	f.want(0, fmt.Sprint("rollback ", calls[2]))
	f.want(0, "diff 1..", "undone already: changes to b1", `!b/b1`)
	f.want(0, "undo 1..", `!b1`)
	f.WantPicture(".", testkit.Picture{".": f.Picture(".")["."]})
}

func TestRollingBackToAnEarlierCallUndoesTheLaterOnes(t *testing.T) {
	f := newFixture(t)
	f.Prompt("one", "older").Write("older", f.put("older", ""))
	first := f.Prompt("one", "first").Shell("write", f.put("a", "1"))
	f.Prompt("one", "second").Shell("write", f.put("a", "2"))
	f.Prompt("one", "third").Shell("write", f.put("b", ""))
	f.Prompt("one", "fourth").Shell("delete", f.sh("rm b"))
	f.want(0, fmt.Sprint("rollback --and-later ", first))
	f.want(0, "undo", `"older"`)
}

func TestSubagentsLateEditGoesWithItsPrompt(t *testing.T) {
	f := newFixture(t)
	first := f.Prompt("one", "start a subagent")
	first.Write("early", f.put("early", ""))
	f.Prompt("one", "something else").Write("other", f.put("other", ""))
	first.Write("late", f.put("late", ""))

	f.want(0, "log", `"start a subagent"  \(continued\)\n.*created late$`)
	f.want(0, "undo", `"something else"\)\nremoved other\n[^\n]*\n\z`)
	f.want(0, "undo", `"start a subagent"\)\nremoved early\nremoved late\n`)
}

func TestOverlappingConversations(t *testing.T) {
	f := newFixture(t)
	f.Prompt("earlier", "before both").Write("c", f.put("c", ""))
	left, right := f.Prompt("left", "make a"), f.Prompt("right", "make b")
	left.Write("a", f.put("a", ""))
	right.Write("b", f.put("b", ""))

	f.want(2, "undo", `"make b"\n.*"make a"\n`, `!before both`, "hint: give one of those ids")
	f.WantFile("b", "")
	f.answer(left.ID.String(), "undo")
	f.WantFile("a", testkit.Absent)
	f.want(0, "undo", "removed b")
	f.want(0, "undo", "removed c")
}

func TestUncertainChanges(t *testing.T) {
	f := newFixture(t)
	p := f.Prompt("one", "work")
	p.Call(recorder.Call{Decision: ledger.Record{Tool: "shell"}, Work: f.sh("touch sure unsure"), Uncertain: []string{"unsure"}})

	f.want(0, "log", `created unsure \(uncertain\), created sure$`)
	f.want(0, "log --json", `"path":"unsure","kind":"created","stray":false,"uncertain":true`)
	f.want(0, "diff", `b/sure`, `!b/unsure`, "left out, .*: unsure")
	f.want(0, "undo", `^removed sure\nleft unsure \(uncertain`, fmt.Sprintf("`grit undo --force %d`", p.ID))
	f.want(0, fmt.Sprint("undo --force ", p.ID), `^removed unsure \(uncertain`)
	f.want(0, "redo")
	f.want(0, "redo")
	f.answer("n", "undo")
	f.WantFile("unsure", "")
	f.want(0, "redo")
	f.answer("y", "undo")
	f.WantFile("unsure", testkit.Absent)
}

func TestFilesThatGitIgnores(t *testing.T) {
	f := newFixture(t)
	f.Write(".gitignore", "/build/\n*.log\n")
	f.sh("echo 0 > kept.log; echo 0 > data.log; git init -q -b main; git add -f kept.log")()
	f.repository()
	f.Prompt("one", "delete").Shell("rm", f.sh("rm data.log"))
	f.Prompt("one", "tracked").Shell("write", f.put("kept.log", "1"))
	f.Prompt("one", "edit").Shell("write", f.sh("echo 1 > a; echo 1 > run.log"))
	f.Prompt("one", "build").Shell("make", f.sh("mkdir -p build/x; echo 1 > build/x/out; echo 2 > run.log"))

	f.want(0, "undo", `passed over prompt \d+ \(claude "build"\)`, `^removed a\nleft run.log \(git ignores it; changed since\)`)
	f.WantFile("run.log", "2\n")
	f.want(0, "undo", `^restored kept.log$`)
	f.want(0, "undo", `^restored data.log$`)
	f.want(1, "undo", "passed over")
	f.WantFile("build/x/out", "1\n")
}

func TestIndexAndCommits(t *testing.T) {
	f := newFixture(t)
	f.sh("seq 20 > staged; seq 20 > mine; touch deleted")()
	f.repository()
	f.sh("echo 21 >> mine; git add mine; echo 22 >> mine")()
	f.Prompt("one", "work").Shell("work", f.sh("for f in staged mine; do sed 1d $f > t; mv t $f; done; touch new; git rm -q deleted; git add staged new"))
	index := f.Read(".git/index")

	f.want(0, "undo", `^still staged: deleted .*\nstill staged: new .*\nstill staged: staged `, `!staged: mine`, `!commit`)
	f.WantFile(".git/index", index)
	f.want(0, "redo")
	f.sh("git checkout -q -b feature; git commit -qam second; git commit -q --amend -m again")()
	f.want(0, "undo", "stays committed", `!still staged`)
	f.WantFile("new", testkit.Absent)
}

func TestMovedHead(t *testing.T) {
	for name, script := range map[string]string{
		"checkout": "git checkout -q other",
		"reset":    "git reset -q other",
		"pull":     "git merge -q other",
		"merge":    "git merge -q --no-ff --no-commit other",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.repository()
			f.sh("git checkout -q -b other; touch theirs; git add theirs; git commit -qm theirs; git checkout -q main")()
			f.Prompt("one", "work").Write("a", f.put("a", "1"))
			f.sh(script)()

			f.Must(f.Close())
			_, stderr, status := f.Try("undo")
			_, rest, _ := strings.Cut(stderr, "hint: run `")
			command, _, _ := strings.Cut(rest, "`")
			if status != 1 || !strings.HasPrefix(command, "git ") {
				t.Fatalf("status %d: %s", status, stderr)
			}
			f.WantFile("a", "1")
			f.want(0, "undo --force --dry-run", "would remove a")
			f.sh(command)()
			f.want(0, "undo", "removed a")
		})
	}
}

func TestStrayChangesAreMarked(t *testing.T) {
	f := newFixture(t)
	p := f.Prompt("one", "work")
	p.Write("a", f.put("a", ""))
	p.Shell("touch b", f.put("b", ""))
	f.SetPolicy("[servers.testserver.tools.sh]\npaths = [\"path\"]\n")
	f.Must(f.Close())
	f.Grit("call", "sh", `{"path":"c","script":"touch c d"}`, "--", "testserver")
	f.want(0, "undo 1..", `^removed a\nremoved b\nremoved c\nremoved d \(stray`)
}

func TestFileThatIsOpen(t *testing.T) {
	f := newFixture(t)
	f.Write(".gitignore", "*.log\n")
	f.repository()
	f.Prompt("one", "work").Shell("work", f.sh("touch a run.log"))
	hold := func(name string) *os.File {
		held, err := os.OpenFile(f.Path(name), os.O_WRONLY, 0)
		f.Must(err)
		t.Cleanup(func() { held.Close() })
		return held
	}
	hold("run.log")
	tracked := hold("a")
	f.want(1, "undo --force", fmt.Sprintf(`conflict: a .*%d`, os.Getpid()), "hint: stop what has the file open")
	tracked.Close()
	f.want(0, "undo", `^removed a\nleft run.log \(git ignores it; .*open`)
}

func TestSandboxPlaceholdersNeverComeBack(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir .claude; touch .bashrc .claude/settings.json; chmod 444 .bashrc .claude/settings.json")()
	f.Prompt("one", "work").Shell("work", f.sh("rm -f .bashrc .claude/settings.json; touch a"))
	f.want(0, "undo", `!bashrc|settings`)
	f.WantFile(".bashrc", testkit.Absent)
}

func TestPersonsFileInAFolderThatACallMade(t *testing.T) {
	f := newFixture(t)
	p := f.Prompt("one", "work")
	p.Shell("mkdir", f.sh("mkdir d"))
	f.Write("d/mine", "mine")
	p.Shell("rm", f.sh("rm d/mine"))
	f.want(0, "undo")
	f.WantFile("d/mine", "mine")
}

func TestHugeAndRepetitiveFiles(t *testing.T) {
	f := newFixture(t)
	big := strings.Repeat("a line of a very large file\n", 700_000)
	f.Write("big", "first\n"+big)
	f.Prompt("one", "work").Write("big", f.put("big", big))
	f.Write("big", big+"mine\n")
	f.want(1, "undo", "conflict: big .*too large")
	f.want(1, "diff", "^Binary files a/big and b/big differ", "not exact")
}

func TestDiffLeavesOutEditsBetweenCalls(t *testing.T) {
	f := newFixture(t)
	f.Write("apart", "1\n2\n3\n4\n5\n")
	f.Write("touching", "1\n")
	p := f.Prompt("one", "work")
	p.Shell("work", f.sh("printf 'A\n2\n3\n4\n5\n' > apart; echo A > touching"))
	f.sh("printf 'A\n2\nmine\n4\n5\n' > apart; echo mine > touching")()
	p.Shell("work", f.sh("printf 'A\n2\nmine\n4\nB\n' > apart; echo B > touching"))
	f.want(0, "diff -- apart", `^-1\n\+A\n 2\n mine\n 4\n-5\n\+B\n\z`)
	f.want(0, "diff -- touching", `^-1\n\+A\ndiff --git(.*\n){4}-mine\n\+B\n\z`)
}

func TestDiffMasksSecrets(t *testing.T) {
	f := newFixture(t)
	secret := rand.Text()
	set := f.Command("grit", "vault", "set", "s")
	set.Stdin = strings.NewReader(secret)
	f.Must(set.Run())
	f.Write("near", secret+"\n1\n2\n3\n"+secret+"\n")
	p := f.Prompt("one", "work")
	p.Write("near", f.put("near", secret+"\n1\ntwo\n3\n"+secret+"\n"))
	p.Write("changed", f.put("changed", secret+"\n"))
	p.Write("binary", f.put("binary", "\x00"+secret))

	f.want(1, "diff -- changed", `^\+\[grit:redacted`, "!"+secret, "not exact.*: changed")
	f.want(1, "diff -- binary", "^Binary files", "not exact")
	f.want(0, "diff --stat", "3 files changed")
	f.Write(f.Out+"/patch", f.want(0, "diff -- near", "!"+secret))
	f.sh("git apply -R ../out/patch")()
	f.WantFile("near", secret+"\n1\n2\n3\n"+secret+"\n")
}

func TestFilesOutsideTheProjectDoNotSpoilAPatch(t *testing.T) {
	f := newFixture(t)
	p := f.Prompt("one", "work")
	p.Write("../out/plan", f.put(f.Out+"/plan", "plan\n"))
	p.Write("a", f.put("a", "1\n"))
	f.Write(f.Out+"/patch", f.want(0, "diff", `^# \+plan$`))
	f.sh("git apply -R ../out/patch; test ! -e a")()
}

func TestAgentIsToldOnce(t *testing.T) {
	f := newFixture(t)
	told := func(conversation string) string {
		text, err := history.Notice(ledger.Source{Dir: f.Path(".grit")}, conversation)
		f.Must(err)
		return text
	}
	f.Prompt("one", "work").Write("a\nb", f.put("a\nb", ""))
	f.want(0, "undo")
	f.want(0, "redo")
	if text := told("one"); text != "" {
		t.Errorf("nothing went back, but the agent is told %q", text)
	}
	f.want(0, "undo")
	if other, text, again := told("two"), told("one"), told("one"); other != "" || again != "" || !strings.Contains(text, `removed "a\nb"`) {
		t.Errorf("told %q, then %q; another conversation %q", text, again, other)
	}
	f.want(0, "redo")
	if text := told("one"); !strings.Contains(text, "grit redo") {
		t.Errorf("after a redo the agent is told %q", text)
	}
}

func TestLedgerOfTheRelease(t *testing.T) {
	f := newFixture(t)
	f.SetPolicy("[servers.testserver.tools.sh]\npaths = []\n")
	f.sh("seq 9 > a; touch z")()
	f.repository()
	// The release records no HEAD, and the reflog cannot order two checkouts in one second around a call.
	f.sh("git checkout -q -b other; git commit -q --allow-empty -m other; git checkout -q main; sleep 1.05")()
	released := func(args ...string) { f.Must(f.Command(testkit.Released(t), args...).Run()) }
	for _, script := range []string{"sed 1d a > t; mv t a", "rm z"} {
		released("call", "sh", `{"script":"`+script+`"}`, "--", "testserver")
	}
	released("rollback", "last")
	f.sh("echo mine >> a; git checkout -q other")()

	f.want(0, "log", `rm z  deleted z  \(undone by \d+\)$`)
	f.want(1, "undo", "git checkout main")
	f.sh("git checkout -q main")()
	f.want(0, "undo", "^merged a")
	f.WantFile("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\nmine\n")
	// The release reads the undo as a rollback, and can reverse it.
	log := f.Log()
	released("audit", "verify")
	released("rollback", log[len(log)-1].ID)
	f.want(0, "undo --dry-run", "would merge a")
}

func TestClosedPipeIsQuiet(t *testing.T) {
	f := newFixture(t)
	f.Prompt("one", "work").Write("a", f.put("a", strings.Repeat("line\n", 50_000)))
	f.Must(f.Close())
	for _, command := range []string{"log", "diff"} {
		read, write, err := os.Pipe()
		f.Must(err)
		f.Must(read.Close())
		var stderr strings.Builder
		cmd := f.Command("grit", command)
		cmd.Stdout, cmd.Stderr = write, &stderr
		cmd.Run()
		write.Close()
		if stderr.Len() > 0 {
			t.Errorf("grit %s said %q", command, &stderr)
		}
	}
}
