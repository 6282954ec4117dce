package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestApprovalsAndPinsAreSharedWithTheRelease(t *testing.T) {
	t.Parallel()
	released := testkit.Released(t)
	p := testkit.NewProject(t, toolEntry("echo", needsPerson, onlyReads))
	p.Write(p.ToolsFile(), `{"tools":[{"name":"echo","inputSchema":{"required":["b","a"]}}]}`)
	current := guardedIn(p)
	current.lists("echo")
	old := guarded{p.Start(p.Command(released, "run", "--name", "test", "--", "testserver", "-tools", p.ToolsFile())), p}
	old.lists("echo")

	id := current.held("echo", `{"n":1}`)
	if out, err := p.Command(released, "approve", id).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	current.MustCall("echo", `{"n":1}`)

	id = old.held("echo", `{"n":2}`)
	_, stderr, _ := p.Try("approve", id, "--for", "1h")
	old.has(stderr, "older grit")
	p.Grit("approve", id)
	old.MustCall("echo", `{"n":2}`)

	// The release knows no standing approval, so it still holds the call.
	p.Grit("approve", current.held("echo", `{"n":3}`), "--for", "1h")
	old.held("echo", `{"n":4}`)
	current.MustCall("echo", `{"n":4}`)
}
