package wrap

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/ledger"
)

// From outside, only a race cancels a call between Authorise and its leaving.
func TestCallThatNeverLeftOwnsNoChange(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	must(os.Mkdir(filepath.Join(dir, ".grit"), 0o700))
	must(os.WriteFile(filepath.Join(dir, ".grit", "policy.toml"), []byte("version = 1\n[servers.test.tools.write]\n"), 0o644))
	g, err := Open(Config{Dir: dir, Server: "test"})
	must(err)
	defer g.Close()

	call, err := g.Authorise(t.Context(), Request{Tool: "write", Arguments: []byte(`{"path":"a"}`)})
	must(err)
	must(os.WriteFile(filepath.Join(dir, "a"), []byte("a person's"), 0o644))
	_, err = g.Complete(t.Context(), call, Reply{Err: context.Canceled, delivery: host.Delivery{Unsent: true}})
	must(err)

	recorded, err := ledger.Find(g.project.Path(), call.ID)
	must(err)
	if recorded.Outcome != ledger.Cancelled || len(recorded.Changes) > 0 {
		t.Errorf("recorded as %s, with %v", recorded.Outcome, recorded.Changes)
	}
}
