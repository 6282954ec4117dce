package draft

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// An addition lands where it is meant to, and all that a person wrote keeps its meaning.
func FuzzAdditions(f *testing.F) {
	f.Add(bom+"version = 1\r\n[snapshot]\r\n  keep = '1d' # why\r\n[servers.a]", "b c", "!out/[x]")
	f.Add("version = 1\nsnapshot.exclude = [ # why\n'a',\n]\nservers.a.pin = 'off'", "b", "big")
	f.Add("snapshot.keep = '1d'\n[[hooks]]", "é", "~")
	f.Fuzz(func(t *testing.T, text, server, path string) {
		top, err := parse("p", text)
		if err != nil || path == "" || !utf8.ValidString(server+"/"+path) {
			return
		}
		file := &File{text: text, top: top}
		exclude := top.Get("snapshot").Get("exclude")
		if file.Has(server) || exclude != nil && (exclude.Kind != tomltree.Array || exclude.End == 0) {
			return // The callers have loaded the policy, and add only a server that it lacks.
		}
		if file.Exclude([]string{path}) != nil || file.DeclareAll(server) != nil || hasListOfTables(top, "snapshot", "servers") {
			return
		}
		got, want := scalars(file.top, ""), scalars(top, "")
		globs := file.top.Get("snapshot").Get("exclude").Members()
		if len(globs) != len(exclude.Members())+1 || strings.ReplaceAll(globs[0].Text, `\`, "") != strings.ReplaceAll(path, `\`, "") {
			t.Fatalf("%q does not exclude %q", file.text, path)
		}
		maps.Copy(want, scalars(globs[0], `"snapshot""exclude"`+strconv.Itoa(len(globs))))
		want[`"servers"`+strconv.Quote(server)+`"pin"`] = "warn"
		if _, _, found := file.declaresAll(server); !found || !maps.Equal(got, want) {
			t.Fatalf("%q became %q", text, file.text)
		}
	})
}

func hasListOfTables(top *tomltree.Node, keys ...string) bool {
	return slices.ContainsFunc(top.Children, func(n *tomltree.Node) bool { return n.Kind == tomltree.Array && slices.Contains(keys, n.Key) })
}

// scalars returns the values below n by their keys. Elements count from the end, since additions go first.
func scalars(n *tomltree.Node, keys string) map[string]string {
	found := map[string]string{}
	for i, child := range n.Children {
		key := strconv.Quote(child.Key)
		if n.Kind == tomltree.Array {
			key = strconv.Itoa(len(n.Children) - i)
		}
		maps.Copy(found, scalars(child, keys+key))
	}
	if n.Kind != tomltree.Table && n.Kind != tomltree.Array {
		found[keys] = n.Text
	}
	return found
}
