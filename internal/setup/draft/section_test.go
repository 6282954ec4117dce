package draft

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/policy"
)

func TestPathsFromSchemas(t *testing.T) {
	const text = `{"type":"string"}`
	for _, c := range []struct {
		schema string
		want   []string // nil if paths are left to inference
	}{
		{`{"properties":{}}`, []string{}},
		{`{"properties":{"query":` + text + `,"max_files":{"type":"integer"},"source":{"enum":["a"]}}}`, []string{}},
		{`{"properties":{"filePath":{"anyOf":[` + text + `,{"type":"null"}]},"dirs":{"type":"array","items":` + text + `}}}`, []string{"dirs[]", "filePath"}},
		{`{"properties":{"files":{"type":"array","items":{"$ref":"#/$defs/f"}}},"$defs":{"f":{"properties":{"path":` + text + `}}}}`, []string{"files[].path"}},
		{`{"properties":{"source":{"type":"string","description":"The file to copy"}}}`, []string{"source"}},
		{`{"properties":{"source":{"type":"string","description":"A language"}}}`, nil},
		{`{"properties":{"path":` + text + `,"uri":` + text + `}}`, nil},
		{`{"properties":{"path":` + text + `,"options":{"type":"object"}}}`, nil},
		{`{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}}}`, nil},
		{`{"type":"object"}`, nil},
		{`null`, nil},
	} {
		tool := &mcp.Tool{Name: "t"}
		if err := json.Unmarshal([]byte(c.schema), &tool.InputSchema); err != nil {
			t.Fatal(err)
		}
		if got := inspect(tool); got.unsure != (c.want == nil) || !got.unsure && !slices.Equal(got.paths, c.want) {
			t.Errorf("%s: paths %q, unsure %t; want %q", c.schema, got.paths, got.unsure, c.want)
		}
	}
}

// Whatever a server says, its section declares the tools it listed, and no more.
func TestServersWordsStayText(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	p, err := project.Find(t.TempDir(), project.Options{})
	if err != nil {
		t.Fatal(err)
	}
	pieces := []string{"a", "b", "*", "?", "[", "]", "{", "}", ",", `\`, `"`, "'", ".", "/", "#", " ", "\n", "\r", "\x1b", "\x7f", "\u202e", "é", "\n[servers.x]\n"}
	words := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5), func(s []string) string { return strings.Join(s, "") })
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		os.RemoveAll(p.Path())
		load := func() *policy.Policy {
			rules, err := policy.Load(policy.Options{Root: p.Root, Home: p.Home})
			if err != nil {
				t.Fatal(err)
			}
			return rules
		}
		launch := policy.Launch{Name: words.Draw(t, "server"), Command: []string{"x"}}
		names := rapid.SliceOfNDistinct(words, 1, 3, rapid.ID).Draw(t, "tools")
		var tools []*mcp.Tool
		for _, name := range names {
			schema := map[string]any{"properties": map[string]any{words.Draw(t, "argument") + "_path": map[string]any{"type": "string"}}}
			tools = append(tools, &mcp.Tool{Name: name, Description: words.Draw(t, "description"), InputSchema: schema})
		}
		section, err := New(load(), launch, tools)
		if err != nil {
			t.Fatal(err)
		}
		if err := section.Save(p); err != nil {
			t.Fatalf("%v\n%s", err, section)
		}
		rules := load()
		server := rules.Server(launch)
		if len(rules.Servers()) != 1 || len(server.Tools) != len(names) || strings.ContainsAny(section.String(), "\r\x1b\x7f\u202e") {
			t.Fatalf("servers %q and %d tools from:\n%s", rules.Servers(), len(server.Tools), section)
		}
		for _, name := range append(slices.Clone(names), "a", "ab", words.Draw(t, "other")) {
			if entry, _ := server.Tool(name); (entry != nil) != slices.Contains(names, name) {
				t.Fatalf("the entry for %q is %v in:\n%s", name, entry, section)
			}
		}
	})
}
