package builtin

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host"
)

// An answer is what a hook prints. The zero answer prints nothing, which allows
// a call and leaves the client's own prompts as they are.
type answer struct {
	Decision string   `json:"decision,omitzero"`
	Reason   string   `json:"reason,omitzero"`
	Specific specific `json:"hookSpecificOutput,omitzero"`
}

type specific struct {
	Event      string         `json:"hookEventName"`
	Permission string         `json:"permissionDecision,omitzero"`
	Reason     string         `json:"permissionDecisionReason,omitzero"`
	Output     jsontext.Value `json:"updatedToolOutput,omitzero"`
	Context    string         `json:"additionalContext,omitzero"`
}

func (a answer) encode() []byte {
	if a.Decision == "" && a.Specific.Event == "" {
		return nil
	}
	// It cannot fail: Output is valid JSON, and bad text is allowed.
	line, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return append(line, '\n')
}

func (c *Client) deny(reason string) answer {
	if c.specific {
		return permission("deny", reason)
	}
	return answer{Decision: "deny", Reason: reason}
}

func permission(decision, reason string) answer {
	return answer{Specific: specific{Event: "PreToolUse", Permission: decision, Reason: reason}}
}

// tell adds a note for the model.
func tell(e *event, notes ...string) answer {
	note := strings.Join(notes, "\n")
	if note == "" {
		return answer{}
	}
	return answer{Specific: specific{Event: e.name, Context: note}}
}

// show gives the model the screened output of a tool.
func (c *Client) show(e *event, s host.Screened) answer {
	a := tell(e, s.Warnings...)
	switch {
	case s.Output == nil || c.isFixed(e):
	case c.replaces:
		a.Specific.Event, a.Specific.Output = e.name, s.Output
	default:
		// The model must not take the block for a failure, and run the tool again.
		const lead = "grit: the tool ran; this is its output, with secrets masked:"
		return c.block(strings.Join(slices.Concat([]string{lead, plainText(s.Output)}, s.Warnings), "\n"))
	}
	return a
}

// withhold gives the model a reason in place of a tool's output.
func (c *Client) withhold(e *event, reason string) answer {
	if !c.replaces {
		return c.block(reason)
	}
	a := tell(e, reason)
	if output := c.output(e); output.Present() && !c.isFixed(e) {
		a.Specific.Output = blank(output, reason)
	}
	return a
}

func (c *Client) block(reason string) answer {
	if c.specific {
		return answer{Decision: "block", Reason: reason}
	}
	return answer{Decision: "deny", Reason: reason}
}

// isFixed reports whether the model gets the event's output whatever a hook says.
func (c *Client) isFixed(e *event) bool { return c.momentOf(e.name) == afterFailure }

// plainText returns the text in an output: a string, an MCP result, or a list of parts.
func plainText(output []byte) string {
	v := rawjson.Of(output)
	if v.Kind() == rawjson.String {
		return v.Text()
	}
	parts := v
	if v.Kind() == rawjson.Object {
		parts = v.Get("content")
	}
	var found []string
	for part := range parts.Elements() {
		found = slices.Concat(found, texts(part), texts(part.Get("text")))
	}
	if found == nil {
		return string(output)
	}
	return strings.Join(found, "\n")
}

// blank returns an output in its own shape, as a client wants it, with the reason in place of all that it said.
func blank(output rawjson.Value, reason string) []byte {
	var edits []rawjson.Edit
	var key string
	doc := output.Bytes()
	for s := range rawjson.Of(doc).Strings() {
		switch {
		case s.IsKey():
			key = s.Text()
		case key == "type" || key == "mode" || key == "status": // these tell one shape from another
		case slices.Contains([]string{"", "stdout", "content", "text", "result"}, key):
			edits = append(edits, s.Replace(rawjson.Quote(reason)))
		default:
			edits = append(edits, s.Replace([]byte(`""`)))
		}
	}
	return rawjson.Splice(doc, edits)
}
