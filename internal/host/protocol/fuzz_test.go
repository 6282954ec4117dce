package protocol

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// grit reads a result as a lenient client does, and a warning gets into it with nothing lost.
func FuzzResult(f *testing.F) {
	f.Add(`"structuredContent":{"rows":[{"t":"a b c"}],"id":"x"}`, `{"additionalProperties":false,"properties":{"rows":{"items":{"$ref":"#/$defs/r"}}},"$defs":{"r":{"anyOf":[{},{"type":"null"}]}}}`, true)
	f.Add(`"isError":true,"structuredContent":{ "grit_warning":1 }`, `{"oneOf":[]}`, true)
	f.Add(`"structuredC\u006fntent":[1],"TaskId":"a"`, ``, false)
	f.Fuzz(func(t *testing.T, members, schema string, known bool) {
		doc := []byte(`{"content":[],` + members + `}`)
		v, err := rawjson.Parse(doc)
		if err != nil {
			return
		}
		before, err := ReadResult(v)
		if err != nil {
			return
		}
		var client struct{ Content, StructuredContent, IsError, TaskID json.RawMessage }
		if err := json.Unmarshal(doc, &client); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(client.Content, before.Content.Bytes()) || !bytes.Equal(client.StructuredContent, before.Structured.Bytes()) ||
			!bytes.Equal(client.IsError, before.IsError.Bytes()) || !bytes.Equal(client.TaskID, before.TaskID.Bytes()) {
			t.Fatalf("a client reads %s as %s", doc, client)
		}

		if _, err := rawjson.Parse([]byte(schema)); err != nil {
			schema = ""
		}
		const warning = "take care"
		out := WithStructuredWarning(doc, warning, []byte(schema), known)
		after, err := rawjson.Parse(out)
		if err != nil {
			t.Fatalf("%s became %s: %v", doc, out, err)
		}
		warned := bytes.Contains(after.Get("structuredContent").Bytes(), []byte(warning))
		failed := after.Get("isError").Kind() == rawjson.True && !after.Get("structuredContent").Present()
		if before.Structured.Present() != (warned || failed) && before.IsError.Kind() != rawjson.True {
			t.Fatalf("%s under %s became %s", doc, schema, out)
		}
		if warned && before.Structured.Get(warningKey).Kind() == rawjson.Absent {
			checkTextsKept(t, before.Structured, after.Get("structuredContent"))
		}
	})
}

func checkTextsKept(t *testing.T, before, after rawjson.Value) {
	var all strings.Builder
	for text := range after.Strings() {
		all.WriteString(text.Text())
	}
	for text := range before.Strings() {
		if !strings.Contains(all.String(), text.Text()) {
			t.Fatalf("%s became %s", before.Bytes(), after.Bytes())
		}
	}
}
