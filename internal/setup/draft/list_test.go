package draft

import (
	"os"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

func TestOnlyAServerThatWorksThereIsSandboxed(t *testing.T) {
	if missing := contain.Probe().Missing; len(missing) > 0 {
		testkit.SkipWithoutSandbox(t, missing)
	}
	for script, want := range map[string]string{
		"exec testserver -tools files.json":                        "starts in the sandbox",
		"cat ../out/settings && exec testserver -tools files.json": "fails in it",
		"exec testserver -tools ../out/list.json":                  "does not list mine there",
		"exec testserver -tools web.json":                          "get seems to need the network",
		"exec testserver -tools service.json":                      "no tool names a file",
		"exec testserver -tools service.json sqlite:///a.db":       "so it gets sandbox",
		"exec testserver postgres://localhost/db":                  "has an address in it",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "")
			p.Write("../out/settings", "")
			const files = `{"tools":[{"name":"mine","inputSchema":{"type":"object","properties":{"path":{"type":"string"}}}}]}`
			p.Write("../out/list.json", files)
			p.Write("files.json", files)
			p.Write("service.json", `{"tools":[{"name":"search"}]}`)
			p.Write("web.json", `{"tools":[{"name":"get","annotations":{"openWorldHint":true}}]}`)
			out := p.Grit("init", "--yes", "--name", "s", "--", "sh", "-c", script)
			on := strings.Contains(p.Read(".grit/policy.toml"), "\nsandbox = \"auto\"\n")
			if !strings.Contains(out, want) || on != (want == "starts in the sandbox" || want == "so it gets sandbox") {
				t.Errorf("the sandbox is on: %t, after:\n%s", on, out)
			}
		})
	}
}
