package draft

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// maxSchemas bounds the walk of a schema whose references branch or loop.
const maxSchemas = 500

// arguments are what a tool's input schema shows.
//
// Listing paths turns inference off, and has each relative value rewritten. So
// where a list could miss a path, or could name something that is not one, the
// tool is unsure and gets none.
type arguments struct {
	paths  []string
	unsure bool
	url    bool

	tool    *mcp.Tool
	root    rawjson.Value
	visited int
}

func inspect(tool *mcp.Tool) arguments {
	schema, _ := json.Marshal(tool.InputSchema) // it was decoded from JSON
	a := arguments{tool: tool, root: rawjson.Of(schema)}
	a.walk(a.root, "", "")
	return a
}

// walk visits the schema of the value at selector, whose nearest key is name.
func (a *arguments) walk(schema rawjson.Value, selector, name string) {
	if a.visited++; a.visited > maxSchemas {
		a.unsure = true
		return
	}
	composed := false
	if ref := schema.Get("$ref").Text(); ref != "" {
		target := a.root
		for part := range strings.SplitSeq(strings.TrimPrefix(ref, "#/"), "/") {
			target = target.Get(part)
		}
		a.walk(target, selector, name)
		composed = true
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for choice := range schema.Get(keyword).Elements() {
			a.walk(choice, selector, name)
			composed = true
		}
	}
	for key, property := range schema.Get("properties").Members() {
		a.unsure = a.unsure || strings.ContainsAny(key.Text(), ".[]")
		a.walk(property, strings.TrimPrefix(selector+"."+key.Text(), "."), key.Text())
	}

	kind, extra := string(schema.Get("type").Bytes()), schema.Get("additionalProperties").Kind()
	switch {
	case extra == rawjson.True || extra == rawjson.Object:
		a.unsure = true
	case composed, schema.Get("properties").Kind() == rawjson.Object:
	case schema.Get("enum").Kind() != rawjson.Absent, schema.Get("const").Kind() != rawjson.Absent:
	case strings.Contains(kind, "array"):
		a.walk(schema.Get("items"), selector+"[]", name)
	case strings.Contains(kind, "string"):
		a.text(schema, selector, name)
	case kind == "" || strings.Contains(kind, "object"):
		a.unsure = a.unsure || extra != rawjson.False
	}
}

func (a *arguments) text(schema rawjson.Value, selector, name string) {
	lower, format := strings.TrimSuffix(strings.ToLower(name), "s"), schema.Get("format").Text()
	switch {
	case strings.HasSuffix(lower, "url") || strings.HasSuffix(lower, "uri") || strings.HasPrefix(format, "ur"):
		a.url, a.unsure = true, true // it may be a file:// one
	case !argpath.NamesPath(name) && !strings.HasSuffix(format, "path"):
	// A "source" may as well be a language or a node of a graph.
	case !argpath.Valid(selector), !mentionsFiles(name, format, schema.Get("description").Text(), a.tool.Name, a.tool.Description):
		a.unsure = true
	case !slices.Contains(a.paths, selector):
		a.paths = append(a.paths, selector)
	}
}

func mentionsFiles(texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, " "))
	return slices.ContainsFunc([]string{"path", "file", "dir", "folder", "cwd"}, func(word string) bool { return strings.Contains(all, word) })
}
