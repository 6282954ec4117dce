package wrap

import (
	"bytes"
	"strings"
	"sync"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/recent"
	"github.com/grit-mcp/grit/internal/host/protocol"
)

// maxSchema bounds what is kept for one tool. A larger schema counts as unknown.
const maxSchema = 64 << 10

// outputSchemas remembers the schema that the client was shown for each tool's
// result, since the client rejects a result that grit has made to break it.
type outputSchemas struct {
	mu    sync.Mutex
	shown recent.Map[string, outputSchema]
}

type outputSchema struct {
	text    []byte // empty if the tool has none
	hasURIs bool
}

func outputSchemaOf(definition []byte) outputSchema {
	text := rawjson.Of(definition).Get("outputSchema").Bytes()
	hasURIs := false
	for _, format := range []string{`"uri"`, `"uri-reference"`, `"url"`, `"iri"`, `"iri-reference"`} {
		hasURIs = hasURIs || bytes.Contains(text, []byte(format))
	}
	return outputSchema{bytes.Clone(text), hasURIs}
}

func (s *outputSchemas) note(tool string, definition []byte) {
	schema := outputSchemaOf(definition)
	if len(schema.text) > maxSchema {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown.Put(tool, schema)
}

// warnInStructure repeats the call's warnings inside its structured content.
func (c *completion) warnInStructure() {
	if len(c.warnings) == 0 || c.resource || c.gate.builtin {
		return
	}
	schema, known := c.gate.outputSchema(c.name)
	c.result = protocol.WithStructuredWarning(c.result, warningText(strings.Join(c.warnings, "; and ")), schema.text, known)
}

// keepsURIs reports whether the client checks that strings of this tool's result are URIs.
func (c *completion) keepsURIs() bool {
	if !c.fields.Structured.Present() {
		return false
	}
	schema, _ := c.gate.outputSchema(c.name)
	return schema.hasURIs
}

// outputSchema returns the schema of a tool's result. A client may work from
// the list that another wrapper gave it, and then the pins have the definition.
func (g *Gate) outputSchema(tool string) (schema outputSchema, known bool) {
	g.schemas.mu.Lock()
	schema, known = g.schemas.shown.Get(tool)
	g.schemas.mu.Unlock()
	if known {
		return schema, true
	}
	definition := g.project.Pins.Definition(g.name, tool)
	if _, err := rawjson.Parse(definition); err != nil {
		return outputSchema{}, false
	}
	g.schemas.note(tool, definition)
	return outputSchemaOf(definition), true
}
