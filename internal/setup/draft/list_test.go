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
		"exec testserver":                         "starts in the sandbox",
		"cat ../out/settings && exec testserver":  "fails in it",
		"exec testserver -tools ../out/list.json": "does not list mine there",
		"exec testserver -tools web.json":         "get seems to need the network",
		"exec testserver postgres://localhost/db": "has an address in it",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "")
			p.Write("../out/settings", "")
			p.Write("../out/list.json", `{"tools":[{"name":"mine"}]}`)
			p.Write("web.json", `{"tools":[{"name":"get","annotations":{"openWorldHint":true}}]}`)
			out := p.Grit("init", "--yes", "--name", "s", "--", "sh", "-c", script)
			on := strings.Contains(p.Read(".grit/policy.toml"), "\nsandbox = \"auto\"\n")
			if !strings.Contains(out, want) || on != (script == "exec testserver") {
				t.Errorf("the sandbox is on: %t, after:\n%s", on, out)
			}
		})
	}
}
