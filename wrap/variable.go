package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/relay/rpc"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/ledger"
)

const variablePrefix = "var://"

// keepAsVariable stores the result's text, or if it has none its structured
// content, and gives the agent a reference to it.
func (c *Call) keepAsVariable(label state.Label) error {
	fields, err := readResult(rawjson.Of(c.result))
	if err != nil {
		return err
	}
	var blocks []string
	for block := range fields.content.Elements() {
		for _, text := range []rawjson.Value{block.Get("text"), block.Get("resource").Get("text")} {
			if text.Kind() == rawjson.String {
				blocks = append(blocks, text.Text())
			}
		}
	}
	value := rawjson.Quote(strings.Join(blocks, "\n"))
	if blocks == nil && present(fields.structured) {
		value = fields.structured.Bytes()
	}
	id, err := c.gate.state.Put(state.Value{Agent: c.gate.agent, Label: label, JSON: value})
	more := ""
	if fields.isError.Kind() == rawjson.True {
		more = `,"isError":true`
	}
	c.result = textResult(variablePrefix+id, more)
	return err
}

func variableText(v state.Value) string {
	if value := rawjson.Of(v.JSON); value.Kind() == rawjson.String {
		return value.Text()
	}
	return string(v.JSON)
}

// expandVariables replaces a string that is a reference by its value, and a
// reference inside a longer string by the value's text.
func (c *Call) expandVariables() error {
	if !bytes.Contains(c.judged, []byte("var:")) {
		return nil
	}
	var edits []rawjson.Edit
	size := len(c.judged)
	lookUp := func(id string) (state.Value, error) {
		v, err := c.gate.state.Get(c.gate.agent, id)
		if size += len(v.JSON); size > rpc.MaxLine || len(c.variables) == maxRemembered {
			err = hint.With(errors.New("the variables come to more than 64 MiB, or 1,024 references"), "pass fewer in one call")
		}
		c.variables = append(c.variables, v)
		return v, err
	}
	for s := range rawjson.Of(c.judged).Strings() {
		text := s.Text()
		if s.IsKey() || !strings.Contains(text, variablePrefix) {
			continue
		}
		value, err := expand(text, lookUp)
		if err != nil {
			c.variables = nil // no value is in the arguments, so the reason can be told
			return err
		}
		if value != nil {
			edits = append(edits, s.Replace(value))
		}
	}
	c.judged = rawjson.Splice(c.judged, edits)
	return nil
}

// expand returns the JSON to put in the place of text, or nil if it holds no reference.
func expand(text string, lookUp func(id string) (state.Value, error)) ([]byte, error) {
	if id, ok := strings.CutPrefix(text, variablePrefix); ok && len(id) <= state.ValueIDLen && !strings.ContainsAny(id, " \n") {
		v, err := lookUp(id)
		return v.JSON, err
	}
	parts, found := strings.Split(text, variablePrefix), false
	for i, part := range parts[1:] {
		id := part[:min(len(part), state.ValueIDLen)]
		if len(id) < state.ValueIDLen || strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
			parts[i+1] = variablePrefix + part
			continue
		}
		v, err := lookUp(id)
		if err != nil {
			return nil, err
		}
		parts[i+1], found = variableText(v)+part[len(id):], true
	}
	if !found {
		return nil, nil
	}
	return rawjson.Quote(strings.Join(parts, "")), nil
}

// conceals reports whether the call has handled a value that the agent may only
// pass on. Whatever a hook or the server wrote about it may then quote that value.
func (c *Call) conceals() bool { return len(c.variables) > 0 || c.tool.Variable && c.ID != "" }

// detail returns words that may quote such a value, or else where a person can read them.
func (c *Call) detail(words string) string {
	if c.conceals() {
		return fmt.Sprintf("see `grit show %s`", c.ID)
	}
	return c.gate.mask(words)
}

func (c *Call) withholdReason(r *Refusal) {
	if !c.conceals() || !r.quoting {
		return
	}
	r.Reason = fmt.Sprintf("the %s step stopped it, for a reason that may quote a variable", r.Step)
	if r.rule != "" {
		r.Reason += " (" + r.rule + ")"
	}
	if r.outcome != ledger.Held {
		r.advice = fmt.Sprintf("a person can read the reason with `grit show %s`", r.ID)
	}
}
