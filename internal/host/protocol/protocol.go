// Package protocol has the names and shapes of MCP that both the gate and its hosts need.
package protocol

import (
	"crypto/sha256"
	"fmt"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// MaxMessage is the size of the largest message, in bytes.
const MaxMessage = 64 << 20

// The methods that grit looks into. All others pass, screened.
const (
	Initialize = "initialize"
	Discover   = "server/discover"
	CallTool   = "tools/call"
	ListTools  = "tools/list"
	Read       = "resources/read"
	Subscribe  = "resources/subscribe"
	Listen     = "subscriptions/listen"
	GetPrompt  = "prompts/get"
	GetTask    = "tasks/get"
	TaskResult = "tasks/result"
	CancelTask = "tasks/cancel"
	Elicit     = "elicitation/create"
	Sample     = "sampling/createMessage"

	Initialized  = "notifications/initialized"
	Cancelled    = "notifications/cancelled"
	ToolsChanged = "notifications/tools/list_changed"
	TaskNotice   = "notifications/tasks"
	TaskStatus   = "notifications/tasks/status"
)

// A Result holds the members of a server's result, or of a task's status, that grit decides on.
type Result struct {
	Content, Structured, IsError, Type, State rawjson.Value
	Task, TaskID, Status, Result, Error       rawjson.Value
}

// ReadResult refuses a result that a client could read in another way.
func ReadResult(v rawjson.Value) (r Result, err error) {
	err = rawjson.Pick(v, rawjson.Key("content", &r.Content), rawjson.Key("structuredContent", &r.Structured),
		rawjson.Key("isError", &r.IsError), rawjson.Key("resultType", &r.Type), rawjson.Key("requestState", &r.State),
		rawjson.Key("task", &r.Task), rawjson.Key("taskId", &r.TaskID), rawjson.Key("status", &r.Status),
		rawjson.Key("result", &r.Result), rawjson.Key("error", &r.Error))
	return r, err
}

// Empty reports whether r carries nothing that a client could show as the tool's answer.
func (r Result) Empty() bool {
	for range r.Content.Elements() {
		return false
	}
	return !r.Structured.Present()
}

// TextResult returns a tool result of one text block. more is further members, each after a comma.
func TextResult(text, more string) []byte {
	return fmt.Appendf(nil, `{"content":[%s],"resultType":"complete"%s}`, TextBlock(text), more)
}

// TextBlock returns one item of a result's content.
func TextBlock(text string) []byte {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, rawjson.Quote(text))
}

// Digest identifies a call, however its arguments are spelt.
func Digest(tool string, arguments []byte) [sha256.Size]byte {
	if canonical, err := jsonfile.Canonical(arguments); err == nil {
		arguments = canonical
	}
	return sha256.Sum256(append(rawjson.Quote(tool), arguments...))
}
