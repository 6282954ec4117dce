package manual

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The examples under one heading run in order, in one new project. The
// language of each says what it is:
//
//	toml, cedar  the project's policy, which must load
//	json         a client's configuration, whose servers must be wrapped
//	sh           commands that must succeed, in a project that has seen a call
//	console      commands after "$ ", and what they print
//	text         not an example
func TestExamples(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(top, "man", "*.md"))
	must(t, err)
	for _, page := range append(pages, filepath.Join(top, "README.md")) {
		for heading, list := range examples(read(t, page)) {
			t.Run(filepath.Base(page)+"/"+heading, func(t *testing.T) {
				t.Parallel()
				r := newReader(t)
				for _, e := range list {
					r.follow(e)
				}
			})
		}
	}
}

type example struct{ language, text string }

// examples returns the fenced blocks of a page, by the heading above them.
func examples(page string) map[string][]example {
	found, heading := map[string][]example{}, ""
	for _, m := range regexp.MustCompile("(?ms)^#+ ([^\n]*)|^```(\\w*)\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		if m[1] != "" {
			heading = m[1]
		} else if m[2] != "text" {
			found[heading] = append(found[heading], example{m[2], m[3]})
		}
	}
	return found
}

func (r *reader) follow(e example) {
	switch e.language {
	case "cedar":
		r.write("rules.cedar", e.text)
		r.follow(example{"toml", `cedar = "rules.cedar"`})
	case "toml":
		r.write(".grit/policy.toml", e.text)
		r.want("grit doctor || true", `(?m)^ok +policy:`)
	case "json":
		r.write(".mcp.json", e.text)
		r.want("grit install --dry-run", `already wrapped\n\nNothing to wrap`)
		r.run("grit doctor")
	case "sh":
		if strings.Contains(e.text, "jq ") {
			if _, err := exec.LookPath("jq"); err != nil {
				r.t.Skip("jq is not installed")
			}
		}
		r.makeHistory()
		r.run(e.text)
	case "console":
		r.replay(e.text)
	default:
		r.t.Errorf("cannot check a block in the language %q:\n%s", e.language, e.text)
	}
}

// replay types a transcript's commands into one shell, and compares what each prints.
func (r *reader) replay(transcript string) {
	const mark = "\n$ "
	steps := strings.Split("\n"+transcript, mark)[1:]
	script := "set +e\n"
	for _, step := range steps {
		command, _, _ := strings.Cut(step, "\n")
		script += "printf '" + mark + "'\n" + command + "\n"
	}
	printed := strings.Split(r.run(script+"true"), mark)[1:]
	for i, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		if want, got := r.essence(shown), r.essence(printed[i]); !slices.Equal(got, want) {
			r.t.Errorf("$ %s\nprints %q\n  not %q", command, got, want)
		}
	}
}

// essence returns the lines of some output, less what depends on the time, the place and the host.
func (r *reader) essence(output string) []string {
	output = strings.ReplaceAll(output, r.project, "/tmp/project")
	output = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`).ReplaceAllString(output, "TIME")
	output = regexp.MustCompile(`(?m)^grit: .*sandbox.*cannot enforce.*$`).ReplaceAllString(output, "")
	return strings.FieldsFunc(output, func(c rune) bool { return c == '\n' })
}

func TestCheckByHandSeesTampering(t *testing.T) {
	const heading = "Checking the chain without grit"
	check := examples(read(t, top, "man/grit-formats.5.md"))[heading][0]
	for _, edit := range []string{"2s/write/read/", "$s/ok/error/", "$d"} {
		r := newReader(t)
		r.follow(check)
		r.run("sed '" + edit + "' .grit/audit/000001.jsonl > edited; mv edited .grit/audit/000001.jsonl")
		if output, err := r.try(check.text); err == nil {
			t.Errorf("the check passes after sed %s:\n%s", edit, output)
		}
	}
}
