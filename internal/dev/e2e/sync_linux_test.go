package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestWriteDoesNotLeaveBeforeItsRecordIsSynced(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("write", `snapshot = "none"`))
	p.Must(buildRogue())
	// The keys and the chain are made while the disk still works, and this wrapper keeps the chain in use.
	guardedIn(p).MustCall("write", `{"path":"a"}`)

	s := p.Start(p.Command("rogue", "without", "syncs", "grit", "run", "--name", "test", "--", "testserver"))
	wantRefusedAt(t, s.Call("write", `{"path":"b"}`), "ledger")
	s.Close()
	p.WantFile("b", testkit.Absent)
}
