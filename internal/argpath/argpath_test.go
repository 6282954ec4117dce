package argpath

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// summary lists the texts found, with "!" after each that may be rewritten.
func summary(values []Value, err error) string {
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, v := range values {
		if v.Rewrite {
			v.Text += "!"
		}
		texts = append(texts, v.Text)
	}
	return strings.Join(texts, " ")
}

func TestSelect(t *testing.T) {
	for _, c := range []struct{ selectors, args, want string }{
		{"path", ``, ""},
		{"path", `{"path":null,"other":"x"}`, ""},
		{"path", `{"p\u0061th":"\u0061"}`, "a!"},
		{"source destination", `{"destination":"b","source":"a"}`, "a! b!"},
		{"paths", `{"paths":["a",["b"]]}`, "a! b!"},
		{"paths[] paths", `{"paths":"a"}`, "a!"},
		{"files[].name", `{"files":[{"name":"a","text":"x"},{"name":"b"},{}]}`, "a! b!"},
		{"files[].name", `{"files":["a"]}`, "a"},
		{"a.b", `{"a":{"b":"x"},"a.b":"y"}`, "x! y!"},
		{"path", `{"path":"[id]/page"}`, "[id]/page!"},

		{"paths", `{"paths":" [\"a\"]"}`, ` ["a"] a`},
		{"files[].name", `{"files":"[{\"name\":\"a\"}]"}`, "a"},
		{"paths", `{"paths":"[\"a\",NaN]"}`, `argument "paths" holds JSON that servers could read in different ways`},
		{"f.name", `{"f":"{\"name\":\"a\",\"name\":\"b\"}"}`, `argument "f.name" holds JSON that servers could read in different ways`},

		{"path", `{"path":7}`, `argument "path" is not text`},
		{"path", `{"path":{"a":"b"}}`, `argument "path" is not text`},
		{"paths", `{"paths":["a",true]}`, `argument "paths" is not text`},
		{"path", `{"path":"a","PATH":"b"}`, `argument "PATH" differs from "path" only in letter case`},
		{"f.source", `{"f":{"ſource":"b"}}`, `argument "ſource" differs from "source" only in letter case`},
		{"p", `{"p":` + strings.Repeat("[", 999) + `"a"` + strings.Repeat("]", 999) + `}`, "a!"},
		{"p", `{"p":` + strings.Repeat("[", 999) + `"` + strings.Repeat("a", 1<<20) + `"` + strings.Repeat("]", 999) + `}`, "the arguments are too large and deeply nested to search"},
		{"p", `{"p":[` + strings.Repeat(`"a",`, maxValues) + `"a"]}`, "the call has over 10000 values to check"},
	} {
		if got := summary(Select(rawjson.Of([]byte(c.args)), strings.Fields(c.selectors)...)); got != c.want {
			t.Errorf("%s in %.80s: got %.80q, want %q", c.selectors, c.args, got, c.want)
		}
	}
}

func TestInfer(t *testing.T) {
	for args, want := range map[string]string{
		`{"path":"a","content":"b","deep":[{"outputDir":"c"}],"cwd":""}`: "a c",
		`{"files":["a",{"name":"x","file_path":"b"}]}`:                   "a b",
		`{"x":["file:///a"," FILE:/b","\u0066ile:///c","file: d",""]}`:   "file:///a  FILE:/b file:///c",
		`{"paths":"[\"a\"]"}`:                      `["a"] a`,
		`{"content":"{\"path\":\"/etc\"}"}`:        "",
		`{"max_files":3,"source":1,"is_dir":true}`: "",
		`{"path":3}`: `argument "path" is not text`,
	} {
		if got := summary(Infer(rawjson.Of([]byte(args)))); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq("path PATH paTh paths repo_path filePath file-path path2 file fileName input_file_name dir directories cwd source destination root") {
		if !NamesPath(name) {
			t.Errorf("%s is not taken for a path", name)
		}
	}
	for name := range strings.FieldsSeq("name content xpath profile resource path_style direction square_root") {
		if NamesPath(name) {
			t.Errorf("%s is taken for a path", name)
		}
	}
	for selector, want := range map[string]bool{"a": true, "a[].b": true, "a[][]": true, "": false, "a.": false, "a[0]": false, "*": false} {
		if Valid(selector) != want {
			t.Errorf("Valid(%q) is not %v", selector, want)
		}
	}
}

func TestIsLocal(t *testing.T) {
	for uri, want := range map[string]bool{
		"file:///a": true, "FILE:a": true, " file:///a": true, "fi\tle:///a": true, "/a:b": true, "../a": true, "../a:b": true,
		"memory://graph": false, "git+ssh://a/b": false, "urn:a": false,
	} {
		if IsLocal(uri) != want {
			t.Errorf("IsLocal(%q) is not %v", uri, want)
		}
	}
}

// Whatever a server decodes as a path must have been found, and after the
// rewritable values are replaced it must decode no other.
func FuzzSelect(f *testing.F) {
	for _, seed := range []string{
		`{"path":"a","files":[{"name":"b"},{"name":null}]}`,
		`{"Path":"a"}`,
		`{"p\u0061th":"\ud800","files":"[{\"name\":\"b\"}]"}`,
		`{"path":"[\"a\"]","x":{"dir":"file:///b"}}`,
	} {
		f.Add([]byte(seed))
	}
	decode := func(doc []byte) []string {
		var server struct {
			Path  string
			Files []struct{ Name string }
		}
		json.Unmarshal(doc, &server)
		paths := []string{server.Path}
		for _, file := range server.Files {
			paths = append(paths, file.Name)
		}
		return slices.DeleteFunc(paths, func(p string) bool { return p == "" })
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		args, err := rawjson.Parse(doc)
		if err != nil {
			return
		}
		inferred, _ := Infer(args)
		values, err := Select(args, "path", "files[].name", "path[]")
		for _, v := range slices.Concat(inferred, values) {
			if at := rawjson.Of(doc[v.Start:v.End]); at.Kind() != rawjson.String || v.Rewrite && at.Text() != v.Text {
				t.Fatalf("%+v is not where it is said to be", v)
			}
		}
		if err != nil {
			return
		}
		var edits []rawjson.Edit
		judged := map[string]bool{"/checked": true}
		for _, v := range values {
			if v.Rewrite {
				edits = append(edits, rawjson.Edit{Start: v.Start, End: v.End, With: rawjson.Quote("/checked")})
			} else {
				judged[v.Text] = true
			}
		}
		sent := rawjson.Splice(doc, edits)
		if _, err := rawjson.Parse(sent); err != nil {
			t.Fatalf("%s became %s: %v", doc, sent, err)
		}
		for _, path := range decode(sent) {
			if !judged[path] {
				t.Fatalf("a server reads %q in %s, which was not judged", path, sent)
			}
		}
	})
}
