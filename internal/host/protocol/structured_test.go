package protocol

import (
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

func TestWithStructuredWarning(t *testing.T) {
	const (
		line   = `[W (this line is grit's, and no part of the data)]\n`
		closed = `{"additionalProperties":false,"properties":`
	)
	for _, c := range []struct{ schema, content, want string }{
		{``, `{"a":1}`, `{"grit_warning":"W","a":1}`},
		{`{"type":"object"}`, `{ }`, `{"grit_warning":"W" }`},
		{`{"additionalProperties":{"type":"string"}}`, `{"grit_warning":"all is well"}`, `{"grit_warning":"W"}`},
		{`{"additionalProperties":{"type":"number"},"properties":{"a":{}}}`, `{"a":"x"}`, `{"a":"@x"}`},
		{closed + `{"a":{},"b":{"maxLength":9},"c":{"format":"date"},"d":{"enum":["long one"]},"fileId":{}}}`,
			`{"a":"x","b":"long one","c":"2031-01-01","d":"long one","fileId":"a long one"}`, `{"a":"@x","b":"long one","c":"2031-01-01","d":"long one","fileId":"a long one"}`},
		{closed + `{"rows":{"items":{"$ref":"#/$defs/r"}}},"$defs":{"r":{"properties":{"t":{"anyOf":[{"type":"string"},{"type":"null"}]}}}}}`,
			`{"rows":[{"t":null},{"t":"a"},{"t":"abc"}]}`, `{"rows":[{"t":null},{"t":"a"},{"t":"@abc"}]}`},
		{`{"type":"string"}`, `"a"`, `"@a"`},
		{"unknown", `{"a":"some long text"}`, `{"a":"@some long text"}`},
		{"unknown", `{"a":"2031-01-01"}`, `{"grit_warning":"W","a":"2031-01-01"}`},
		{closed + `{"n":{"type":"number"}}}`, `{"n":1}`, ``},
		{`{"$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/a"}}}`, `{"a":"x"}`, ``},
		{`{"oneOf":[{},{}]}`, `{"a":"x"}`, ``},
	} {
		schema, known := c.schema, c.schema != "unknown"
		if !known {
			schema = ""
		}
		out := WithStructuredWarning([]byte(`{"content":[],"structuredContent":`+c.content+`}`), "W", []byte(schema), known)
		result, err := rawjson.Parse(out)
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		failed := result.Get("isError").Kind() == rawjson.True
		if got := string(result.Get("structuredContent").Bytes()); got != strings.Replace(c.want, "@", line, 1) || failed != (c.want == "") {
			t.Errorf("%s under %s gave %s", c.content, c.schema, out)
		}
		if quoted := rawjson.Quote(c.content); failed && !strings.Contains(string(out), string(quoted[1:])) {
			t.Errorf("the content is lost: %s", out)
		}
	}
}
