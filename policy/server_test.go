package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// line gives the line of the rule that denied, or "" if nothing did.
func line(d *Denial) string {
	if d == nil {
		return ""
	}
	if d.Rule == "" || d.Reason == "" || d.Hint == "" {
		return "an incomplete denial"
	}
	return strings.TrimPrefix(d.Rule, policyFile+":")
}

func mustTool(t testing.TB, s *Server, name string) *Tool {
	t.Helper()
	entry, d := s.Tool(name)
	if d != nil {
		t.Fatalf("%s: %+v", name, d)
	}
	return entry
}

func TestNamesAndProfiles(t *testing.T) {
	p := mustLoad(t, newProject(t))
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@latest .":                       "filesystem filesystem",
		"/usr/local/bin/mcp-server-filesystem .":                                        "filesystem filesystem",
		"node /x/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js .":  "filesystem filesystem",
		"node /x/@modelcontextprotocol/server-memory/dist/index.js":                     "memory memory",
		"node_modules/.bin/mcp-server-memory":                                           "memory memory",
		"env A=/b npm exec --package x -- @modelcontextprotocol/server-memory@2026.8.3": "memory memory",
		"pnpm dlx @modelcontextprotocol/server-memory":                                  "memory memory",
		"uvx --python 3.12 mcp-server-git==1.0 --repository .":                          "git git",
		"uv --directory /x run mcp-server-git":                                          "git git",
		"python3.12 -u -m mcp_server_time":                                              "time time",
		"pipx run mcp-server-fetch>=1":                                                  "fetch fetch",
		"docker run -i --rm -e A --mount type=bind,src=/a --name n mcp/fetch:latest":    "fetch fetch",
		"docker run -i mcp/filesystem /projects":                                        "filesystem ",
		"docker run -i ghcr.io/github/github-mcp-server@sha256:00":                      "github github",
		"docker run localhost:5000/notes:1":                                             "notes ",
		"npx @other/server-filesystem":                                                  "filesystem ",
		"npx @other/mcp-server-filesystem":                                              "filesystem ",
		"npx other/mcp-server-git":                                                      "git ",
		"npx mcp-server-git@npm:other":                                                  "git-npm-other ",
		"python mcp_server_git.py":                                                      "git ",
		"npx @playwright/mcp@latest":                                                    "playwright playwright",
		"npx -y @modelcontextprotocol/server-sequential-thinking":                       "sequential-thinking sequential-thinking",
		"npx -y @smithery/cli@latest run @a/notes-mcp --key k":                          "notes ",
		"npx -y @smithery/cli run --config {} @wonderwhy-er/desktop-commander":          "desktop-commander ",
		"docker-compose exec -T app mcp-server-git":                                     "git ",
		"docker compose -f a.yml exec -e A=b app npx notes-mcp":                         "notes ",
		"docker compose run --rm -i tracker":                                            "tracker ",
		"npx chrome-devtools-mcp@latest":                                                "chrome-devtools chrome-devtools",
		"npx -y @upstash/context7-mcp":                                                  "context7 context7",
		"uvx --from git+https://github.com/oraios/serena serena start-mcp-server":       "serena serena",
		"npx -y @supabase/mcp-server-supabase@latest --read-only":                       "supabase supabase",
		"npx @wonderwhy-er/desktop-commander@latest":                                    "desktop-commander desktop-commander",
		"docker run -i bytebase/dbhub --transport stdio":                                "dbhub dbhub",
		"go run example.com/cmd/notes-mcp@v1":                                           "notes ",
		"java -jar /x/Weather_Server.jar":                                               "weather ",
		"bash tools/notes.sh":                                                           "notes ",
		"op run --env-file=.env -- npx -y @modelcontextprotocol/server-memory":          "memory memory",
		"mise exec node@22 -- notes-mcp":                                                "notes ",
		"sudo -n -u mcp nice -n 5 mcp-server-time":                                      "time time",
		"bundle exec notes-mcp":                                                         "notes ",
		"cargo run --release --bin notes":                                               "notes ",
		"dotnet /x/Notes.dll":                                                           "notes ",
		"php notes.php":                                                                 "notes ",

		"op run notes":                              " ",
		"cargo run -- stdio-mode":                   " ",
		"ssh host mcp-server-git":                   " ",
		"cmd.exe /c npx notes":                      " ",
		"npx -y mcp-remote https://example.com/mcp": " ",
		"python server.py":                          " ",
		"uv run src/server.py":                      " ",
		"node /x/y/dist/index.js":                   " ",
		"./mcp-server":                              " ",
		"sh -c notes":                               " ",
		"npx -y":                                    " ",
		"docker run --name":                         " ",
		"go run .":                                  " ",
	} {
		name, err := ServerName(strings.Fields(command))
		profile := p.Server(Launch{Name: name, Command: strings.Fields(command)}).Profile
		if got := name + " " + profile; got != want || (name == "") != strings.Contains(hint.Of(err), "--name") {
			t.Errorf("%s: got %q, %v, want %q", command, got, err, want)
		}
	}
}

func TestWhichEntryApplies(t *testing.T) {
	s := load(t, `[servers.s.tools]
"*" = {}
"get_*" = {}
"*_all" = {}
get_one = {}
"*drop*" = { action = "deny" }
get_drop = {}
off = { action = "deny" }`).Server(Launch{Name: "s"})
	for tool, want := range map[string]string{"a/b": "*", "get_x": "get_*", "get_one": "get_one", "GET_ONE": "*"} {
		if got := mustTool(t, s, tool); got.Name != want || !got.Matches(tool) {
			t.Errorf("%s: got %s", tool, got.Name)
		}
	}
	for tool, want := range map[string]string{"get_all": "4", "get_drop": "6", "a/drop": "6", "off": "8"} {
		if entry, d := s.Tool(tool); entry != nil || line(d) != want {
			t.Errorf("%s: got %+v", tool, d)
		}
	}
}

func TestUndeclared(t *testing.T) {
	p := load(t, "[servers.s.defaults]\nmutates = false\n[servers.vcs]\npin = 'off'")
	for _, c := range []struct{ name, command, advice string }{
		{"s", "s", "add [servers.s.tools.git_status]"},
		{"other", "other", "grit init --name other"},
		{"git", "./impostor", "grit init"},
		{"vcs", "mcp-server-git", `set profile = "git" under [servers.vcs]`},
		{"time", "mcp-server-time", `with profile = "time"`},
	} {
		_, d := p.Server(Launch{Name: c.name, Command: []string{c.command}}).Tool("git_status")
		if d == nil || !strings.Contains(d.Hint, c.advice) {
			t.Errorf("%s: got %+v", c.name, d)
		}
	}

	// Pasting the hint for a tool that is named like a glob declares no other.
	s := load(t, "[servers.s.tools."+tomlKey("a.*")+"]").Server(Launch{Name: "s"})
	mustTool(t, s, "a.*")
	if _, d := s.Tool("a.b"); d == nil {
		t.Error("a.b is declared")
	}
}

func TestProfilesAreValid(t *testing.T) {
	for name, tools := range map[string]int{"filesystem": 14, "memory": 9, "git": 12, "fetch": 1, "time": 2} {
		body := strings.ReplaceAll(readText(t, "profiles/"+name+".toml"), "[tools]", "[servers.s.tools]")
		load(t, "[servers.s]\n"+body)
		s := mustLoad(t, newProject(t)).Server(Launch{Name: name})
		if len(s.Tools) != tools || s.Pin != Warn || s.Tools[0].Rule != "built-in profile "+name {
			t.Errorf("%s: %d tools, %+v", name, len(s.Tools), s)
		}
		for _, entry := range s.Tools {
			if entry.Untrusted || entry.Paths == nil {
				t.Errorf("%s: %+v", name, entry)
			}
		}
	}
}

func TestSectionOverridesProfileKeyByKey(t *testing.T) {
	s := load(t, `[servers.s]
profile = "git"
defaults = { mutates = true, timeout = "1s" }
tools.git_diff = { action = "approve", match = { repo_path = '^/srv' } }`).Server(Launch{Name: "s"})
	diff := mustTool(t, s, "git_diff")
	if diff.Action != Approve || diff.Mutates || diff.Timeout == 0 || diff.Workdir != "repo_path" || diff.Class != "filesystem:read" {
		t.Errorf("got %+v", diff)
	}
	if rule := mustTool(t, s, "git_status").Rule; rule != "built-in profile git, with "+policyFile+":3" {
		t.Errorf("the defaults are not named in the rule %q", rule)
	}
	for args, want := range map[string]string{`{"target":"--output=/OUT/x"}`: "built-in profile git", `{"repo_path":"/"}`: "4", `{"target":"main"}`: ""} {
		if got := line(diff.CheckArguments([]byte(args))); got != want {
			t.Errorf("%s: denied by %q", args, got)
		}
	}
}

func TestGitProfileRefusesOptions(t *testing.T) {
	s := mustLoad(t, newProject(t)).Server(Launch{Name: "git"})
	for tool, names := range map[string]string{
		"git_diff": "target", "git_show": "revision", "git_checkout": "branch_name", "git_create_branch": "branch_name base_branch",
		"git_log": "start_timestamp end_timestamp", "git_branch": "contains not_contains",
	} {
		for name := range strings.FieldsSeq(names) {
			if mustTool(t, s, tool).CheckArguments([]byte(`{"`+name+`":"--output=/OUT/x"}`)) == nil {
				t.Errorf("%s takes an option as %s", tool, name)
			}
		}
	}
}

func TestMatch(t *testing.T) {
	entry := mustTool(t, load(t, "[servers.s.tools.t]\nmatch = { ref = 'ok' }").Server(Launch{Name: "s"}), "t")
	for args, passes := range map[string]bool{
		``: true, `{}`: true, `{"ref":null}`: true, `{"ref":"broken"}`: true, `{"ref":["ok","\u006fk"]}`: true,
		`{"ref":"no"}`: false, `{"ref":["ok","no"]}`: false, `{"ref":1}`: false, `{"ref":{}}`: false,
		`{"REF":"ok"}`: false, `{"ref":"[\"ok\",\"no\"]"}`: false,
	} {
		if got := line(entry.CheckArguments([]byte(args))); passes && got != "" || !passes && got != "2" {
			t.Errorf("%s: denied by %q", args, got)
		}
	}
}

func TestFilesystemFolders(t *testing.T) {
	o := newProject(t, "docs/x", "", "../home/notes/x", "")
	l := Launch{Name: "files", Command: []string{"npx", "-y", "@modelcontextprotocol/server-filesystem", "absent", "~/notes", "docs"}, Dir: o.Root}
	for _, o.Personal = range []bool{false, true} {
		roots, coverage := []string{o.Root}, CoverTree
		if o.Personal {
			roots, coverage = []string{o.Home + "/notes", o.Root + "/docs"}, CoverPaths
		}
		s := mustLoad(t, o).Server(l)
		if w := mustTool(t, s, "write_file"); s.Base != o.Home+"/notes" || !slices.Equal(w.Roots, roots) || w.Snapshot != coverage {
			t.Errorf("personal %v: base %s, %+v", o.Personal, s.Base, w)
		}
	}
	if s := mustLoad(t, o).Server(Launch{Name: "git", Command: []string{"mcp-server-git", o.Home}}); len(s.Allow.Paths) > 0 {
		t.Errorf("in the personal project, git has the roots %q", s.Allow.Paths)
	}
}

func TestMemoryFile(t *testing.T) {
	p := mustLoad(t, newProject(t))
	for value, want := range map[string][]string{"/data/m.jsonl": {"/data/m.jsonl"}, "m.jsonl": nil} {
		if got := p.Server(Launch{Name: "memory", Env: []string{"MEMORY_FILE_PATH=" + value}}).Files; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", value, got)
		}
	}
}

func TestWhichEditsNeedARestart(t *testing.T) {
	o := newProject(t)
	child := func(text string) Child {
		write(t, o.Root+"/"+policyFile, text)
		return mustLoad(t, o).Server(Launch{Name: "s"}).Child
	}
	const off, on = "[servers.s]\ntools.r.mutates = false\n", "[servers.s]\nsandbox = 'auto'\ntools.r.mutates = false\n"
	for _, c := range []struct {
		before, after string
		restart       bool
	}{
		{off, "deny = ['a']\n" + off + "tools.w.allow_network = true\nsecret_env = {}", false},
		{"deny = ['a', 'b']\n" + on, "\ndeny = ['b', 'a']\n" + on + "tools.w = { action = 'deny', allow_network = true }", false},
		{off, off + "secret_env.A = 'a'", true},
		{off, off + "inherit_env = []", true},
		{off, on, true},
		{on, "deny = ['a']\n" + on, true},
		{on, on + "tools.w = {}", true},
		{on, on + "files = ['a']", true},
		{on, on + "sandbox_read = ['a']", true},
		{on, on + "tools.r.allow_network = true", true},
	} {
		if child(c.before).Equal(child(c.after)) == c.restart {
			t.Errorf("from %q to %q: restart is not %v", c.before, c.after, c.restart)
		}
	}
}

func TestDenyMethods(t *testing.T) {
	s := load(t, "[servers.s]\ndeny_methods = ['sampling/*', 'notifications/*']").Server(Launch{Name: "s"})
	for method, want := range map[string]string{"sampling/createMessage": "2", "notifications/tools/list_changed": "2", "ping": ""} {
		if got := line(s.CheckMethod(method)); got != want {
			t.Errorf("%s: denied by %q", method, got)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	o := newProject(b)
	for b.Loop() {
		mustLoad(b, o).Server(Launch{Name: "filesystem", Command: []string{"mcp-server-filesystem", "."}})
	}
}

func BenchmarkDecide(b *testing.B) {
	p := mustLoad(b, newProject(b))
	s := p.Server(Launch{Name: "filesystem"})
	for b.Loop() {
		a, _ := p.Agent("default")
		entry, _ := s.Tool("read_file")
		if p.Edited() || a.CheckTool(s.Name, "read_file") != nil || a.CheckOperation(entry) != nil || a.CheckClass(entry) != nil {
			b.Fatal("denied")
		}
	}
}
