package builtin

import (
	"cmp"
	"strings"
)

// A Server is what a client's configuration says of an MCP server.
type Server struct {
	Name    string   // in the policy
	Command []string // empty if it is not known
	Wrapped bool
}

// An mcpCall is a call to a tool of an MCP server.
type mcpCall struct {
	key     string // the server's, in the client's configuration
	tool    string
	command []string // if the event has it
}

// mcpCall returns the MCP call that an event is about, if it is about one.
func (c *Client) mcpCall(e *event) (mcpCall, bool) {
	if context := e.mcpContext; context.Present() {
		return mcpCall{
			key: context.Get("server_name").Text(), tool: context.Get("tool_name").Text(),
			command: append(texts(context.Get("command")), texts(context.Get("args"))...),
		}, true
	}
	rest, ok := strings.CutPrefix(e.toolName, c.mcpPrefix)
	if !ok {
		return mcpCall{}, false
	}
	// The separator may be part of either name, so the server's own name is used where the event has it.
	separator := strings.TrimPrefix(c.mcpPrefix, "mcp")
	key := e.mcpServer.Get("name").Text()
	if tool, ok := strings.CutPrefix(rest, ToolPrefix(key)+separator); ok && key != "" {
		return mcpCall{key: key, tool: tool}, true
	}
	server, tool, ok := strings.Cut(rest, separator)
	return mcpCall{key: cmp.Or(key, server), tool: tool}, ok
}

// ToolPrefix returns a server's key as clients spell it in the names of its tools.
func ToolPrefix(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, key)
}
