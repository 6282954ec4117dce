//go:build interop

// Package profiles tests the built-in profiles against the real servers.
package profiles

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/policy"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// start runs a real server behind grit, with no policy, and with no network,
// since several of them report to their makers. It returns the server's command too.
func start(p *testkit.Project, program string, args ...string) (*testkit.Session, []string) {
	p.T.Helper()
	offline := []string{"--map-current-user", "--net"}
	if err := exec.Command("unshare", append(offline, "true")...).Run(); err != nil {
		testkit.SkipWithoutSandbox(p.T, []string{"a network namespace"})
	}
	path, err := filepath.Abs("node_modules/.bin/" + program)
	p.Must(err)
	command := append([]string{path}, args...)
	s := p.Start(p.Command("unshare", append(append(offline, "grit", "run", "--"), command...)...))
	s.Request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s, command
}

func TestProfileKnowsEveryToolOfItsServer(t *testing.T) {
	for profile, words := range map[string]string{
		"playwright":          "playwright-mcp --headless --caps vision,pdf,devtools,config,network,storage,testing",
		"chrome-devtools":     "chrome-devtools-mcp --no-usage-statistics --no-performance-crux",
		"github":              "mcp-server-github",
		"context7":            "context7-mcp",
		"sequential-thinking": "mcp-server-sequential-thinking",
		"supabase":            "mcp-server-supabase --access-token none --features account,database,debugging,development,functions,branching,storage",
		"desktop-commander":   "desktop-commander",
		"dbhub":               "dbhub --transport stdio --dsn sqlite:///:memory:",
	} {
		t.Run(profile, func(t *testing.T) {
			if profile == "dbhub" && exec.Command("node", "-e", `require("node:sqlite")`).Run() != nil {
				t.Skip("dbhub needs Node 22")
			}
			p := testkit.NewProject(t, "")
			s, command := start(p, strings.Fields(words)[0], strings.Fields(words)[1:]...)
			var listed struct {
				Result struct {
					Tools []struct {
						Name        string
						InputSchema struct{ Properties map[string]json.RawMessage }
					}
				}
			}
			p.Must(json.Unmarshal([]byte(s.Request("tools/list", "{}").Line), &listed))
			rules, err := policy.Load(policy.Options{Root: p.Dir, Home: p.Home})
			p.Must(err)
			server := rules.Server(policy.Launch{Name: "any", Command: command})
			if server.Profile != profile || len(listed.Result.Tools) == 0 {
				t.Fatalf("the profile is %q, and %d tools are listed", server.Profile, len(listed.Result.Tools))
			}
			for _, tool := range listed.Result.Tools {
				entry, _ := server.Tool(tool.Name)
				if entry == nil || entry.Name == "*" {
					t.Errorf("%s has no entry", tool.Name)
					continue
				}
				takes := func(name string) bool { return tool.InputSchema.Properties[name] != nil }
				if (takes("filename") || takes("outputPath") || takes("outputDirPath") || strings.Contains(string(tool.InputSchema.Properties["filePath"]), "save")) && !entry.Mutates {
					t.Errorf("%s takes an output path, but does not mutate", tool.Name)
				}
				if takes("command") && entry.CommandArguments == nil {
					t.Errorf("%s takes a command, but has no command_argument", tool.Name)
				}
			}
			if entry, _ := server.Tool("brand_new"); entry == nil || entry.Action != policy.Approve {
				t.Errorf("an unknown tool has the entry %+v, want one that needs approval", entry)
			}
			s.Close()
		})
	}
}

func TestDesktopCommanderIsContainedAndUndone(t *testing.T) {
	p := testkit.NewProject(t, "")
	p.Write("a.txt", "old")
	p.Write(".env", "A=b")
	s, _ := start(p, "desktop-commander")
	s.MustCall("start_process", `{"command":"rm `+p.Path("a.txt")+`","timeout_ms":20000}`)
	p.WantFile("a.txt", testkit.Absent)
	p.Grit("rollback", "last")
	p.WantFile("a.txt", "old")
	for _, c := range []struct{ tool, arguments, step string }{
		{"start_process", `{"command":"cat .env","timeout_ms":1000}`, "command"},
		{"write_file", `{"path":"../out/a.txt","content":"x"}`, "path"},
	} {
		if got := s.Call(c.tool, c.arguments); got.Refusal().Step != c.step {
			t.Errorf("%s %s: got %s, want a refusal at %s", c.tool, c.arguments, got.Line, c.step)
		}
	}
	s.Close()
}

func TestPlaywrightsOutputFileIsContainedAndUndone(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	p := testkit.NewProject(t, `read_only = ["kept.md"]`)
	p.Write("kept.md", "kept")
	p.Write("page.md", "old")
	s, _ := start(p, "playwright-mcp", "--headless", "--no-sandbox", "--isolated", "--executable-path", browser)
	s.MustCall("browser_navigate", `{"url":"data:text/html,<button>go</button>"}`)
	if got := s.Call("browser_snapshot", `{"filename":"kept.md"}`); got.Refusal().Step != "path" {
		t.Errorf("got %s, want a refusal", got.Line)
	}
	s.MustCall("browser_snapshot", `{"filename":"page.md"}`)
	if got := p.Read("page.md"); !strings.Contains(got, "button") {
		t.Errorf("page.md has %q", got)
	}
	p.Grit("rollback", "last")
	p.WantFile("page.md", "old")
	s.Close()
}
