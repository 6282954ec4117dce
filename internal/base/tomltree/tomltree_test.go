package tomltree_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/tomltree"
)

const doc = `# A comment.
a.b = 'one'
list = [
  "x", # [not this]
  2,
]
[t]
inline = { deep."k" = [true] }
[[hooks]]
when = 1.5
[[hooks]]
when = 2020-01-01
`

func TestPlaces(t *testing.T) {
	for _, doc := range []string{doc, strings.ReplaceAll(doc, "\n", "\r\n"), strings.TrimSpace(doc)} {
		top, err := tomltree.Parse("f", []byte(doc))
		if err != nil {
			t.Fatal(err)
		}
		inner := top.Get("t").Get("inline").Get("deep").Get("k")
		for _, c := range []struct {
			node        *tomltree.Node
			kind        tomltree.Kind
			place, span string
		}{
			{top.Get("a").Get("b"), tomltree.String, "f:2", "'one'"},
			{top.Get("list").Children[0], tomltree.String, "f:4", `"x"`},
			{top.Get("list").Children[1], tomltree.Integer, "f:5", ""},
			{top.Get("t"), tomltree.Table, "f:7", ""},
			{inner, tomltree.Array, "f:8", "[true]"},
			{top.Get("hooks").Children[0].Get("when"), tomltree.Float, "f:10", ""},
			{top.Get("hooks").Children[1].Get("when"), tomltree.Time, "f:12", ""},
		} {
			n := c.node
			if n.Kind != c.kind || n.Place() != c.place || doc[n.Start:n.End] != c.span {
				t.Errorf("%s: kind %d at %s, spanning %q; want %d, %s, %q", n.Key, n.Kind, n.Place(), doc[n.Start:n.End], c.kind, c.place, c.span)
			}
		}
		if prefix := doc[inner.PairStart:inner.KeyStart]; prefix != "deep." || !inner.Inline {
			t.Errorf("the inline pair has the prefix %q, and Inline is %v", prefix, inner.Inline)
		}
		if top.Get("T") != nil || top.Get("none").Get("x").Members() != nil {
			t.Error("a key that is not there was found")
		}
	}
}

func TestFaultsHaveALine(t *testing.T) {
	for _, doc := range []string{"a = 1\nb = \n", "a = 1\na = 2\n", "a = 1\nb\u00a0= 2\n"} {
		_, err := tomltree.Parse("f", []byte(doc))
		if at, ok := errors.AsType[*tomltree.SyntaxError](err); !ok || at.Line != 2 {
			t.Errorf("%q: got %v, want a fault on line 2", doc, err)
		}
	}
}
