package e2e

import (
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A queuedWrite is a write that has passed every step before its snapshot,
// while another wrapper's write has the turn.
type queuedWrite struct {
	guarded
	id string
}

// waitingTools is the policy that queueWrite needs. Its hook is the last step
// before the wait, so it can say when the earlier steps are over.
var waitingTools = toolEntry("write", namesPath) + toolEntry("sh") +
	hookEntry("before", "write", "touch ../out/judged; until [ -e ../out/go ]; do sleep 0.02; done; "+hookPrints(`{"action":"continue"}`))

// queueWrite starts a call that keeps the turn until the write is released, and then the write.
func queueWrite(p *testkit.Project, arguments string) queuedWrite {
	p.T.Helper()
	p.Grit("trust", "--yes")
	first := guardedIn(p)
	first.BeginCall("sh", `{"script":"true","await":"../out/go"}`)
	awaitReceived(p, first.Session, "await")
	second := guardedIn(p)
	id := second.BeginCall("write", arguments)
	p.Eventually("the write to be judged", func() bool { return p.Read("../out/judged") != testkit.Absent })
	return queuedWrite{second, id}
}

// deniedOnRelease lets the first call end. The write must then end at step, unseen by the server.
func (w queuedWrite) deniedOnRelease(step string, says ...string) {
	w.p.T.Helper()
	w.p.Write("../out/go", "")
	w.refusal(w.Reply(w.id), "denied", step, says...)
	if w.calls() != 0 {
		w.p.T.Fatalf("the server got %s", w.Received())
	}
}

func TestPauseStopsAWriteThatWaitsForItsTurn(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, waitingTools)
	w := queueWrite(p, `{"path":"a"}`)
	p.Grit("pause")
	w.deniedOnRelease("pause", "grit resume")
	p.WantFile("a", testkit.Absent)

	// The denied call has given its turn back.
	p.Grit("resume")
	w.MustCall("write", `{"path":"a"}`)
}

func TestLinkMadeWhileAWriteWaitsStopsIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, target, says string }{
		{"to a folder outside", "../out", "outside"},
		{"to another folder inside", "src", "changed while it waited"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, waitingTools)
			p.Write("src/kept", "")
			w := queueWrite(p, `{"path":"docs/a"}`)
			p.Must(os.Symlink(c.target, p.Path("docs")))
			w.deniedOnRelease("path", c.says)
			p.WantFile(c.target+"/a", testkit.Absent)
		})
	}
}
