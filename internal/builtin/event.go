package builtin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
)

// An event is what a client sends a hook. Members that grit does not know are ignored.
type event struct {
	name, session, cwd string
	promptName         string // the client's id for the prompt
	subagent           string
	source             string // why a session has started
	prompt             string

	toolName, callID, parentID string
	input, response, failure   rawjson.Value
	mcpServer, mcpContext      rawjson.Value
	batch                      rawjson.Value

	fromCursor bool
	err        error // why it cannot be read whole; the names and ids may still be known
}

// readInput reads stdin to its end, so that the client sees no broken pipe, and keeps at most one byte past the limit.
func readInput(stdin io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stdin, protocol.MaxMessage+1))
	if err == nil {
		_, err = io.Copy(io.Discard, stdin)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

// parseEvent never fails: what is wrong with the event is in its err.
func parseEvent(data []byte) *event {
	if len(data) > protocol.MaxMessage-len("\uFEFF") {
		return salvage(data, hint.With(errors.New("the client's event is over 64 MiB"), "split the work into smaller calls"))
	}
	object, err := rawjson.Parse(bytes.TrimSpace(data))
	if err == nil && object.Kind() != rawjson.Object {
		err = errors.New("it is not an object")
	}
	if err != nil {
		return salvage(data, hint.With(fmt.Errorf("the client's event cannot be read: %w", err), "make the call again; if this goes on, upgrade grit"))
	}
	e := new(event)
	for key, value := range object.Members() {
		e.set(key.Text(), value)
	}
	return e
}

// salvage reads as many members as it can from the start of a bad event. Clients put
// the names first, and those say whether there is a call to deny, and in what project.
func salvage(data []byte, cause error) *event {
	e := &event{err: cause}
	const enough = 1 << 20
	decoder := jsontext.NewDecoder(bytes.NewReader(data[:min(len(data), enough)]), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	open, err := decoder.ReadToken()
	for err == nil && open.Kind() == '{' && decoder.PeekKind() == '"' {
		var key jsontext.Token
		key, err = decoder.ReadToken()
		if err != nil {
			break
		}
		name := key.String()
		var value jsontext.Value
		value, err = decoder.ReadValue()
		if err == nil && value.Kind() == '"' {
			e.set(name, rawjson.Of(bytes.Clone(value)))
		}
	}
	return e
}

func (e *event) set(key string, value rawjson.Value) {
	switch key {
	case "hook_event_name":
		e.name = value.Text()
	case "session_id":
		e.session = value.Text()
	case "cwd":
		e.cwd = value.Text()
	case "prompt_id", "turn_id":
		e.promptName = cmp.Or(e.promptName, value.Text())
	case "agent_id":
		e.subagent = value.Text()
	case "source":
		e.source = value.Text()
	case "prompt":
		e.prompt = value.Text()
	case "tool_name":
		e.toolName = value.Text()
	case "tool_use_id":
		e.callID = value.Text()
	case "parent_tool_use_id":
		e.parentID = value.Text()
	case "tool_input":
		e.input = value
	case "tool_response":
		e.response = value
	case "error":
		e.failure = value
	case "mcp_server":
		e.mcpServer = value
	case "mcp_context":
		e.mcpContext = value
	case "tool_calls":
		e.batch = value
	case "cursor_version", "workspace_roots":
		e.fromCursor = true
	}
}

// isForeign reports whether another client has run this one's hooks, as Cursor does Claude Code's.
func (c *Client) isForeign(e *event) bool {
	_, known := c.tools[e.toolName]
	return e.fromCursor || e.err == nil && e.cwd == "" && !known
}

// arguments returns the tool's input as a JSON object.
func (e *event) arguments() []byte {
	switch {
	case !e.input.Present():
		return []byte("{}")
	case e.input.Kind() != rawjson.Object: // a free-form tool takes plain text
		return rawjson.With([]byte("{}"), "input", e.input.Bytes())
	}
	return e.input.Bytes()
}
