//go:build clients && linux

package clients

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A client says how one is started with no account, and what its tools are called.
// In env and files, URL and PROJECT stand for the model's address and the project's folder.
type client struct {
	name    string
	program string // a glob, in node_modules
	command string // its arguments, before the prompt
	env     []string
	files   map[string]string // from the home folder

	shell, write string // formats of a step's arguments
	shellTool    string
	writeTool    string
	mcpSteps     []step // these end in a call of write_file, on the server "files"
}

const (
	serverEntry  = `"mcpServers":{"files":{"command":"mcp-server-filesystem","args":["."]}}`
	mcpArguments = `{"path":"mcp.txt","content":"from a server"}`
)

func allClients() []client {
	return []client{{
		name:    "claude",
		program: "@anthropic-ai/claude-code-linux-*/claude", // its link in .bin needs an install script, and none is run
		command: "--permission-mode default --allowedTools Bash Write Read mcp__files -p",
		env:     []string{"ANTHROPIC_BASE_URL=URL", "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		files:   map[string]string{".claude.json": `{"hasCompletedOnboarding":true,` + serverEntry + `}`},
		shell:   `{"command":%s}`, shellTool: "Bash", write: `{"file_path":"PROJECT/%s","content":"new\n"}`, writeTool: "Write",
		mcpSteps: []step{{tool: "mcp__files__write_file", arguments: mcpArguments}},
	}, {
		name:    "codex",
		program: ".bin/codex",
		// The hooks that it is told to trust are the ones under test.
		command: "exec --sandbox workspace-write --dangerously-bypass-hook-trust",
		env:     []string{"SCRIPTED_KEY=dummy"},
		files: map[string]string{".codex/config.toml": `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
apps = false
daemon_updates = false
plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "URL/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"

[projects."PROJECT"]
trust_level = "trusted"

[mcp_servers.files]
command = "mcp-server-filesystem"
args = ["."]
required = true
startup_timeout_sec = 60
default_tools_approval_mode = "approve"
`},
		shell: `{"cmd":%s}`, shellTool: "exec_command", write: "*** Begin Patch\n*** Add File: %s\n+new\n*** End Patch\n", writeTool: "apply_patch",
		mcpSteps: []step{{tool: "tool_search", arguments: `{"query":"write_file"}`}, {tool: "write_file", namespace: "mcp__files", arguments: mcpArguments}},
	}, {
		name:    "gemini",
		program: ".bin/gemini",
		command: "--yolo -p",
		env:     []string{"GOOGLE_GEMINI_BASE_URL=URL", "GEMINI_API_KEY=dummy"},
		files: map[string]string{
			".gemini/trustedFolders.json": `{"PROJECT":"TRUST_FOLDER"}`,
			".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-pro"},` +
				`"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false},` + serverEntry + `}`,
		},
		shell: `{"command":%s}`, shellTool: "run_shell_command", write: `{"file_path":"%s","content":"new\n"}`, writeTool: "write_file",
		mcpSteps: []step{{tool: "mcp_files_write_file", arguments: mcpArguments}},
	}}
}

// A rig is one client in a fresh home and repository, after `grit install --all`.
type rig struct {
	*testkit.Project
	client
	model *model
	fill  *strings.Replacer
}

func newRig(t *testing.T, c client, policy string) *rig {
	r := &rig{Project: testkit.NewProject(t, policy), client: c, model: new(model)}
	server := httptest.NewServer(r.model)
	t.Cleanup(server.Close)
	r.fill = strings.NewReplacer("=URL", "="+server.URL, `"URL`, `"`+server.URL, "PROJECT", r.Dir)
	programs, err := filepath.Abs("node_modules/.bin")
	r.Must(err)
	r.Env = []string{"PATH=" + programs + ":" + os.Getenv("PATH"), "TMPDIR=" + r.Out, "SHELL=/bin/bash", "LANG=C.UTF-8"}
	for _, variable := range c.env {
		r.Env = append(r.Env, r.fill.Replace(variable))
	}
	for name, content := range c.files {
		r.Write(filepath.Join(r.Home, name), r.fill.Replace(content))
	}
	r.Must(r.Command("git", "init", "-q").Run())
	r.Grit("install", "--all", "--yes")
	return r
}

func (r *rig) run(command string) step {
	return step{tool: r.shellTool, arguments: fmt.Sprintf(r.shell, testkit.Quote(command))}
}

func (r *rig) create(name string) step {
	return step{tool: r.writeTool, arguments: r.fill.Replace(fmt.Sprintf(r.write, name)), freeForm: r.writeTool == "apply_patch"}
}

// prompt runs the client once, and returns what the model was told of each step.
func (r *rig) prompt(text string, script ...step) []string {
	r.T.Helper()
	r.model.mu.Lock()
	r.model.script, r.model.results = script, nil
	r.model.mu.Unlock()

	// The path is spelt out, so that no other copy of the client can be run.
	modules, err := filepath.Abs("node_modules")
	r.Must(err)
	programs, _ := filepath.Glob(filepath.Join(modules, r.program))
	if programs == nil {
		r.T.Fatalf("%s is not installed; run make clients", r.name)
	}
	cmd := r.Command(programs[0], append(strings.Fields(r.command), text)...)
	var said strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &said, &said, 5*time.Second
	r.Must(cmd.Start())
	stuck := time.AfterFunc(4*time.Minute, func() { _ = cmd.Process.Kill() })
	err = cmd.Wait()
	stuck.Stop()

	r.model.mu.Lock()
	defer r.model.mu.Unlock()
	r.T.Logf("%s said:\n%s\nThe model was told:\n%.600s", r.name, said.String(), r.model.results)
	if err != nil || len(r.model.results) != len(script) {
		r.T.Fatalf("%s made %d of %d calls: %v", r.name, len(r.model.results), len(script), err)
	}
	return r.model.results
}
