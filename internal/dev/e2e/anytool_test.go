package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestToolThatOnlyAStarDeclaresMayWorkInTheProject(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, `read_only = ["docs"]
servers.any.tools."*" = {}
servers.writers.tools."*" = { mutates = true }
servers.named.tools.list_notes = {}`)
	p.Write("docs/a.md", "")
	p.Write(".env", "")
	for _, c := range []struct {
		server, tool, arguments string
		status                  int
	}{
		{"any", "list_notes", `{"directory":"."}`, 0},
		{"any", "runTests", `{"path":"` + p.Dir + `"}`, 0},
		{"any", "deploy", `{"project_root":"."}`, 0},
		{"any", "deploy", `{"path":"."}`, 1},
		{"any", "find_and_delete", `{"path":"."}`, 1},
		{"any", "removeProject", `{"project_root":"."}`, 1},
		{"any", "list_notes", `{"directory":".."}`, 1},
		{"any", "list_notes", `{"directory":".grit"}`, 1},
		{"any", "lint", `{"path":"docs"}`, 1},
		{"any", "read_note", `{"path":".env"}`, 1},
		{"writers", "list_notes", `{"directory":"."}`, 1},
		{"named", "list_notes", `{"directory":"."}`, 1},
	} {
		if out, _, status := p.Try("explain", c.server, c.tool, c.arguments); status != c.status {
			t.Errorf("%+v: status %d\n%s", c, status, out)
		}
	}
}
