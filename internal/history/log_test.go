package history_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/recorder"
	"github.com/grit-mcp/grit/ledger"
)

func TestLogGroupsAndFolds(t *testing.T) {
	f := newFixture(t)
	f.repository()
	f.sh("git checkout -q -b other; touch 1 2 3 4 5; git add 1 2 3 4 5; git commit -qm five; git checkout -q main")()
	p := f.Prompt("one", "look\naround \x1b[2J")
	for _, name := range []string{"a", "b", "c"} {
		p.Read(name)
	}
	p.Call(recorder.Call{Decision: ledger.Record{Tool: "read", Summary: ".env", Decision: ledger.DecisionDenied, Step: "path", Reason: "it is secret"}})
	p.Call(recorder.Call{Decision: ledger.Record{Tool: "read", Summary: "d"}, Result: ledger.Record{Findings: []ledger.Finding{{Kind: "injection", Rule: "orders"}}}})
	p.Shell("git checkout other", f.sh("git checkout -q other"))
	p.Shell("branch and edit", f.sh("git checkout -q -b mine; touch edited"))

	f.want(0, "log", `\A +1 .* prompt +claude "look around \\x1b\[2J"\n.*builtin/read  3 reads\n.*denied .*\.env  path: it is secret\n.*d  \[injection orders\]\n`,
		`checked out other: 5 changes\n.*created edited\n\z`)
	f.want(0, "log --all", `read  a\n.*read  b\n.*read  c\n`, `created 1, created 2, created 3, and 2 more$`)
	f.want(0, "log --outcome denied", `\A.*prompt .*\n.*denied .*\n\z`)
	f.want(0, "log -n 1", `\A.*prompt .*\n.*created edited\n\z`)
	lines := f.want(0, "log --json", `\A\{"id":"2".*"client":"claude","conversation":"one","summary":"a","prompt":"1","undone_by":""\}$`)
	if n := strings.Count(lines, "\n"); n != 7 {
		t.Errorf("the JSON has %d lines, want one for each of 7 calls", n)
	}
}

// Reading from the end goes stretch by stretch, and must agree with reading from the start at every seam.
func TestNewestOfALongLedger(t *testing.T) {
	f := newFixture(t)
	p := f.Prompt("one", "work")
	p.Write("a", f.put("a", ""))
	for i := range 3000 {
		p.Read(fmt.Sprint(i))
	}
	all := strings.SplitAfter(f.want(0, "log --json"), "\n")
	for _, n := range []int{1, 8, 9, 1500, 3001} {
		if got, want := f.want(0, fmt.Sprint("log --json -n ", n)), strings.Join(all[len(all)-1-n:], ""); got != want {
			t.Errorf("-n %d gives %d lines, from %.20s", n, strings.Count(got, "\n"), got)
		}
	}
	f.want(0, "undo", "removed a")
}

func TestFollowListsEachCallWhenItEnds(t *testing.T) {
	f := newFixture(t)
	p := f.Prompt("one", "work")
	p.Read("before")
	cmd := f.Command("grit", "log", "--follow", "--json")
	out, err := cmd.StdoutPipe()
	f.Must(err)
	f.Must(cmd.Start())
	defer cmd.Wait()
	defer cmd.Process.Kill()
	lines := bufio.NewScanner(out)
	wantLine := func(part string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), part) {
			t.Fatalf("got %q, want %q in it", lines.Text(), part)
		}
	}
	wantLine(`"summary":"before"`)
	p.Shell("slow", func() {
		p.Read("meanwhile")
		wantLine(`"summary":"meanwhile"`)
	})
	wantLine(`"tool":"shell","outcome":"ok"`)
}
