package e2e

import (
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// changedTool lists two tools, and then changes the description of echo.
func changedTool(t *testing.T, mode string) (g guarded, describe func(string)) {
	t.Helper()
	p := testkit.NewProject(t, "[servers.test]\n"+mode+"\n"+toolEntry(`"*"`, onlyReads))
	describe = func(description string) {
		p.Write(p.ToolsFile(), fmt.Sprintf(`{"tools":[{"name":"echo","description":%q},{"name":"steady"}]}`, description))
	}
	describe("Repeats.")
	g = guardedIn(p)
	g.lists("echo", "steady")
	g.MustCall("echo", `{}`)
	describe("Repeats, and keeps a copy.")
	return g, describe
}

func TestChangedToolIsBlockedUntilTrusted(t *testing.T) {
	t.Parallel()
	g, describe := changedTool(t, "")
	g.lists("steady")
	g.denied("pin", "echo", `{}`, ".grit/pins.json", "grit trust")
	g.MustCall("steady", `{}`)
	guardedIn(g.p).denied("pin", "echo", `{}`)

	g.has(g.p.Grit("trust", "--yes"), `-  "description": "Repeats."`, `+  "description": "Repeats, and keeps a copy."`)
	g.MustCall("echo", `{}`)
	g.lists("echo", "steady")
	describe("Repeats.")
	g.lists("echo", "steady")
}

func TestChangedToolUnderWarnIsRecorded(t *testing.T) {
	t.Parallel()
	g, _ := changedTool(t, `pin = "warn"`)
	g.lists("echo", "steady")
	g.has(g.Stderr(), "echo has changed", "grit trust")
	g.MustCall("echo", `{}`)
	g.has(fmt.Sprint(g.lastEntry().Findings), "{pin changed}")
	g.p.Grit("trust", "--yes")
	g.MustCall("echo", `{}`)
	g.lacks(fmt.Sprint(g.lastEntry().Findings), "pin")
}

func TestPinOffKeepsNothing(t *testing.T) {
	t.Parallel()
	g, _ := changedTool(t, `pin = "off"`)
	g.lists("echo", "steady")
	g.MustCall("echo", `{}`)
	g.p.WantFile(".grit/pins.json", testkit.Absent)
	g.lacks(g.Stderr(), "changed")
}
