package report

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/ledger"
)

// A value is a string, number or true in some JSON, with the name that it stands under.
type value struct{ name, text string }

// readable lays out the start of a call's arguments or result for a person: a
// value to a line, with its own line breaks, and without the JSON around it.
func (r *Report) readable(e ledger.Excerpt) string {
	source, cut := strings.CutSuffix(e.Text, "…")
	values := valuesOf(source)
	var b strings.Builder
	for _, v := range values {
		if len(values) > 1 && v.name != "" {
			b.WriteString(v.name + ": ")
		}
		b.WriteString(strings.TrimRight(v.text, "\n") + "\n")
	}
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(r.mask.Text(b.String()), r.project.Root+"/", "")) {
		lines = append(lines, text.Escape(strings.TrimRight(line, "\r\n")))
	}
	if cut {
		lines = append(lines, "… ("+number(e.Size)+" bytes in all)")
	}
	return strings.Join(lines, "\n")
}

// valuesOf reads JSON that may be cut anywhere. It leaves out values that say nothing, such as an empty string.
func valuesOf(source string) (values []value) {
	// Closing a string that the cut left open keeps its start. An escape may have been cut too.
	for trimmed := range min(len(`\ud83d\ude00`), len(source)) {
		read := readValues(source[:len(source)-trimmed] + `"`)
		if len(read) > len(values) {
			values = read
		}
		if trimmed == 0 && !strings.Contains(source[max(len(source)-12, 0):], `\`) {
			break
		}
	}
	return values
}

func readValues(source string) (values []value) {
	d := jsontext.NewDecoder(strings.NewReader(source), jsontext.AllowDuplicateNames(true))
	name := ""
	for {
		token, err := d.ReadToken()
		if err != nil {
			return values
		}
		inside, count := d.StackIndex(d.StackDepth())
		switch kind := token.Kind(); {
		case kind == '"' && inside == '{' && count%2 == 1:
			name = token.String()
		case name == "type" && token.String() == "text": // the wrapping of MCP content
		case kind == '"' && token.String() != "", kind == '0', kind == 't':
			values = append(values, value{name, token.String()})
		}
	}
}
