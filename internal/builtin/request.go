package builtin

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
)

// request returns what the event asks of the gate, for a tool that is no MCP server's.
func (c *Client) request(e *event, home string) host.Request {
	t, known := c.tools[e.toolName]
	call := &host.HookCall{CanAsk: c.asks, WritesNothing: known && t.kind == host.ToolOther}
	req := host.Request{
		Tool: cmp.Or(t.kind, host.ToolOther), Arguments: e.arguments(),
		Origin: host.Origin{Dir: e.cwd, Parsed: true, Malformed: e.err, Hook: call},
	}
	if dir := e.input.Get(t.dir).Text(); t.dir != "" && dir != "" {
		req.Dir = pathglob.Abs(dir, e.cwd, home)
	}
	for _, key := range t.paths {
		call.Paths = append(call.Paths, texts(e.input.Get(key))...)
	}
	main := e.input.Get(t.main).Text()
	switch {
	case t.patch:
		call.Paths = patchedFiles(main)
		call.Summary = strings.Join(call.Paths, " ")
	case req.Tool == host.ToolOther:
		call.Summary = e.toolName
	case t.main != "":
		call.Summary = main
	default:
		call.Summary = strings.Join(call.Paths, " ")
	}

	switch {
	case req.Malformed != nil:
	case e.toolName == "":
		req.Malformed = hint.With(errors.New("the event names no tool"), "upgrade grit, which may not know this version of the client")
	case t.kind == host.ToolRead && call.Paths == nil: // a search starts where the client is
		call.Paths = []string{"."}
	case t.kind == host.ToolWrite && call.Paths == nil:
		req.Malformed = hint.With(errors.New("grit cannot tell which file it would write"), "name the file; if the call does, upgrade grit")
	case t.kind == host.ToolWrite:
		for _, notes := range c.notes {
			call.Notes = append(call.Notes, filepath.Join(pathglob.Escape(c.Folder(home)), notes))
		}
	}
	return req
}

// texts returns a string that is not empty, or those in a list.
func texts(v rawjson.Value) (found []string) {
	if text := v.Text(); text != "" {
		return []string{text}
	}
	for element := range v.Elements() {
		if text := element.Text(); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// patchedFiles returns the files that one of Codex's patches adds, changes,
// moves or deletes. Codex trims a heading before it reads it, so a line of
// context that looks like one is taken for one here too.
func patchedFiles(patch string) (files []string) {
	for line := range strings.Lines(patch) {
		line = strings.TrimSpace(line)
		for _, heading := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if file, ok := strings.CutPrefix(line, heading); ok && strings.TrimSpace(file) != "" {
				files = append(files, strings.TrimSpace(file))
			}
		}
	}
	return files
}

// output returns what the model gets of a tool's response, or nothing if that is no text.
func (c *Client) output(e *event) rawjson.Value {
	switch kind := e.response.Get("type"); {
	case !e.response.Present():
		return e.failure
	case c.tools[e.toolName].receipt, kind.Is("image"), kind.Is("pdf"):
		return rawjson.Value{}
	case c.outputKey == "" || e.response.Kind() != rawjson.Object:
		return e.response
	}
	output := e.response.Get(c.outputKey)
	if output.Get("inlineData").Present() {
		return rawjson.Value{}
	}
	return output
}

// failed reports whether the client says that the tool failed.
func (e *event) failed() bool {
	return e.failure.Present() || e.response.Get("error").Present() || e.response.Get("isError").Kind() == rawjson.True
}
