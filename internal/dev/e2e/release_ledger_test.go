package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

func TestTheReleaseGoesOnAfterRecordsThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	released := testkit.Released(t)
	p := testkit.NewProject(t, "[servers.test.tools.write]\npaths = [\"path\"]\n")
	old := p.Start(p.Command(released, "run", "--name", "test", "--", "testserver"))
	old.MustCall("write", `{"path":"a","content":"text"}`)
	for _, r := range []ledger.Record{
		{Kind: ledger.KindPrompt, Client: "claude", Conversation: "c", Summary: "tidy up"},
		{Kind: ledger.KindCall, Decision: ledger.DecisionAllowed, Server: "builtin", Tool: "read", Prompt: 4, User: "me", ClientPID: os.Getpid()},
		{Kind: ledger.KindOutside, Window: "w", Changes: []ledger.Change{{Path: "b", Kind: "created", Uncertain: true}}},
		{Kind: ledger.KindRollback, Undoes: 2, UndoesAll: []ledger.ID{2, 5}},
	} {
		l, err := ledger.Open(p.Path(".grit"), filepath.Join(p.Home, ".config", "grit"))
		p.Must(err)
		_, err = l.Append(&r)
		p.Must(err)
		p.Must(l.CloseQuickly())
	}
	run := func(args ...string) string {
		t.Helper()
		out, err := p.Command(released, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	run("rollback", "last")
	p.WantFile("a", testkit.Absent)
	old.MustCall("write", `{"path":"c","content":"text"}`)
	old.Close()
	if log := run("log", "--json"); strings.Count(log, "\n") != 5 {
		t.Errorf("want three calls and two rollbacks in\n%s", log)
	}
	run("audit", "verify")
	p.Grit("audit", "verify")
}
