package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// The newer form of tasks/cancel is answered with an empty result, and no status.
func TestATaskWhoseCancellationGetsAnEmptyReplyIsCancelled(t *testing.T) {
	eachTaskForm(t, "", func(t *testing.T, form taskForm, p *testkit.Project, s *testkit.Session) {
		letGo(p)
		awaitWritten(p, "a")
		if got, want := fetchBy(s, "tasks/cancel", `{}`); got != want {
			t.Errorf("got %s", got)
		}
		wantStory(p, "write cancelled a")
		p.Grit("rollback", "--force", "last")
		p.WantFile("a", "old")
	})
}
