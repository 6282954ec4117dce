package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/proc/holder"
	"github.com/grit-mcp/grit/snap"
)

// whileRunning makes a call that names a and writes it, and runs meanwhile before the call may end with its last command.
func (g guarded) whileRunning(last string, meanwhile func()) testkit.Message {
	started, done := g.p.Out+"/started", g.p.Out+"/done"
	script := "echo call >a; touch " + started + "; until [ -e " + done + " ]; do sleep 0.02; done; " + last
	id := g.BeginCall("sh", `{"path":"a","script":`+testkit.Quote(script)+`}`)
	g.p.Eventually("the call starts", func() bool { return g.p.Read(started) != testkit.Absent })
	meanwhile()
	g.p.Write(done, "")
	return g.Reply(id)
}

func personAtWork(t *testing.T, keys ...string) (g guarded, save func()) {
	p := testkit.NewProject(t, toolEntry("sh", append(keys, namesPath)...))
	for _, name := range []string{"a", "b", "mine.txt"} {
		p.Write(name, "old")
	}
	return guardedIn(p), func() {
		p.Write("mine.txt", "saved")
		p.Write("new.txt", "made")
	}
}

func TestRefusedCallLeavesAPersonsSaves(t *testing.T) {
	t.Parallel()
	g, save := personAtWork(t, `max_result = "1KB"`)
	m := g.whileRunning("rm b; seq 9999", save)
	g.has(m.Text(), `undone: "a", "b";`, `someone else's: "mine.txt", "new.txt";`)
	for name, want := range map[string]string{"a": "old", "b": "old", "mine.txt": "saved", "new.txt": "made"} {
		g.p.WantFile(name, want)
	}
	g.has(g.p.Grit("rollback", "last", "--dry-run"), "would restore mine.txt (stray", "would remove new.txt (stray")
}

func TestRollbackMarksWhatTheCallDidNotName(t *testing.T) {
	t.Parallel()
	g, save := personAtWork(t)
	g.whileRunning("true", save)
	g.has(g.p.Grit("log"), "mine.txt (stray)", "new.txt (stray)")
	g.has(g.p.Grit("rollback", "last"), "restored a\n", "restored mine.txt (stray: not named by the call)\n", "removed new.txt (stray: not named by the call)\n")
	for _, c := range g.lastEntry().Changes {
		if c.Stray {
			t.Errorf("the rollback's own change to %s is stray", c.Path)
		}
	}
}

// detach opens a window as a client's hook would, and leaves it open.
func detach(p *testkit.Project, named ...string) (end func() snap.Result) {
	store := snap.Open(p.Path("."), snap.Options{})
	w, err := store.BeginDetached(p.T.Context(), snap.Scope{Roots: []string{"."}, Named: named})
	p.Must(err)
	p.Must(store.Close())
	return func() snap.Result {
		store := snap.Open(p.Path("."), snap.Options{})
		defer store.Close()
		w, err := store.Resume(p.T.Context(), w.ID())
		p.Must(err)
		defer w.Close()
		result, err := w.End(true)
		p.Must(err)
		return result
	}
}

func TestOverlapMakesUnnamedChangesUncertain(t *testing.T) {
	t.Parallel()
	g, save := personAtWork(t)
	m := g.whileRunning("true", func() {
		detach(g.p, "new.txt")
		save()
	})
	g.lacks(m.Text(), "grit:")
	g.has(g.p.Grit("log"), "mine.txt (stray, uncertain)")
	var logged struct {
		Changes []struct {
			Path      string
			Uncertain bool
		}
	}
	g.p.Must(json.Unmarshal([]byte(g.p.Grit("log", "--json")), &logged))
	if c := logged.Changes; len(c) != 2 || c[0].Path != "a" || c[0].Uncertain || !c[1].Uncertain {
		t.Fatalf("the changes are %+v", c)
	}
	g.has(g.p.Grit("rollback", "last"), "restored mine.txt (stray: not named by the call; uncertain: ")
	g.p.WantFile("new.txt", "made")
}

func TestBackgroundDeletionIsAnOutsideChange(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("sh"))
	p.Write("src/a.js", "code")
	g := guardedIn(p)
	g.shell("sh -c 'until [ -e " + p.Out + "/go ]; do sleep 0.02; done; rm src/a.js' >/dev/null 2>&1 & true")
	p.Write(p.Out+"/go", "")
	p.Eventually("the file goes", func() bool { return p.Read("src/a.js") == testkit.Absent })
	g.shell("touch other")

	found := regexp.MustCompile(`(?m)^\s*(\d+) .*outside .*deleted src/a.js`).FindStringSubmatch(p.Grit("log", "src"))
	if found == nil {
		t.Fatalf("log src says %q", p.Grit("log", "src"))
	}
	g.has(p.Grit("log", "--all"), "outside")
	g.lacks(p.Grit("log")+p.Grit("log", "--json")+p.Grit("log", "--json", "src"), "outside")
	g.has(p.Grit("show", found[1]), "-code")

	p.Grit("rollback", "last")
	p.WantFile("src/a.js", testkit.Absent)
	if _, said, status := p.Try("rollback", p.Log()[0].ID, "--and-later"); status == 0 || !strings.Contains(said, "src/a.js (changed by no call)") {
		t.Fatalf("status %d: %s", status, said)
	}
	p.Grit("rollback", found[1])
	p.WantFile("src/a.js", "code")
	g.shell("true")
	if n := strings.Count(p.Grit("log", "--all", "--json"), `"outcome":"outside"`); n != 1 {
		t.Fatalf("there are %d outside entries", n)
	}
	p.Grit("audit", "verify")
}

func TestGrowingLogIsNoCallsChange(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("sh"))
	p.Write("dev.log", "start\n")
	g := guardedIn(p)
	g.shell("true")
	log, err := os.OpenFile(p.Path("dev.log"), os.O_WRONLY|os.O_APPEND, 0)
	p.Must(err)
	if !holder.Open(log.Name()) {
		t.Skip("this system does not say which files are open")
	}
	_, err = log.WriteString("between calls\n")
	p.Must(err)
	g.shell("echo during a call >>dev.log; printf x >a")
	if c := g.lastEntry().Changes; len(c) != 1 || c[0].Path != "a" {
		t.Fatalf("the changes are %+v", c)
	}
	g.has(p.Grit("rollback", "last"), "removed a\n", "not covered: dev.log (something else keeps writing it)")
	advice, _, _ := p.Try("doctor")
	g.has(advice, `exclude = ["dev.log"]`)

	g.shell("rm dev.log")
	p.Must(log.Close())
	g.has(p.Grit("undo", "--dry-run"), "would restore dev.log (from a copy that is ")
	g.has(p.Grit("rollback", "last"), "restored dev.log (from a copy that is ")
	p.WantFile("dev.log", "start\nbetween calls\n")
}

// The release knows neither detached windows nor outside ones. It must leave the first open, and keep both whole.
func TestTheReleaseKeepsNewKindsOfWindow(t *testing.T) {
	t.Parallel()
	released := testkit.Released(t)
	p := testkit.NewProject(t, toolEntry("sh"))
	p.Write("a", "first")
	p.Write("b", "first")
	g := guardedIn(p)
	g.shell("true")
	p.Write("a", "a person's")
	g.shell("true")
	end := detach(p, "b")
	p.Write("b", "second")

	old := p.Start(p.Command(released, "run", "--name", "test", "--", "testserver"))
	old.MustCall("sh", shRuns("true"))
	old.Close()
	for _, command := range []string{"prune", "verify"} {
		if out, err := p.Command(released, "snapshots", command).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, out)
		}
	}
	p.Write("c", "after the release's call")
	if r := end(); len(r.Changes) != 2 || r.Changes[0].Path != "b" {
		t.Fatalf("the detached window changed %+v", r.Changes)
	}
	var outside testkit.Entry
	p.Must(json.Unmarshal([]byte(p.Grit("log", "--json", "--outcome", "outside")), &outside))
	p.Grit("rollback", outside.ID)
	p.WantFile("a", "first")
}
