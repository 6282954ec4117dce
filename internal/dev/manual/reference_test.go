package manual

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/ledger"
)

// matches returns the first group of each match, sorted, once each.
func matches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// commands follows the program's help down from command, and notes the flags of each one that acts.
func commands(r *reader, command string, flags map[string][]string) {
	help := r.run(command + " --help")
	_, options, _ := strings.Cut(help, "OPTIONS:\n")
	list := strings.Join(matches(`(?s)\nCOMMANDS:\n(.*?)\n\n`, help), "")
	if list == "" || command == "grit" {
		flags[command] = slices.DeleteFunc(matches(`(?m)^ +(--?[\w-]+)`, options), func(f string) bool { return f == "--help" })
	}
	for _, name := range matches(`(?m)^ +(\w+)  `, list) {
		commands(r, command+" "+name, flags)
	}
}

func TestCommandsAndFlags(t *testing.T) {
	page := read(t, top, "man/grit.1.md")
	built := map[string][]string{}
	commands(newReader(t), "grit", built)
	for _, flag := range built["grit"] {
		if !strings.Contains(page, "`"+flag) {
			t.Errorf("grit(1) lacks %s", flag)
		}
	}
	delete(built, "grit")

	described := map[string][]string{}
	for _, terms := range matches("(?m)^(`grit .*)\n: ", page) {
		for _, usage := range matches("`(.*?)`", terms) {
			described[matches(`^(grit(?: [a-z]+)+)`, usage)[0]] = matches(`[ \[{](--?\w[\w-]*)`, usage)
		}
	}
	for command, flags := range built {
		if listed, ok := described[command]; !ok {
			t.Errorf("grit(1) lacks %s", command)
		} else if !slices.Equal(listed, flags) {
			t.Errorf("%s takes %v, and grit(1) lists %v", command, flags, listed)
		}
	}
	for command := range described {
		if _, ok := built[command]; !ok {
			t.Errorf("grit(1) describes %s, which is no command", command)
		}
	}
}

// wantTerms checks that a page has each of the names as code.
func wantTerms(t *testing.T, page string, names []string) {
	t.Helper()
	if len(names) == 0 {
		t.Fatal("there is nothing to look for")
	}
	text := read(t, top, "man", page)
	for _, name := range names {
		if !strings.Contains(text, "`"+name+"`") {
			t.Errorf("%s lacks `%s`", page, name)
		}
	}
}

func TestSteps(t *testing.T) {
	wantTerms(t, "grit.1.md", matches(`c\.(?:step|always)\("(\w+)"`, read(t, top, "wrap/gate.go")))
}

func TestVariables(t *testing.T) {
	var names []string
	must(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		// Nothing under internal/dev is linked into grit.
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "internal/dev/") {
			names = append(names, matches(`"(GRIT_[A-Z_]*[A-Z])"`, read(t, path))...)
		}
		return err
	}))
	wantTerms(t, "grit.1.md", names)
}

func TestLogFields(t *testing.T) {
	r := newReader(t)
	r.makeHistory()
	var entry map[string]any
	must(t, json.Unmarshal([]byte(r.run("grit log --json")), &entry))
	wantTerms(t, "grit.1.md", slices.Collect(maps.Keys(entry)))
}

func TestRecordFields(t *testing.T) {
	var names []string
	for field := range reflect.TypeFor[ledger.Record]().Fields() {
		if name := field.Tag.Get("json"); name != "-" && name != "" {
			names = append(names, name)
		}
	}
	wantTerms(t, "grit-formats.5.md", names)
}
