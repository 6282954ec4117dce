package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/host/protocol"
	"github.com/grit-mcp/grit/internal/state"
)

const (
	variablePrefix = "var://"
	maxVariables   = 1024 // in one call
)

// keepAsVariable stores the result's text, or if it has none its structured
// content, and gives the agent a reference to it.
func (c *completion) keepAsVariable(label state.Label) error {
	fields, err := protocol.ReadResult(rawjson.Of(c.result))
	if err != nil {
		return err
	}
	var blocks []string
	for block := range fields.Content.Elements() {
		for _, text := range []rawjson.Value{block.Get("text"), block.Get("resource").Get("text")} {
			if text.Kind() == rawjson.String {
				blocks = append(blocks, text.Text())
			}
		}
	}
	value := rawjson.Quote(strings.Join(blocks, "\n"))
	if blocks == nil && fields.Structured.Present() {
		value = fields.Structured.Bytes()
	}
	id, err := c.gate.project.State.Put(state.Value{Agent: c.gate.agent, Label: label, JSON: value})
	more := ""
	if fields.IsError.Kind() == rawjson.True {
		more = `,"isError":true`
	}
	c.result = protocol.TextResult(variablePrefix+id, more)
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
func (d *decision) expandVariables() error {
	if d.gate.hooked || !bytes.Contains(d.arguments, []byte("var:")) {
		return nil
	}
	var edits []rawjson.Edit
	size := len(d.arguments)
	lookUp := func(id string) (state.Value, error) {
		v, err := d.gate.project.State.Get(d.gate.agent, id)
		size += len(v.JSON)
		if size > protocol.MaxMessage || len(d.variables) == maxVariables {
			err = hint.With(errors.New("the variables come to more than 64 MiB, or 1,024 references"), "pass fewer in one call")
		}
		d.variables = append(d.variables, v)
		return v, err
	}
	for s := range rawjson.Of(d.arguments).Strings() {
		text := s.Text()
		if s.IsKey() || !strings.Contains(text, variablePrefix) {
			continue
		}
		value, err := expand(text, lookUp)
		if err != nil {
			d.variables = nil // no value is in the arguments, so the reason can be told
			return err
		}
		if value != nil {
			edits = append(edits, s.Replace(value))
		}
	}
	d.arguments = rawjson.Splice(d.arguments, edits)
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
func (r *review) conceals() bool {
	return len(r.variables) > 0 || r.tool.Variable && r.allowed() && !r.gate.hooked
}

// detail returns words that may quote such a value, or else where a person can read them.
func (r *review) detail(words string) string {
	if r.conceals() {
		return fmt.Sprintf("see `grit show %s`", r.id)
	}
	return r.gate.project.Mask(words)
}

// withholdReason takes out of a refusal whatever may quote such a value.
func (r *review) withholdReason(refusal *Refusal) {
	if !r.conceals() || !refusal.quoting {
		return
	}
	refusal.Reason = fmt.Sprintf("the %s step stopped it, for a reason that may quote a variable", refusal.Step)
	if refusal.rule != "" {
		refusal.Reason += " (" + refusal.rule + ")"
	}
	if !refusal.Held() {
		refusal.advice = fmt.Sprintf("a person can read the reason with `grit show %s`", refusal.ID)
	}
}
