package tomltree

import (
	"bytes"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// The tree has what the library's decoder finds, and each place holds what is said to be there.
func FuzzParse(f *testing.F) {
	f.Add([]byte("a = 'x' # c\r\n[b.\"c d\"]\r\ne . f = [ [1], {g = \"\"\"\nh\"\"\"}, ]\r\n"))
	f.Add([]byte("[[a]]\nb = 1979-05-27\n[a.c]\n[[a.d]]\n[[a]]\n'[' = []\ne = {f.g = [true, 1.5]}"))
	f.Fuzz(func(t *testing.T, doc []byte) {
		var want map[string]any
		top, err := Parse("f", doc)
		if libraryErr := toml.Unmarshal(doc, &want); (err == nil) != (libraryErr == nil) {
			t.Fatalf("got %v, and the library %v", err, libraryErr)
		}
		if err == nil {
			checkValue(t, top, want)
			checkPlaces(t, doc, top)
		}
	})
}

func checkValue(t *testing.T, n *Node, want any) {
	same := n != nil
	switch want := want.(type) {
	case map[string]any:
		same = same && n.Kind == Table && len(n.Children) == len(want)
		for key, member := range want {
			checkValue(t, n.Get(key), member)
		}
	case []any:
		same = same && n.Kind == Array && len(n.Children) == len(want)
		for i := 0; same && i < len(want); i++ {
			checkValue(t, n.Children[i], want[i])
		}
	case string:
		same = same && n.Kind == String && n.Text == want
	default:
		same = same && n.Kind > String
	}
	if !same {
		t.Fatalf("got %+v, want %#v", n, want)
	}
}

func checkPlaces(t *testing.T, doc []byte, n *Node) {
	if n.End > 0 {
		var alone map[string]any
		pair := "v = " + string(doc[n.Start:n.End])
		if err := toml.Unmarshal([]byte(pair), &alone); err != nil || !strings.ContainsAny(pair[len(pair)-1:], `"']`) {
			t.Fatalf("%+v is not at %q: %v", n, pair, err)
		}
		checkValue(t, n, alone["v"])
	}
	if n.KeyStart > 0 && n.Line != 1+bytes.Count(doc[:n.KeyStart], []byte("\n")) {
		t.Fatalf("%+v has the wrong line", n)
	}
	for _, child := range n.Children {
		checkPlaces(t, doc, child)
	}
}
