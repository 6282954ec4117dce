package clients

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A layout writes a configuration in the many ways that people do.
type layout struct {
	*rapid.T
	toml bool
	eol  string
}

func (l layout) pick(choices ...string) string {
	return strings.ReplaceAll(rapid.SampledFrom(choices).Draw(l.T, ""), "\n", l.eol)
}

func (l layout) gap() string {
	if l.toml {
		return l.pick("", " ", "  ", "\n", "\n\t", "\n    ", " # a, \"b\" ]\n  ")
	}
	return l.pick("", " ", "  ", "\n", "\n\t", "\n    ", " // a, \"b\" ]\n  ", "/* , */", " /* [\n */ ")
}

func (l layout) word() string {
	words := []string{`"npx"`, `"\u006eode"`, `"--"`, `"run"`, `"a,]#//"`, `"é\"\\"`}
	if l.toml {
		words = append(words, `'C:\x'`, "'''\nuvx'''")
	}
	return l.pick(words...)
}

func (l layout) join(open string, items []string, end string) string {
	s := open + l.gap()
	for i, item := range items {
		s += item + l.gap()
		if i < len(items)-1 || l.pick("", ",") != "" {
			s += "," + l.gap()
		}
	}
	return s + end
}

func (l layout) pair(key, value string) string {
	if l.toml {
		return l.pick(key, `"`+key+`"`) + l.pick("=", " = ", "\t=  ") + value
	}
	return `"` + key + `"` + l.gap() + ":" + l.gap() + value
}

func (l layout) fields() []string {
	fields := []string{l.pair("command", l.word()), l.pair("env", "{"+l.pair("command", `"secret"`)+"}")}
	if n := rapid.IntRange(-1, 3).Draw(l.T, "args"); n >= 0 {
		args := make([]string, n)
		for i := range args {
			args[i] = l.word()
		}
		fields = append(fields, l.pair("args", l.join("[", args, "]")))
	}
	return rapid.Permutation(fields).Draw(l.T, "order")
}

func (l layout) document(servers int) string {
	var entries []string
	style := l.pick("table", "dotted", "inline")
	for i := range servers {
		name, fields := fmt.Sprint("s", i), l.fields()
		indent, end := l.pick("", "  "), l.pick("\n", " # note\n", "\n\n")
		switch {
		case !l.toml:
			entries = append(entries, l.pair(name, l.join("{", fields, "}")))
		case style == "table":
			entries = append(entries, "[mcp_servers."+name+"]"+end+indent+strings.Join(fields, end+indent))
		case style == "dotted":
			key := indent + "mcp_servers . " + name + "."
			entries = append(entries, key+strings.Join(fields, end+key))
		default:
			entries = append(entries, "mcp_servers."+name+" = "+l.join("{", fields, "}"))
		}
	}
	if l.toml {
		return l.pick("", bom) + strings.Join(entries, l.eol) + l.pick("", "\n", " # end")
	}
	return l.pick("", bom) + l.join("{", []string{l.pair("mcpServers", l.join("{", entries, "}"))}, "}") + l.pick("", "\n", " // end")
}

type decoded struct {
	Command string
	Args    []string
	Env     map[string]string
}

// decode reads data as a client would, without this package.
func (l layout) decode(data []byte) map[string]decoded {
	var config struct {
		Servers map[string]decoded `json:"mcpServers" toml:"mcp_servers"`
	}
	data = []byte(strings.TrimPrefix(string(data), bom) + "\n")
	var err error
	if l.toml {
		err = toml.Unmarshal(data, &config)
	} else if data, err = hujson.Standardize(data); err == nil {
		err = json.Unmarshal(data, &config)
	}
	if err != nil {
		l.Fatalf("%v in:\n%s", err, data)
	}
	return config.Servers
}

func TestWrapThenUnwrapGivesTheSameBytes(t *testing.T) {
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		l := layout{t, rapid.Bool().Draw(t, "toml"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "eol")}
		original := l.document(rapid.IntRange(1, 3).Draw(t, "servers"))
		name := "n" + rapid.String().Draw(t, "name")
		at := Location{Path: map[bool]string{true: "c.toml", false: "c.json"}[l.toml]}
		f, err := parse(at, []byte(original))
		if err != nil {
			t.Fatalf("%v in:\n%s", err, original)
		}
		for _, s := range f.Servers {
			s.Wrap("/opt/my tools/grit", name)
		}
		if diff, err := f.Diff(); err != nil || strings.Contains(diff, "secret") || !strings.Contains(diff, "--name") {
			t.Fatalf("diff: %v\n%s", err, diff)
		}
		wrapped, err := f.edited()
		if err != nil {
			t.Fatalf("%v after wrapping:\n%s", err, original)
		}
		after := l.decode(wrapped.data)
		for key, was := range l.decode(f.data) {
			want := append([]string{"run", "--name", name, "--", was.Command}, was.Args...)
			if now := after[key]; now.Command != "/opt/my tools/grit" || !slices.Equal(now.Args, want) || now.Env["command"] != "secret" {
				t.Fatalf("%s is %q, want args %q", key, now, want)
			}
		}
		if text := string(wrapped.data); strings.Contains(original, "\r") && strings.Count(text, "\n") != strings.Count(text, "\r\n") {
			t.Fatalf("mixed line endings in %q", text)
		}
		for _, s := range wrapped.Servers {
			if s.Wrapper == nil || s.Wrapper.Name != name {
				t.Fatalf("%s has wrapper %+v", s.Key, s.Wrapper)
			}
			s.Unwrap()
		}
		if back, err := wrapped.edited(); err != nil {
			t.Fatalf("%v after unwrapping:\n%s", err, wrapped.data)
		} else if string(back.data) != original {
			t.Fatalf("was     %q\nwrapped %q\nnow     %q", original, wrapped.data, back.data)
		}
	})
}

func TestUnwrapOfWhatPeopleAndClientsWrite(t *testing.T) {
	for _, c := range []struct{ wrapped, want string }{
		{`"command":"grit","args":["-C","/w","run","--monitor","--","npx","x"]`, `"command":"npx","args":["x"]`},
		{`"args":["run","--","npx",],"command":"grit"`, `"args":[],"command":"npx"`},
		{"\"command\":\"grit\",\"args\":[\n  \"run\",\n  \"--\",\n  \"npx\",\n  \"x\"\n]", "\"command\":\"npx\",\"args\":[\n  \"x\"\n]"},
		{"\"command\":\"grit\",\"args\":[\"run\", // why, oh why\n\"--\",\"npx\" /* a,b */,\"x\"]", "\"command\":\"npx\",\"args\":[ // why, oh why\n/* a,b */\"x\"]"},
	} {
		f := mustParse(t, "c.json", `{"servers":{"s":{`+c.wrapped+`}}}`)
		f.Servers[0].Unwrap()
		got, err := f.edited()
		if err != nil {
			t.Fatalf("%s: %v", c.wrapped, err)
		}
		if want := `{"servers":{"s":{` + c.want + `}}}`; string(got.data) != want {
			t.Errorf("got  %s\nwant %s", got.data, want)
		}
	}
}
