package testkit

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Client stands in for a coding client. It is a process of its own, which
// runs `grit hook` for each event and the agent's commands, as the real ones do.
type Client struct {
	Name    string // as `grit hook` takes it
	Session string
	Cwd     string
	Prompt  string // the client's id for the prompt
	Agent   string // set while a subagent is calling

	p       *Project
	cmd     *exec.Cmd
	stdin   io.Writer
	stdout  *bufio.Reader
	scratch string
	count   int
}

// InstallHooks runs `grit install --all` for a person who has the three clients.
func (p *Project) InstallHooks() {
	p.T.Helper()
	for _, name := range []string{"claude", "codex", "gemini"} {
		p.Write(filepath.Join(p.Home, "."+name, "present"), "")
	}
	p.Grit("install", "--all", "--yes")
}

// StartClient starts a client in the project, with no event yet.
func (p *Project) StartClient(name, session string) *Client {
	p.T.Helper()
	c := &Client{Name: name, Session: session, Cwd: p.Dir, p: p, cmd: p.Command("sh"), scratch: p.T.TempDir()}
	stdin, err := c.cmd.StdinPipe()
	p.Must(err)
	stdout, err := c.cmd.StdoutPipe()
	p.Must(err)
	p.Must(c.cmd.Start())
	p.T.Cleanup(c.Kill)
	c.stdin, c.stdout = stdin, bufio.NewReader(stdout)
	return c
}

// Kill ends the client, which sends no event.
func (c *Client) Kill() {
	_ = c.cmd.Process.Kill() // it may have ended already
	_ = c.cmd.Wait()
}

// Do has the client run a line of shell, and returns its output and exit status.
func (c *Client) Do(line string) (output, status string) {
	c.p.T.Helper()
	_, err := fmt.Fprintf(c.stdin, "%s >'%s/out' 2>'%[2]s/err'; echo $?\n", line, c.scratch)
	c.p.Must(err)
	status, err = c.stdout.ReadString('\n')
	c.p.Must(err)
	return c.p.Read(filepath.Join(c.scratch, "out")), strings.TrimSpace(status)
}

// An Answer is what a hook printed.
type Answer struct {
	Raw              string `json:"-"`
	Decision, Reason string
	Specific         struct {
		PermissionDecision, PermissionDecisionReason, AdditionalContext string
		UpdatedToolOutput                                               json.RawMessage
	} `json:"hookSpecificOutput"`
}

// Verdict returns "deny", "block", "ask", or "" for no decision.
func (a Answer) Verdict() string { return cmp.Or(a.Decision, a.Specific.PermissionDecision) }

// Text returns the reason for the verdict.
func (a Answer) Text() string { return cmp.Or(a.Reason, a.Specific.PermissionDecisionReason) }

// Raw gives the hook these bytes. It must exit with status 0.
func (c *Client) Raw(event string) Answer {
	c.p.T.Helper()
	c.p.Write(filepath.Join(c.scratch, "in"), event)
	out, status := c.Do(fmt.Sprintf("grit hook %s <'%s/in'", c.Name, c.scratch))
	if status != "0" {
		c.p.T.Fatalf("the hook ended with status %s: %s", status, c.Stderr())
	}
	a := Answer{Raw: out}
	if out != "" {
		c.p.Must(json.Unmarshal([]byte(out), &a))
	}
	return a
}

// Stderr returns what the last hook or command wrote there.
func (c *Client) Stderr() string { return c.p.Read(filepath.Join(c.scratch, "err")) }

// Event sends the event that Claude Code calls name. Each member is JSON, such as `"source":"startup"`.
func (c *Client) Event(name string, members ...string) Answer {
	c.p.T.Helper()
	return c.Raw(c.Compose(name, members...))
}

// Compose returns what Event would send.
func (c *Client) Compose(name string, members ...string) string {
	if c.Name == "gemini" {
		name = cmp.Or(map[string]string{"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool", "UserPromptSubmit": "BeforeAgent", "Stop": "AfterAgent"}[name], name)
	}
	all := []string{`"session_id":` + Quote(c.Session), `"cwd":` + Quote(c.Cwd), `"hook_event_name":` + Quote(name)}
	if key := map[string]string{"claude": "prompt_id", "codex": "turn_id"}[c.Name]; key != "" && c.Prompt != "" {
		all = append(all, Quote(key)+":"+Quote(c.Prompt))
	}
	if c.Agent != "" {
		all = append(all, `"agent_id":`+Quote(c.Agent))
	}
	return "{" + strings.Join(append(all, members...), ",") + "}\n"
}

// Start says that a session has started, and why.
func (c *Client) Start(source string) *Client {
	c.p.T.Helper()
	c.Event("SessionStart", `"source":`+Quote(source))
	return c
}

// Say sends a person's prompt.
func (c *Client) Say(prompt string) Answer {
	c.p.T.Helper()
	c.Prompt = c.newID()
	return c.Event("UserPromptSubmit", `"prompt":`+Quote(prompt))
}

func (c *Client) newID() string {
	c.count++
	return fmt.Sprintf("%s-%d", c.Session, c.count)
}

// A ToolCall is a call whose before-event has been sent.
type ToolCall struct {
	Answer
	ID, Tool, Input string
	c               *Client
}

// Members returns what each event about the call has.
func (t ToolCall) Members() []string {
	members := []string{`"tool_name":` + Quote(t.Tool), `"tool_input":` + t.Input}
	if t.c.Name != "gemini" {
		members = append(members, `"tool_use_id":`+Quote(t.ID))
	}
	return members
}

// NewCall returns a call for which no event has been sent.
func (c *Client) NewCall(tool, input string) ToolCall {
	return ToolCall{ID: c.newID(), Tool: tool, Input: input, c: c}
}

// Before sends the event before a tool.
func (c *Client) Before(tool, input string, members ...string) ToolCall {
	c.p.T.Helper()
	call := c.NewCall(tool, input)
	call.Answer = c.Event("PreToolUse", append(call.Members(), members...)...)
	return call
}

// After sends the event after a tool, whose output was text.
func (t ToolCall) After(text string, members ...string) Answer {
	t.c.p.T.Helper()
	response := map[string]string{"claude": `{"stdout":%s,"stderr":"","interrupted":false}`, "codex": "%s", "gemini": `{"llmContent":%s,"returnDisplay":""}`}[t.c.Name]
	return t.c.Event("PostToolUse", append(append(t.Members(), `"tool_response":`+fmt.Sprintf(response, Quote(text))), members...)...)
}

// BeforeShell sends the event before a command.
func (c *Client) BeforeShell(command string) ToolCall {
	c.p.T.Helper()
	tool := map[string]string{"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}[c.Name]
	return c.Before(tool, `{"command":`+Quote(command)+`}`)
}

// BeforeWrite sends the event before a write of one line.
func (c *Client) BeforeWrite(path, content string) ToolCall {
	c.p.T.Helper()
	if c.Name == "codex" {
		return c.Before("apply_patch", `{"command":`+Quote("*** Begin Patch\n*** Add File: "+path+"\n+"+content+"\n*** End Patch\n")+`}`)
	}
	tool := map[string]string{"claude": "Write", "gemini": "write_file"}[c.Name]
	return c.Before(tool, `{"file_path":`+Quote(path)+`,"content":`+Quote(content)+`}`)
}

// Shell runs a command that must be allowed, between its two events. It returns the output, and the answer to the second.
func (c *Client) Shell(command string) (string, Answer) {
	c.p.T.Helper()
	call := c.allowed(c.BeforeShell(command))
	c.p.Write(filepath.Join(c.scratch, "command"), "cd '"+c.Cwd+"' && {\n"+command+"\n} 2>&1")
	output, _ := c.Do("sh '" + c.scratch + "/command' </dev/null")
	return output, call.After(output)
}

// Write makes a write that must be allowed, between its two events.
func (c *Client) Write(path, content string) {
	c.p.T.Helper()
	call := c.allowed(c.BeforeWrite(path, content))
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Cwd, path)
	}
	c.p.Write(path, content)
	if a := call.After("done"); a.Raw != "" {
		c.p.T.Fatalf("after a write, the hook said %s", a.Raw)
	}
}

func (c *Client) allowed(call ToolCall) ToolCall {
	c.p.T.Helper()
	if call.Raw != "" || c.Stderr() != "" {
		c.p.T.Fatalf("before %s %s, the hook said %s%s", call.Tool, call.Input, call.Raw, c.Stderr())
	}
	return call
}
