//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestClientShowsWhyATaskCallWasStopped(t *testing.T) {
	t.Parallel()
	for action, says := range map[string]string{"deny": "grit: denied simulate-research-query", "approve": "`grit approve "} {
		p := testkit.NewProject(t, "[servers.real.tools.simulate-research-query]\naction = \""+action+"\"\n")
		result := takeSteps(p, []string{"grit", "run", "--name", "real", "--", realServer(p, "everything")},
			`{"name":"simulate-research-query","arguments":{"topic":"python"},"task":true}`)[0]
		wantAll(t, result, says, "hint: ")
	}
}

func TestPersonGetsTheLinkOfAURLElicitation(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, `[servers.real.tools."*"]`)
	link := "https://example.com/sign-in?token=gh" + "p_" + "u7Rk2XmQ9vTz4" + "BnWc6LyH3dFs8" + "JaE5gKo1Pi"
	results := takeSteps(p, []string{"grit", "run", "--name", "real", "--", realServer(p, "everything")},
		toolCall("trigger-url-elicitation", `{"url":%q}`, link), toolCall("trigger-url-elicitation", `{"url":%q,"errorPath":true}`, link))
	wantAll(t, results[0], `"opened":"`+link+`"`)
	if strings.Count(results[0], link) != 1 {
		t.Errorf("the model got the token too: %s", results[0])
	}
	wantAll(t, results[1], `"elicitations":[{"mode":"url"`)
}

func TestMemoryGraphIsDeniedWithItsTool(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	read := func() string {
		return takeSteps(p, []string{"grit", "run", "--", realServer(p, "memory")}, `{"read":"memory://knowledge-graph"}`)[0]
	}
	wantAll(t, read(), "entities")
	p.SetPolicy("[servers.memory]\nprofile = \"memory\"\n[servers.memory.tools.read_graph]\naction = \"deny\"\n")
	wantAll(t, read(), "grit: denied resources/read")
}
