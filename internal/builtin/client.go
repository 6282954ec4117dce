// Package builtin is the host for a coding client's own tools. The client runs
// `grit hook CLIENT` for each of its events, and this package takes the event
// before a tool through Authorise, and the one after it through Complete.
//
// Every client runs the tool if a hook crashes, hangs or prints nonsense. So
// before a tool, each failure here becomes a denial in that client's form.
package builtin

import (
	"os"
	"path/filepath"
	"time"

	"github.com/grit-mcp/grit/internal/host"
)

// timeout is how long a client is told to wait for the hook, which answers well before that.
const timeout = 60 * time.Second

// A moment is what an event means to grit, whatever a client calls it.
type moment int

const (
	ignored moment = iota
	sessionStart
	sessionEnd
	promptStart
	promptEnd
	beforeTool
	afterTool
	afterFailure
	afterBatch // lists calls that are over, whether or not they ran
	subagentStart
	subagentEnd
)

// A Client is all that differs between coding clients' hooks.
type Client struct {
	Name   string // as `grit hook` takes it
	Events []Event

	tools     map[string]tool
	mcpPrefix string
	notes     []string // globs for its own plans and notes, from its folder
	folder    folder

	specific  bool   // it takes a denial in hookSpecificOutput, and not as a decision
	asks      bool   // it can be told to ask its user
	replaces  bool   // a hook can replace a tool's output, and cannot block it
	outputKey string // the member of a response that the model gets; all of it if empty
}

// An Event is one that grit's hook is installed for.
type Event struct {
	Name   string
	moment moment
}

// Decides reports whether the event comes before a tool, so that a hook which fails must stop the call.
func (e Event) Decides() bool { return e.moment == beforeTool }

// Timeout is how long the client is told to wait on this event. A client that
// is stopping allows its hooks little time, and warns of any that asks for more.
func (e Event) Timeout() time.Duration {
	if e.moment == sessionEnd || e.Name == "Interrupt" {
		return 3 * time.Second
	}
	return timeout
}

// A folder is where a client keeps its own files: in home, unless a variable moves it.
type folder struct{ name, variable, below string }

// Folder returns where the client keeps a person's settings.
func (c *Client) Folder(home string) string {
	if moved := os.Getenv(c.folder.variable); filepath.IsAbs(moved) {
		return filepath.Join(moved, c.folder.below)
	}
	return filepath.Join(home, c.folder.name)
}

// A tool says which of grit's five a client's tool is, and which arguments matter.
type tool struct {
	kind    string
	paths   []string // the arguments that hold paths; the first is the main one
	main    string   // the argument that the log shows, if it is not a path
	dir     string   // the argument with the folder that it runs in
	patch   bool     // main is a patch, which names the files
	receipt bool     // its response repeats the file for the person, and the model gets none of that
}

// allClients returns the clients that have hooks.
func allClients() []*Client { return []*Client{claude(), codex(), gemini()} }

// Named returns the client with this name, or nil.
func Named(name string) *Client {
	for _, c := range allClients() {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func claude() *Client {
	edit := tool{kind: host.ToolWrite, paths: []string{"file_path"}, receipt: true}
	search := tool{kind: host.ToolRead, paths: []string{"path"}, main: "pattern"}
	shell := tool{kind: host.ToolShell, main: "command"}
	return &Client{
		Name: "claude", mcpPrefix: "mcp__", specific: true, asks: true, replaces: true,
		folder: folder{name: ".claude", variable: "CLAUDE_CONFIG_DIR"},
		notes:  []string{"plans", "todos", "tasks", "agent-memory", "projects/*/memory"},
		Events: []Event{
			{"SessionStart", sessionStart}, {"UserPromptSubmit", promptStart}, {"PreToolUse", beforeTool},
			{"PostToolUse", afterTool}, {"PostToolUseFailure", afterFailure}, {"PostToolBatch", afterBatch},
			{"SubagentStart", subagentStart}, {"SubagentStop", subagentEnd}, {"Stop", promptEnd}, {"SessionEnd", sessionEnd},
		},
		tools: withInert(map[string]tool{
			"Read": {kind: host.ToolRead, paths: []string{"file_path"}}, "Glob": search, "Grep": search,
			"LS": {kind: host.ToolRead, paths: []string{"path"}}, "LSP": {kind: host.ToolRead, paths: []string{"filePath"}},
			"NotebookRead": {kind: host.ToolRead, paths: []string{"notebook_path"}},
			"Write":        edit, "Edit": edit, "MultiEdit": edit,
			"NotebookEdit": {kind: host.ToolWrite, paths: []string{"notebook_path"}, receipt: true},
			"Bash":         shell, "Monitor": shell,
			"WebFetch": {kind: host.ToolWeb, main: "url"}, "WebSearch": {kind: host.ToolWeb, main: "query"},
		}, "Agent", "Task", "Skill", "SlashCommand", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput",
			"TaskStop", "BashOutput", "KillShell", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ToolSearch", "SendMessage",
			"ListMcpResourcesTool", "ReadMcpResourceTool", "CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Workflow"),
	}
}

func codex() *Client {
	return &Client{
		Name: "codex", mcpPrefix: "mcp__", specific: true,
		folder: folder{name: ".codex", variable: "CODEX_HOME"},
		notes:  []string{"memories", "plans"},
		Events: []Event{
			{"SessionStart", sessionStart}, {"UserPromptSubmit", promptStart}, {"PreToolUse", beforeTool},
			{"PostToolUse", afterTool}, {"Stop", promptEnd}, {"Interrupt", promptEnd}, {"SessionEnd", sessionEnd},
		},
		tools: withInert(map[string]tool{
			"view_image":  {kind: host.ToolRead, paths: []string{"path"}},
			"apply_patch": {kind: host.ToolWrite, main: "command", patch: true},
			"Bash":        {kind: host.ToolShell, main: "command"},
		}, "update_plan", "request_user_input", "tool_search", "spawn_agent", "wait_agent", "close_agent", "resume_agent", "send_input",
			"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource", "get_goal", "create_goal", "update_goal"),
	}
}

func gemini() *Client {
	edit := tool{kind: host.ToolWrite, paths: []string{"file_path"}}
	search := tool{kind: host.ToolRead, paths: []string{"dir_path", "path"}, main: "pattern"}
	return &Client{
		Name: "gemini", mcpPrefix: "mcp_", outputKey: "llmContent",
		folder: folder{name: ".gemini", variable: "GEMINI_CLI_HOME", below: ".gemini"},
		notes:  []string{"GEMINI.md", "tmp"},
		Events: []Event{
			{"SessionStart", sessionStart}, {"BeforeAgent", promptStart}, {"BeforeTool", beforeTool},
			{"AfterTool", afterTool}, {"AfterAgent", promptEnd}, {"SessionEnd", sessionEnd},
		},
		tools: withInert(map[string]tool{
			"read_file":       {kind: host.ToolRead, paths: []string{"file_path", "absolute_path"}},
			"read_many_files": {kind: host.ToolRead, paths: []string{"include", "paths"}},
			"list_directory":  {kind: host.ToolRead, paths: []string{"dir_path", "path"}},
			"glob":            search, "grep_search": search, "search_file_content": search,
			"write_file": edit, "replace": edit,
			"run_shell_command": {kind: host.ToolShell, main: "command", dir: "dir_path"},
			"web_fetch":         {kind: host.ToolWeb, main: "prompt"}, "google_web_search": {kind: host.ToolWeb, main: "query"},
		}, "write_todos", "ask_user", "activate_skill", "get_internal_docs", "enter_plan_mode", "exit_plan_mode", "update_topic",
			"invoke_agent", "codebase_investigator", "cli_help", "complete_task", "list_background_processes", "read_background_output"),
	}
}

// withInert adds tools that are known to write nothing in a project. What a subagent does comes as calls of its own.
func withInert(tools map[string]tool, names ...string) map[string]tool {
	for _, name := range names {
		tools[name] = tool{kind: host.ToolOther}
	}
	return tools
}

func (c *Client) momentOf(event string) moment {
	for _, e := range c.Events {
		if e.Name == event {
			return e.moment
		}
	}
	return ignored
}
