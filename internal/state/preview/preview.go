// Package preview shows a person what a held call would do: a diff for a write
// or an edit, and the command for a shell.
//
// grit cannot run a tool to find out, so it goes by the names of the tool and
// of its arguments. Whatever the diff or the command does not show is listed
// after it, since what is not shown would be approved unseen.
package preview

import (
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
)

// A Call is what is to be shown.
type Call struct {
	Tool      string
	Arguments []byte // a JSON object
	// Paths are those that the gate has let the call change. No other file is read.
	Paths []string
	// Root is the project's, and shortens the names of its files.
	Root string
	// Mask hides the secrets in a file's text.
	Mask func(string) string
}

// A Preview is made of lines that are safe to print on a terminal.
type Preview struct {
	Command []string
	Diff    []string
	// Arguments is the JSON object of those that neither of the others shows. It is nil if there are none.
	Arguments []byte
}

var commandKeys = []string{"command", "cmd", "script"}

// Of returns the preview of c. It reads the file that c would change as it is now.
func Of(c Call) Preview {
	arguments := rawjson.Of(c.Arguments)
	var p Preview
	var shown []string
	key, command := firstText(arguments, commandKeys)
	if strings.TrimSpace(command) != "" {
		p.Command, shown = commandLines(command), []string{key}
	}
	diff, inDiff := c.diff(arguments)
	p.Diff, shown = diff, append(shown, inDiff...)

	p.Arguments = c.Arguments
	if shown != nil {
		p.Arguments = arguments.Without(shown...).With
		if !hasMembers(rawjson.Of(p.Arguments)) {
			p.Arguments = nil
		}
	}
	return p
}

// ArgumentLines lays p.Arguments out for a person to read.
func (p Preview) ArgumentLines() []string {
	var lines []string
	for line := range strings.Lines(jsonfile.Indented(p.Arguments)) {
		lines = append(lines, text.EscapeJSON(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

// Lines returns the whole preview.
func (p Preview) Lines() []string { return slices.Concat(p.Command, p.Diff, p.ArgumentLines()) }

// commandLines gives each line a prompt, so that none can pass for a line of grit's own.
func commandLines(command string) []string {
	var lines []string
	prompt := "$ "
	for line := range strings.Lines(command) {
		lines = append(lines, prompt+text.Escape(strings.TrimSuffix(line, "\n")))
		prompt = "> "
	}
	return lines
}

// firstText returns the first of keys whose value in object is text, and that text.
func firstText(object rawjson.Value, keys []string) (key, value string) {
	for _, key := range keys {
		if v := object.Get(key); v.Exact() {
			return key, v.Text()
		}
	}
	return "", ""
}

func hasMembers(object rawjson.Value) bool {
	for range object.Members() {
		return true
	}
	return false
}
