package e2e

import (
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const (
	memoryProfile = "[servers.test]\nprofile = \"memory\"\n"
	readsGraph    = `{"uri":"memory://knowledge-graph"}`
)

func TestMemoryGraphIsJudgedAsTheToolThatReadsIt(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{
		"the tool denied":    memoryProfile + toolEntry("read_graph", `action = "deny"`),
		"with no profile":    toolEntry("create_entities"),
		"the agent's tools":  "[agents.default]\ntools = [\"create_*\"]\n" + memoryProfile,
		"a writer":           "[agents.default]\noperations = [\"write\"]\n" + memoryProfile,
		"Cedar":              "cedar = \"rules.cedar\"\n" + memoryProfile,
		"a need of approval": memoryProfile + toolEntry("read_graph", needsPerson),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, policy)
			p.Write("rules.cedar", `forbid (principal, action, resource == Tool::"test/read_graph");`)
			g := guardedIn(p)
			for _, method := range []string{"resources/read", "resources/subscribe"} {
				g.has(g.Request(method, readsGraph).Text(), "grit: denied", "read_graph", "hint: ")
			}
			wantUnsent(t, g.Session, "knowledge-graph")
			wantStory(p, "resources/read denied; resources/subscribe denied")
		})
	}
}

func TestMemoryGraphRaisesItsToolsLabel(t *testing.T) {
	t.Parallel()
	g := guardedIn(testkit.NewProject(t, memoryProfile+toolEntry("read_graph", "untrusted = true")))
	g.MustCall("create_entities", `{}`)
	g.has(g.Request("resources/read", readsGraph).Line, `"contents"`)
	g.denied("flow", "create_entities", `{}`, "untrusted content")
}
