package clients

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryClientsFilesAreFound(t *testing.T) {
	for _, c := range []struct{ client, variable, path string }{
		{"Claude Code", "", "project/.mcp.json"},
		{"Claude Code", "", "home/.claude.json"},
		{"Claude Code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"},
		{"Codex", "CODEX_HOME", "moved/config.toml"},
		{"Gemini CLI", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"},
		{"opencode", "", "project/opencode.jsonc"},
		{"opencode", "", "home/.config/opencode/opencode.json"},
		{"Claude Desktop", "", "home/Library/Application Support/Claude/claude_desktop_config.json"},
		{"VS Code", "", "project/mine.code-workspace"},
		{"VS Code", "", "project/.devcontainer/devcontainer.json"},
		{"VS Code", "", "project/.devcontainer/go/devcontainer.json"},
		{"VS Code", "XDG_CONFIG_HOME", "moved/Code/User/profiles/-1a/mcp.json"},
		{"VS Code", "XDG_CONFIG_HOME", "home/.config/Code - Insiders/User/mcp.json"},
		{"VS Code", "", "home/.vscode-server/data/User/mcp.json"},
		{"Copilot CLI", "", "home/.copilot/mcp-config.json"},
		{"Windsurf", "", "home/.codeium/windsurf/mcp_config.json"},
		{"Kiro", "", "project/.kiro/settings/mcp.json"},
		{"Kiro", "", "home/.kiro/settings/mcp.json"},
		{"Cline", "", "home/.config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
		{"Zed", "", "project/.zed/settings.json"},
		{"Zed", "", "home/.config/zed/settings.json"},
	} {
		t.Run(c.path, func(t *testing.T) {
			forgetMovedFolders(t)
			top := filepath.Join(t.TempDir(), "[a]")
			if c.variable != "" {
				t.Setenv(c.variable, top+"/moved")
			}
			path := filepath.Join(top, c.path)
			write(t, path, "")
			found := Find(top+"/project", top+"/home")
			if len(found) != 1 || found[0].Client != c.client || (found[0].Root != "") != strings.HasPrefix(c.path, "project") {
				t.Fatalf("found %+v, want %s's", found, c.client)
			}
			if located := Locate(path, top+"/elsewhere", top+"/home"); located != found[0] {
				t.Errorf("located %+v, but found %+v", located, found[0])
			}
		})
	}
}

// forgetMovedFolders keeps a test away from the files of whoever runs it.
func forgetMovedFolders(t *testing.T) {
	for _, c := range knownClients() {
		for _, p := range c.user {
			if p.variable != "" {
				t.Setenv(p.variable, "")
			}
		}
	}
}

func TestEveryShapeIsWrappedAndGivenBack(t *testing.T) {
	const (
		entry   = `{"s": {"command": "npx", "args": ["x"]}}`
		wrapped = `{"s": {"command": "grit", "args": ["run", "--name", "s", "--", "npx", "x"]}}`
	)
	for _, c := range []struct{ client, around, entry, wrapped string }{
		{"Zed", `{"context_servers": @}`, entry, wrapped},
		{"VS Code", `{"mcp": {"servers": @}}`, entry, wrapped},
		{"VS Code", `{"settings": {"mcp": {"servers": @}}}`, entry, wrapped},
		{"VS Code", `{"customizations": {"vscode": {"mcp": {"servers": @}}}}`, entry, wrapped},
		{"Gemini CLI", `{"mcp": {"allowed": ["s"]}, "mcpServers": @}`, entry, wrapped},
		{"Zed", `{"context_servers": {"s": {"command": @}}}`, `{"path": "npx", "args": ["x"]}`, `{"path": "grit", "args": ["run", "--name", "s", "--", "npx", "x"]}`},
		{"opencode", `{"mcp": {"s": {"type": "local", "command": @}}}`, "[ // why\n\"npx\", \"x\",]", "[ // why\n" + `"grit", "run", "--name", "s", "--", "npx", "x",]`},
		{"Cursor", `{"mcpServers": {"s": {"command": @}}}`, `"npx  x"`, `"grit run --name s -- npx  x"`},
	} {
		original := strings.Replace(c.around, "@", c.entry, 1)
		f, err := parse(Location{Client: c.client, Path: "c.json"}, []byte(original))
		for _, want := range []string{strings.Replace(c.around, "@", c.wrapped, 1), original} {
			if err != nil || len(f.Servers) != 1 || !slices.Equal(f.Servers[0].Command, []string{"npx", "x"}) {
				t.Fatalf("%s: %v, in %+v", original, err, f)
			}
			if s := f.Servers[0]; s.Wrapper == nil {
				s.Wrap("grit", "s")
			} else {
				s.Unwrap()
			}
			f, err = f.edited()
			if err != nil || string(f.data) != want {
				t.Fatalf("%v\nwant %s\n got %+v", err, want, f)
			}
		}
	}
}

func TestEntriesOfWindows(t *testing.T) {
	for entry, want := range map[string]bool{
		`"command": "npx.cmd"`:                                  true,
		`"command": "node", "args": ["C:/Projects/main.ts"]`:    true,
		`"command": "node", "cwd": "b:\\Download"`:              true,
		`"command": ".venv\\Scripts\\python"`:                   true,
		`"command": "docker", "args": ["run", "-v", "d:/data"]`: false,
		`"command": "sh", "args": ["-c", "printf 'a\\n'"]`:      false,
	} {
		if got := mustParse(t, "c.json", `{"mcpServers": {"s": {`+entry+`}}}`).Servers[0].OnWindows(); got != want {
			t.Errorf("%s: got %t", entry, got)
		}
	}
}

func TestHTTPEntryKeepsItsAddress(t *testing.T) {
	s := mustParse(t, "c.json", `{"mcp": {"s": {"type": "remote", "url": "https://example.com", "headers": {"A": "${B}"}}}}`).Servers[0]
	if !s.HTTP || s.URL != "https://example.com" || !slices.Equal(s.Headers, []string{"A: ${B}"}) {
		t.Errorf("got %+v", s)
	}
}
