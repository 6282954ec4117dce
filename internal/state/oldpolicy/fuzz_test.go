package oldpolicy

import (
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// Paths and texts come back byte for byte, from a call's file and from the document, and an
// absent file stays apart from an empty one. No torn or foreign line loses a file of the call.
func FuzzCallFile(f *testing.F) {
	f.Add("/policy \xff\"\\.toml", []byte("a\x00\xff"), false, []byte(`{"files":{"/other":"YQ`))
	f.Add("/\n\u2028", []byte{}, false, []byte("{\"files\":{\"\\\\x\":null}}\n"))
	f.Add("", []byte{}, true, []byte("{\"files\":{\"/other\":null}}\nnull\n"))
	keys := f.TempDir()
	f.Fuzz(func(t *testing.T, path string, text []byte, absent bool, tail []byte) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		text = append([]byte{}, text...)
		if absent {
			text = nil
		}
		s := Open(keys)
		s.file.NoSync = true
		check := func(from string) {
			t.Helper()
			files, err := Open(keys).Read()
			must(err)
			if texts := files.Texts()[path]; len(files) != 1 || len(texts) != 1 || !smallfile.Same(texts[0], text) {
				t.Fatalf("%s gives %q with %#v back as %#v", from, path, text, files)
			}
		}
		must(os.RemoveAll(s.file.Path))
		must(s.Begin(path, "1", lineage.Process{}, map[string][]byte{path: text}))
		check("the call's file")

		name := s.callPath(path, "1")
		began, _, err := readCall(name)
		must(err)
		line, err := os.ReadFile(name)
		must(err)
		must(os.WriteFile(name, append(line, tail...), 0o600))
		later, ok, err := readCall(name)
		if _, kept := later.Files[path]; err != nil || !ok || !kept || later.ID != "1" || !later.Began.Equal(began.Began) {
			t.Fatalf("with %q after it, the call is %+v: %v", tail, later, err)
		}

		must(os.Remove(name))
		must(s.save(began.versions()))
		check("the document")
	})
}
