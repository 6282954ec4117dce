package clients

// A client is all that grit knows of how one program keeps and starts its servers.
type client struct {
	name    string
	project []string // its files, from the top of a project; each may be a glob
	user    []place

	startsIn      string // where the servers of a user's file start: "/", "~", or "" for wherever the client does
	ignoresCwd    bool
	mergesTables  bool // a project's entry is laid over the user's, key by key
	bareVariables bool // it fills in $NAME, as well as ${NAME}
	splitsCommand bool // it splits a command at its spaces
}

// A place is one of a user's files.
type place struct {
	folder   string // from the home folder
	variable string // If it is set, it names the folder instead.
	file     string // from the folder; it may be a glob

	// both says that folder is searched even so: a program that the desktop
	// starts need not have the variables of the shell that runs grit.
	both bool
}

const (
	desktop     = "Claude Desktop"
	desktopFile = "claude_desktop_config.json"
)

func knownClients() []client {
	return []client{
		{name: desktop, user: ofDesktopProgram("Claude/" + desktopFile), startsIn: "/", ignoresCwd: true},
		{name: "Claude Code", project: []string{".mcp.json"}, user: []place{{variable: "CLAUDE_CONFIG_DIR", file: ".claude.json"}}, ignoresCwd: true},
		{name: "Cursor", project: []string{".cursor/mcp.json"}, user: []place{{file: ".cursor/mcp.json"}}, startsIn: "~", splitsCommand: true},
		{
			name:    "VS Code",
			project: []string{".vscode/mcp.json", "*.code-workspace", ".devcontainer.json", ".devcontainer/devcontainer.json", ".devcontainer/*/devcontainer.json"},
			user:    ofVSCode("mcp.json", "profiles/*/mcp.json"),
		},
		{name: "Codex", project: []string{".codex/config.toml"}, user: []place{{folder: ".codex", variable: "CODEX_HOME", file: "config.toml"}}, mergesTables: true},
		{name: "Gemini CLI", project: []string{".gemini/settings.json"}, user: []place{{variable: "GEMINI_CLI_HOME", file: ".gemini/settings.json"}}, bareVariables: true},
		{name: "opencode", project: []string{"opencode.json", "opencode.jsonc"}, user: inConfig("opencode/opencode.json", "opencode/opencode.jsonc", "opencode/config.json")},
		{name: "Copilot CLI", user: []place{{file: ".copilot/mcp-config.json"}}},
		{name: "Windsurf", user: []place{{file: ".codeium/windsurf/mcp_config.json"}}},
		{name: "Kiro", project: []string{".kiro/settings/mcp.json"}, user: []place{{file: ".kiro/settings/mcp.json"}}},
		{name: "Cline", user: ofVSCode("globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json")},
		{name: "Zed", project: []string{".zed/settings.json"}, user: inConfig("zed/settings.json")},
	}
}

// serverTables returns the keys that lead to a table of servers. Each is tried
// in every file, since --config may name one of a client that is not known.
func serverTables() [][]string {
	return [][]string{
		{"mcpServers"}, {"servers"}, {"mcp_servers"}, {"context_servers"}, {"mcp"}, {"mcp", "servers"},
		{"settings", "mcp", "servers"}, {"settings", "mcp.servers"}, {"customizations", "vscode", "mcp", "servers"},
	}
}

func inConfig(files ...string) (places []place) {
	for _, file := range files {
		places = append(places, place{folder: ".config", variable: "XDG_CONFIG_HOME", file: file, both: true})
	}
	return places
}

func ofDesktopProgram(file string) []place {
	return append([]place{{folder: "Library/Application Support", file: file}}, inConfig(file)...)
}

// ofVSCode returns the places of files in the User folder of each edition.
func ofVSCode(files ...string) (places []place) {
	for _, file := range files {
		places = append(places, ofDesktopProgram("Code/User/"+file)...)
		places = append(places, ofDesktopProgram("Code - Insiders/User/"+file)...)
		places = append(places, place{folder: ".vscode-server/data/User", file: file}, place{folder: ".vscode-server-insiders/data/User", file: file})
	}
	return places
}

// clientNamed returns a client with no habits if there is none of that name.
func clientNamed(name string) client {
	for _, c := range knownClients() {
		if c.name == name {
			return c
		}
	}
	return client{}
}
