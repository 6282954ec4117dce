package manual

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The examples under one heading run in order, in one new project. The
// language of each says what it is:
//
//	toml, cedar  the project's policy, which must load
//	json         a client's configuration, whose servers must be wrapped
//	sh           commands that must succeed; those that name grit, in a project that has seen a call
//	console      commands after "$ ", and what they print, where "..." is any lines
//	text         not an example
//
// A word after the language names a scene, which is played first.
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

func TestEachTaskOpensWithATranscript(t *testing.T) {
	page := read(t, top, "man/grit.1.md")
	tasks := matches(`(?m)^## ([A-Z]+ING\b.*)`, page)
	if len(tasks) == 0 {
		t.Fatal("grit(1) has no task")
	}
	for _, task := range tasks {
		if list := examples(page)[task]; len(list) == 0 || list[0].language != "console" {
			t.Errorf("%s does not open with a transcript", task)
		}
	}
}

type example struct{ language, scene, text string }

// examples returns the fenced blocks of a page, by the heading above them.
func examples(page string) map[string][]example {
	found, heading := map[string][]example{}, ""
	for _, m := range regexp.MustCompile("(?ms)^#+ ([^\n]*)|^```(\\w*) ?([^\n]*)\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		if m[1] != "" {
			heading = m[1]
		} else if m[2] != "text" {
			found[heading] = append(found[heading], example{m[2], m[3], m[4]})
		}
	}
	return found
}

func (r *reader) follow(e example) {
	if e.scene != "" {
		play, ok := scenes[e.scene]
		if !ok {
			r.t.Fatalf("there is no scene %q", e.scene)
		}
		play(r)
	}
	switch e.language {
	case "cedar":
		r.Write("rules.cedar", e.text)
		r.follow(example{language: "toml", text: `cedar = "rules.cedar"`})
	case "toml":
		r.Write(".grit/policy.toml", e.text)
		r.want("grit doctor || true", `(?m)^ok +policy:`)
	case "json":
		r.Write(".mcp.json", r.local(e.text))
		r.want("grit install --dry-run", `already wrapped\n\nNothing to wrap`)
		r.run("grit doctor")
	case "sh":
		if strings.Contains(e.text, "jq ") {
			if _, err := exec.LookPath("jq"); err != nil {
				r.t.Skip("jq is not installed")
			}
		}
		if strings.Contains(e.text, "grit") {
			r.makeHistory()
		}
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
		if got := r.essence(printed[i]); !shows(r.essence(shown), got) {
			r.t.Errorf("$ %s\nprints\n%snot\n%s", command, got, shown)
		}
	}
}

// varying is what differs from run to run: times, hashes, process ids, and what the host's sandbox lacks.
var varying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`), "TIME"},
	{regexp.MustCompile(`\b[0-9a-f]{8,}\b`), "HASH"},
	{regexp.MustCompile(`\b(pid|process) \d+`), "$1 N"},
	{regexp.MustCompile(`(?m)^grit: .*sandbox.*cannot enforce.*$`), ""},
	{regexp.MustCompile(`(?m)^\n`), ""},
}

// essence returns the lines of some output, less what depends on the time, the place and the host.
func (r *reader) essence(output string) string {
	output = strings.ReplaceAll(output+"\n", r.Home, "/home/me")
	output = exampleCom.ReplaceAllString(output, r.web)
	for _, v := range varying {
		output = v.pattern.ReplaceAllString(output, v.with)
	}
	return output
}

// shows reports whether the printed lines are the shown ones, among which "..." is one or more.
func shows(shown, printed string) bool {
	pattern := "^"
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern += `(?:.*\n)+`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile(pattern + "$").MatchString(printed)
}

func TestShows(t *testing.T) {
	for shown, want := range map[string]bool{
		"a b c": true, "... c": true, "a ... c": true,
		"a b": false, "b c": false, "a . c": false, "... b": false, "a b c ...": false, "c ... a": false,
	} {
		if got := shows(strings.ReplaceAll(shown, " ", "\n")+"\n", "a\nb\nc\n"); got != want {
			t.Errorf("%q shows the lines a, b and c: %v", shown, got)
		}
	}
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
