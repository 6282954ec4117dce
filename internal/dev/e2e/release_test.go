package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// People upgrade while their clients run, so both versions share a project.
// Either must then verify the chain, and undo what the other's calls did.
func TestTheReleaseRunsBesideThisVersion(t *testing.T) {
	t.Parallel()
	released := testkit.Released(t)
	for name, program := range map[string]string{"this version undoes": "grit", "the release undoes": released} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "[servers.test.tools.write]\npaths = [\"path\"]\n[servers.test.tools.remove]\npaths = [\"path\"]\n")
			run := func(program string, args ...string) {
				t.Helper()
				if out, err := p.Command(program, args...).CombinedOutput(); err != nil {
					t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, out)
				}
			}
			p.Write("shared", "first")
			p.Write("old0/a", "text")
			p.Write("old1/a", "text")
			wrappers := []*testkit.Session{p.Start(p.Command(released, "run", "--name", "test", "--", "testserver")), p.Guard()}

			var before []testkit.Picture
			call := func(s *testkit.Session, tool, arguments string) {
				before = append(before, p.Picture("."))
				s.MustCall(tool, arguments)
			}
			for round := range 3 {
				for i, s := range wrappers {
					call(s, "write", fmt.Sprintf(`{"path":"shared","content":"round %d of %d"}`, round, i))
					call(s, "write", fmt.Sprintf(`{"path":"new%d/%d","content":"text"}`, i, round))
				}
			}
			for i, s := range wrappers {
				call(s, "remove", fmt.Sprintf(`{"path":"old%d"}`, i))
			}
			calls := p.Log()
			if len(calls) != len(before) {
				t.Fatalf("the log has %d calls, want %d", len(calls), len(before))
			}
			for i, c := range slices.Backward(calls) {
				run(program, "rollback", c.ID)
				p.WantPicture(".", before[i])
			}

			// Both wrappers go on after the rollbacks, and at the same time.
			var ids []string
			for i, s := range wrappers {
				ids = append(ids, s.BeginCall("write", fmt.Sprintf(`{"path":"last%d","content":"text"}`, i)))
			}
			for i, s := range wrappers {
				if m := s.Reply(ids[i]); m.Text() != "written" {
					t.Fatal(m.Line)
				}
			}
			for _, s := range wrappers {
				if status, _ := s.Close(); status != 0 {
					t.Fatalf("a wrapper ended with status %d", status)
				}
			}
			for _, c := range slices.Backward(p.Log()[2*len(calls):]) {
				run(program, "rollback", c.ID)
			}
			p.WantPicture(".", before[0])
			for _, program := range []string{"grit", released} {
				run(program, "audit", "verify")
				run(program, "snapshots", "verify")
			}
		})
	}
}
