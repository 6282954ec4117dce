package demo

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
)

// An event is what Claude Code gives its hooks.
type event struct {
	Name         string     `json:"hook_event_name"`
	Conversation string     `json:"session_id"`
	Folder       string     `json:"cwd"`
	Prompt       string     `json:"prompt,omitzero"`
	Tool         string     `json:"tool_name,omitzero"`
	Call         string     `json:"tool_use_id,omitzero"`
	Input        toolInput  `json:"tool_input,omitzero"`
	Output       toolOutput `json:"tool_response,omitzero"`
}

type toolInput struct {
	Command string `json:"command,omitzero"`
	Path    string `json:"file_path,omitzero"`
	Old     string `json:"old_string,omitzero"`
	New     string `json:"new_string,omitzero"`
}

type toolOutput struct {
	Stdout string `json:"stdout,omitzero"`
}

// An answer is what a hook tells the client.
type answer struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
	Context  string `json:"additionalContext"`
}

func (s *story) hook(e event) answer {
	e.Conversation, e.Folder = "demo", s.project
	input, err := json.Marshal(e)
	s.check(err == nil, fmt.Sprint(err))
	var printed struct {
		Answer answer `json:"hookSpecificOutput"`
	}
	if output := s.run(input, s.self, "hook", "claude"); output != "" {
		err = json.Unmarshal([]byte(output), &printed)
		s.check(err == nil, fmt.Sprint(err))
	}
	return printed.Answer
}

// prompt returns what grit adds for the agent.
func (s *story) prompt(text string) string {
	s.act("you> " + text)
	told := s.hook(event{Name: "UserPromptSubmit", Prompt: text}).Context
	s.show(told)
	return told
}

// use runs a tool between its two events, and reports whether grit let it.
func (s *story) use(tool string, input toolInput, work func() string) bool {
	s.calls++
	e := event{Name: "PreToolUse", Tool: tool, Call: fmt.Sprint("call-", s.calls), Input: input}
	if before := s.hook(e); before.Decision != "" {
		s.show(before.Reason)
		return false
	}
	e.Name, e.Output.Stdout = "PostToolUse", work()
	s.show(s.hook(e).Context)
	return true
}

func (s *story) shell(command string) bool {
	s.act("agent> " + command)
	return s.use("Bash", toolInput{Command: command}, func() string { return s.run(nil, "/bin/sh", "-c", command) })
}

func (s *story) edit(name, old, replacement string) {
	s.act(fmt.Sprintf("agent> edit %s: %q becomes %q", name, old, replacement))
	s.use("Edit", toolInput{Path: filepath.Join(s.project, name), Old: old, New: replacement}, func() string {
		err := s.write(name, strings.Replace(s.read(name), old, replacement, 1))
		s.check(err == nil, fmt.Sprint(err))
		return ""
	})
}
