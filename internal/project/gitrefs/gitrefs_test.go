package gitrefs

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

func sh(p *testkit.Project, script string) string {
	p.T.Helper()
	out, err := p.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		p.T.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func newRepository(t *testing.T) *testkit.Project {
	t.Parallel()
	p := testkit.NewProject(t, "")
	p.Write("../home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	sh(p, `git init -q; echo 1 >a; git add a; git commit -qm one; git branch topic/old; git tag -am text v1; git pack-refs --all
		echo 2 >a; git commit -qam two; for i in 3 4; do echo $i >a; git stash -q; done`)
	return p
}

func TestThePrintedCommandPutsEveryMoveBack(t *testing.T) {
	for script, moved := range map[string]int{
		"git status; git pack-refs --all; git update-ref refs/remotes/origin/main HEAD": 0,

		"git commit -q --allow-empty -m three":               1,
		"git reset -q --hard HEAD~":                          1,
		"git checkout -q topic/old":                          1,
		"git checkout -q --detach HEAD~":                     1,
		"git checkout -qb new; git branch -qD main":          3,
		"git branch -qD topic/old; git tag -d v1":            2,
		"git branch 'a$(b);'\\''c'; git tag -f v1":           2,
		"echo 5 >a; git stash -q; echo 6 >a; git stash -q":   2,
		"git stash drop -q 'stash@{1}'":                      1,
		"git stash clear":                                    2,
		"git stash pop -q; echo 7 >a; git stash -q -m again": 2,
	} {
		t.Run(script, func(t *testing.T) {
			p := newRepository(t)
			r := Open(p.Dir)
			before := r.Read()
			sh(p, script)
			moves, files := Moves(before, r.Read()), p.Read("a")
			if len(moves) != moved {
				t.Fatalf("the moves are %+v", moves)
			}
			sh(p, PutBack(moves, r.Read()))
			after := r.Read()
			if left := Moves(before, after); left != nil || PutBack(moves, after) != "" || p.Read("a") != files {
				t.Errorf("these still stand: %+v", left)
			}
			sh(p, "git diff --cached --quiet")
		})
	}
}

func TestAReadingThatWasKeptShowsEachChange(t *testing.T) {
	p := newRepository(t)
	r := Open(p.Dir)
	for _, script := range []string{"git branch x/y", "git branch -f x/y HEAD~", "git stash clear", "echo 8 >a; git stash -q", "git checkout -q x/y", "rm -rf .git", "git init -q"} {
		time.Sleep(120 * time.Millisecond) // until the files are old enough for a reading to be kept
		before := r.Read()
		sh(p, script)
		if got, want := r.Read(), Open(p.Dir).Read(); !reflect.DeepEqual(got, want) || reflect.DeepEqual(got, before) {
			t.Errorf("after %s: got %+v, want %+v", script, got, want)
		}
	}
}

func TestWorktreesAndSubfolders(t *testing.T) {
	p := newRepository(t)
	sh(p, "mkdir sub; git worktree add -q ../linked topic/old; echo 9 >../linked/a; git -C ../linked commit -qam nine; ! git merge topic/old")
	main, sub, linked := Open(p.Dir), Open(p.Path("sub")), Open(p.Path("../linked"))
	if got := sub.Read(); got.Head+"\n" != sh(p, "git rev-parse HEAD") || got.Branch != "refs/heads/main" || len(got.Stash) != 2 {
		t.Errorf("a subfolder reads %+v", got)
	}
	if got := linked.Read(); got.Head+"\n" != sh(p, "git rev-parse topic/old") {
		t.Errorf("a linked worktree reads %+v", got)
	}
	if main.inProgress() != "merge" || linked.inProgress() != "" || main.WorktreeEntry() != "" || linked.WorktreeEntry() != p.Path(".git/worktrees/linked") {
		t.Error("the worktrees are mixed up")
	}
	if commit := main.Read().Head; !main.Has(commit, p.Path("a")) || sub.Has(commit, p.Path("sub/a")) {
		t.Error("Has is wrong")
	}
	// The way for reftables gives the same.
	want := main.Read()
	main.askGit()
	if !reflect.DeepEqual(main.state, want) {
		t.Errorf("git says %+v, and its files %+v", main.state, want)
	}
}

func TestAdviceNamesTheCommitWhereTheReflogNamesNoBranch(t *testing.T) {
	for _, name := range []string{"", "-f", ".", "*", ":/"} {
		m := headMove{from: strings.Repeat("1", 40), message: "checkout: moving from " + name + " to main"}
		if _, remedy := m.describe(); remedy != "git checkout 111111111111" {
			t.Errorf("%q gave %q", name, remedy)
		}
	}
}

func TestCombine(t *testing.T) {
	got := Combine([]ledger.RefMove{{Ref: "a", Old: "1", New: "2"}, {Ref: stash, New: "7"}, {Ref: stash, New: "8"}, {Ref: "a", Old: "2", New: "3"}, {Ref: stash, Old: "7"}})
	if want := []ledger.RefMove{{Ref: "a", Old: "1", New: "3"}, {Ref: stash, New: "8"}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
