package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// layered makes the three files, of which an empty one is left out.
func layered(t testing.TB, org, person, own string, files ...string) (Options, Layers) {
	t.Helper()
	o := newProject(t, files...)
	base := filepath.Dir(o.Root)
	l := Layers{Organisation: base + "/org", Person: base + "/person"}
	for path, text := range map[string]string{l.Organisation: org, l.Person: person, filepath.Join(o.Root, policyFile): own} {
		if text != "" {
			write(t, path, text)
		}
	}
	return o, l
}

func loadLayered(t testing.TB, org, person, own string, files ...string) *Policy {
	t.Helper()
	p, err := LoadLayers(layered(t, org, person, own, files...))
	if err != nil {
		t.Fatalf("%v\nhint: %s", err, hint.Of(err))
	}
	return p
}

// where gives a denial's rule without its folder, or "" for none.
func where(d *Denial) string {
	if d == nil {
		return ""
	}
	return filepath.Base(d.Rule)
}

func TestToolKeysMerge(t *testing.T) {
	const entry = "[servers.s.tools.t]\n"
	for _, c := range []struct {
		upper, lower string
		get          func(*Tool) any
		want         string
		ordered      bool // The highest layer's stands, so the two cannot be swapped.
	}{
		{`action = "approve"`, `action = "allow"`, func(t *Tool) any { return t.Action }, "approve", false},
		{`mutates = true`, `mutates = false`, func(t *Tool) any { return t.Snapshot }, "tree", false},
		{``, `mutates = false`, func(t *Tool) any { return t.Snapshot }, "none", false},
		{`snapshot = "paths"`, `snapshot = "none"`, func(t *Tool) any { return t.Snapshot }, "paths", false},
		{`stray = "undo"`, `stray = "warn"`, func(t *Tool) any { return t.UndoStray }, "true", false},
		{`untrusted = true`, `untrusted = false`, func(t *Tool) any { return t.Untrusted }, "true", false},
		{`clearance = "public"`, `clearance = "secret"`, func(t *Tool) any { return t.cleared }, "false", false},
		{`timeout = "1s"`, `timeout = "1m"`, func(t *Tool) any { return t.Timeout }, "1s", false},
		{``, `max_result = "16MB"`, func(t *Tool) any { return t.MaxResult }, "16000000", false},
		{`max_result = "1KB"`, `max_result = "16MB"`, func(t *Tool) any { return t.MaxResult }, "1000", false},
		{`rate = "10/1s"`, `rate = "100/1h"`, func(t *Tool) any { return fmt.Sprint(t.Rate.Calls, len(t.Rates())) }, "100 2", false},
		{`scan.pii = "block"`, `scan = { pii = "off", secrets = "warn" }`, func(t *Tool) any { return t.Scan }, "{warn block warn []}", false},
		{`scan.ignore = ["email", "iban"]`, `scan.ignore = ["iban", "card"]`, func(t *Tool) any { return t.Scan.Ignore }, "[iban]", false},
		{`deny = ["a"]`, `deny = ["b"]`, func(t *Tool) any { return globs(t.Deny) }, "[a b]", false},
		{`allow = ["a", "b"]`, `allow = ["b/c", "d"]`, func(t *Tool) any { return fmt.Sprint(len(t.Roots), filepath.Base(t.Roots[0])) }, "1c", false},
		{`match.a = "^x"`, `match.a = "y$"`, func(t *Tool) any { return len(t.matches) }, "2", false},
		{`class = "a:read"`, `class = "b:read"`, func(t *Tool) any { return t.Class }, "a:read", true},
		{`paths = ["a"]`, `paths = []`, func(t *Tool) any { return t.Paths }, "[a]", true},
		{`secrets.a = "x"`, `secrets = { a = "y", b = "z" }`, func(t *Tool) any { return t.Secrets }, "map[a:x b:z]", true},
		{`command_argument = "a"`, `command_argument = "b"`, func(t *Tool) any { return t.CommandArguments }, "[a b]", true},
	} {
		stacks := [][3]string{{entry + c.upper, "", entry + c.lower}, {"", entry + c.upper, entry + c.lower}, {entry + c.upper, entry + c.lower, ""}}
		if !c.ordered {
			stacks = append(stacks, [3]string{entry + c.lower, "", entry + c.upper})
		}
		for _, s := range stacks {
			tool := mustTool(t, loadLayered(t, s[0], s[1], s[2]).Server(Launch{Name: "s"}), "t")
			if got := fmt.Sprint(c.get(tool)); got != c.want {
				t.Errorf("%q: got %s, want %s", s, got, c.want)
			}
		}
	}
}

func TestServerAndTopKeysMerge(t *testing.T) {
	p := loadLayered(t, `require_token = true
prompts = false
snapshot.keep = "1d"
[commands]
deny = ["terraform apply"]
exempt = ["sudo apt-get *"]
[servers.s]
pin = "warn"
sandbox = "auto"
inherit_env = ["LC_*", "PATH"]
sandbox_write = ["/a"]
files = ["/x"]
deny_methods = ["sampling/*"]`, `notify = "say"`, `require_token = false
prompts = true
snapshot = { keep = "9d", max_files = 7 }
[commands]
deny = ["make deploy"]
exempt = ["sudo *"]
[servers.s]
pin = "off"
sandbox = "off"
inherit_env = ["*_ALL", "PATH", "HOME"]
sandbox_write = ["/a/b", "/c"]
files = ["/y"]
deny_methods = ["roots/*"]`)
	s := p.Server(Launch{Name: "s", Env: []string{"LC_ALL=C", "LC_TIME=C", "X_ALL=1", "HOME=/"}})
	got := fmt.Sprintln(p.RequireToken, p.OmitPrompts, p.Notify, p.Snapshot.Keep, p.Snapshot.MaxFiles, len(p.Commands.Deny), len(p.Commands.Exempt),
		s.Pin, s.Child.Sandbox, s.Child.InheritEnv, s.Child.ExtraWrite, s.Files, where(s.CheckMethod("sampling/x")), where(s.CheckMethod("roots/x")))
	if want := "true true [say] 24h0m0s 7 2 2 warn auto [LC_ALL PATH] [/a/b] [/x /y] org:13 policy.toml:13\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestWhoDeclares(t *testing.T) {
	const all = "[servers.s.tools.'*']\n"
	for _, c := range []struct{ person, own, command, tool, want string }{
		{all, "", "s", "t", ""},
		{all, "deny = []", "s", "t", ""},
		{all, "[servers.s.tools.other]", "s", "t", "policy.toml:1"},
		{"[servers.s.tools.other]", "[servers.s.tools.t]", "s", "t", ""},
		{"[servers.s.tools.other]", "", "s", "t", "person:1"},
		{all + "action = 'deny'", "[servers.s.tools.t]", "s", "t", "person:2"},
		{"[servers.s.defaults]\naction = 'deny'", "[servers.s.tools.t]\naction = 'allow'", "s", "t", "person:2"},
		{"[servers.s]\nsandbox = 'auto'", "", "mcp-server-git", "git_status", ""},
		{"[servers.s.tools.'git_s*']\naction = 'deny'", "", "mcp-server-git", "git_status", "person:2"},
		{"[servers.s]\nprofile = 'git'", "[servers.s.tools.t]", "s", "git_status", "policy.toml:1"},
	} {
		_, d := loadLayered(t, "", c.person, c.own).Server(Launch{Name: "s", Command: []string{c.command}}).Tool(c.tool)
		if where(d) != c.want {
			t.Errorf("%q over %q: got %+v, want %q", c.person, c.own, d, c.want)
		}
	}
	s := loadLayered(t, "[servers.git.tools.'git_c*']\naction = 'approve'", "", "").Server(Launch{Name: "git"})
	if tool := mustTool(t, s, "git_commit"); tool.Action != Approve || filepath.Base(tool.Rule) != "org:1" || tool.Workdir != "repo_path" {
		t.Errorf("an upper glob over a profile gives %+v", tool)
	}
}

func TestAgentsInLayers(t *testing.T) {
	p := loadLayered(t, "[agents.default]\ntools = ['a*']\ntainted_write = 'approve'\n[agents.ci]", "",
		"[agents.mine]\ntools = ['*b']\n[servers.s.tools.t]\ntainted_write = 'allow'")
	mine, _ := p.Agent("mine")
	ci, _ := p.Agent("ci")
	got := []string{where(mine.CheckTool("s", "ab")), where(mine.CheckTool("s", "bb")), where(mine.CheckTool("s", "aa")), where(ci.CheckTool("s", "bb"))}
	if want := []string{"", "org:2", "policy.toml:2", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, d := p.Agent("nobody"); d == nil {
		t.Error("an upper agents.default declares an agent")
	}
	if response, d := mine.CheckFlow(mustTool(t, p.Server(Launch{Name: "s"}), "t"), Label{Untrusted: true}); response != Approve || where(d) != "org:3" {
		t.Errorf("a project's tool lifts an upper tainted_write: %s, %+v", response, d)
	}
}

func TestHashOfLayers(t *testing.T) {
	const a, b = "deny = ['a']", "deny = ['b']"
	if got := loadLayered(t, "", "", a).Hash; got != sum([]byte(a)) || got != loadLayered(t, a, "", "").Hash {
		t.Errorf("one layer has the hash %s", got)
	}
	hashes := []string{loadLayered(t, a, "", b).Hash, loadLayered(t, b, "", a).Hash, loadLayered(t, "", a, b).Hash, sum([]byte(a)), sum([]byte(b))}
	if len(set(hashes)) != len(hashes) {
		t.Errorf("different layers share a hash: %q", hashes)
	}
}

func TestUpperCommands(t *testing.T) {
	for command, relative := range map[string]bool{
		`["./check"]`: true, `["bin/check"]`: true, `["python3", "check.py"]`: true, `["sh", "check"]`: true,
		`["sh", "-c", "cat | ./check"]`: true, `["opa", "--data=rules/a.rego"]`: true, `["sh", "-c", "$PWD/check"]`: true,
		`["/usr/bin/check", "--strict"]`: false, `["python3", "~/check.py"]`: false, `["notify-send", "grit"]`: false,
		`["curl", "-H", "Accept: text/plain", "https://example.com/a.php", "-d"]`: false, `["sed", "s/a/b/"]`: false, `["sh", "-c", "sh $HOME/a.sh"]`: false,
	} {
		for _, text := range []string{"notify = " + command, "[[hooks]]\nwhen = 'before'\ncommand = " + command} {
			_, err := LoadLayers(layered(t, "", text, ""))
			if relative != (err != nil) || relative && !strings.Contains(err.Error(), "relative file") {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
	if _, err := LoadLayers(layered(t, "", "", `notify = "say"`)); err == nil || !strings.Contains(hint.Of(err), "~/.config/grit/policy.toml") {
		t.Errorf("a project sets notify: %v", err)
	}

	hooks := func(name string) string {
		return fmt.Sprintf("[[hooks]]\nwhen = 'before'\ncommand = '%[1]s'\n[[hooks]]\nwhen = 'after'\ncommand = '%[1]s'", name)
	}
	var order []string
	for _, h := range loadLayered(t, hooks("org"), hooks("person"), hooks("own")).Hooks {
		order = append(order, fmt.Sprint(h.Command[0], " ", h.Trusted))
	}
	if want := []string{"own false", "person true", "org true", "org true", "person true", "own false"}; !slices.Equal(order, want) {
		t.Errorf("hooks run in the order %q", order)
	}
}

func TestBuiltin(t *testing.T) {
	describe := func(p *Policy) (all []string) {
		s := p.Server(Launch{Name: "builtin", Builtin: true})
		for _, listed := range s.Tools {
			t, d := s.Tool(listed.Name)
			if d != nil {
				all = append(all, where(d))
				continue
			}
			all = append(all, fmt.Sprintln(t.Name, t.Action, t.Snapshot, t.Class, t.CommandArguments, filepath.Base(t.Allow[0].Paths[0]), t.SetBy("allow")))
		}
		return all
	}
	want := []string{
		"read allow none filesystem:read [] / \n", "write allow paths filesystem:write [] W \n", "shell allow tree other:write [command] W \n",
		"web allow none network:read [] W \n", "other allow tree other:write [] W \n",
	}
	if got := describe(load(t, "[servers.builtin.tools.'*']\naction = 'deny'")); !slices.Equal(got, want) {
		t.Errorf("the defaults are %q", got)
	}
	want[0], want[2], want[3] = "read allow none filesystem:read [] usr .grit/policy.toml:1\n", "shell approve paths other:write [command] W \n", "org:2"
	p := loadLayered(t, "[builtin.web]\naction = 'deny'\n[builtin.shell]\naction = 'approve'", "", "[builtin.read]\nallow = ['/usr']\n[builtin.shell]\naction = 'allow'\nsnapshot = 'paths'")
	if got := describe(p); !slices.Equal(got, want) {
		t.Errorf("with keys set: %q", got)
	}
	for text, problem := range map[string]string{
		"[builtin.bash]": "unknown key", "[builtin.shell]\ntimeout = '1s'": ":2: timeout cannot be set", "[builtin.read]\npaths = []": "cannot be set",
		"[builtin.write]\nworkdir = 'a'": "cannot be set", "[builtin.web]\nresult = 'variable'": "cannot be set", "[builtin.other]\nsecrets.a = 'b'": "cannot be set",
		"[commands]\ndeny = [' ']": "not a program", "[commands]\ndeny = ['a | b']": "not a program", "[commands]\napprove = ['git [']": "not a valid glob",
	} {
		if _, err := Load(newProject(t, policyFile, text)); err == nil || !strings.Contains(err.Error(), problem) || hint.Of(err) == "" {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestOldPolicy(t *testing.T) {
	const tools = "[servers.s.tools.t]\n"
	with := func(now string, old ...string) *Policy {
		t.Helper()
		o, l := layered(t, "", "", now, "c", "forbid (principal, action, resource);")
		path := filepath.Join(o.Root, policyFile)
		l.Old = map[string][][]byte{}
		for _, text := range old {
			l.Old[path] = append(l.Old[path], map[bool][]byte{true: []byte(text)}[text != ""])
		}
		p, err := LoadLayers(o, l)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	tool := func(p *Policy) (*Tool, *Denial) { return p.Server(Launch{Name: "s"}).Tool("t") }

	if _, d := tool(with(tools, "")); d == nil || !FromOld(d.Rule) || !strings.Contains(d.Hint, "grit trust") {
		t.Errorf("a tool that only the new policy declares: %+v", d)
	}
	if _, d := tool(with(tools+"action = 'deny'", tools+"action = 'deny' # too")); d == nil || FromOld(d.Rule) {
		t.Errorf("what both deny names the old: %+v", d)
	}
	got, _ := tool(with("allow = ['/']\nscan.secrets = 'off'\n"+tools+"mutates = false\nmax_result = '1GB'\npaths = []", tools))
	if !got.Mutates || got.Snapshot != CoverTree || got.MaxResult != 8<<20 || got.Scan.Secrets != Redact || got.Paths != nil || filepath.Base(got.Roots[0]) != "W" {
		t.Errorf("the old policy's defaults do not hold: %+v", got)
	}
	p := with(tools, "cedar = 'c'\n"+tools)
	got, _ = tool(p)
	if d := p.CheckCedar(Call{Agent: "default", Tool: "t", Entry: got}); d == nil || !FromOld(d.Rule) {
		t.Errorf("the old Cedar file: %+v", d)
	}
	p = with("broken =", "deny = ['a']\n"+tools)
	if paths, broken := p.Old(); len(paths) != 1 || broken == nil || len(p.Deny) != 1 {
		t.Errorf("with a broken new policy: %q, %v, %v", paths, broken, p.Deny)
	}
	if p := with(tools, "deny = ['a']", "broken =", "deny = ['b']"); !slices.Equal(globs(p.Deny), []string{"a", "b"}) {
		t.Errorf("several old texts deny %v", p.Deny)
	}
	if p := with(tools, tools, "deny = ['b']"); p.Deny != nil || p.Hash != sum([]byte(tools)) {
		t.Errorf("the first text has returned, and the policy denies %v", p.Deny)
	}
}

func TestAnUpperHookThatACallAddsNeedsTrust(t *testing.T) {
	const kept, added = "[[hooks]]\nwhen = 'before'\ncommand = 'kept'\n", "[[hooks]]\nwhen = 'before'\ncommand = 'added'\n"
	o, l := layered(t, "", kept+added, "")
	l.Old = map[string][][]byte{l.Person: {[]byte(kept)}}
	p, err := LoadLayers(o, l)
	if err != nil || len(p.Hooks) != 2 || !p.Hooks[0].Trusted || p.Hooks[1].Trusted {
		t.Errorf("got %+v, %v", p.Hooks, err)
	}
}

func TestADeniedBuiltinToolKeepsItsNature(t *testing.T) {
	s := load(t, "[builtin.read]\naction = 'deny'\n[builtin.shell]\naction = 'deny'").Server(Launch{Name: "builtin", Builtin: true})
	if read, shell := s.StandIn("read"), s.StandIn("shell"); read.Mutates || read.Snapshot != CoverNone || shell.CommandArguments == nil {
		t.Errorf("got %+v and %+v", read, shell)
	}
}

func TestFallback(t *testing.T) {
	o := newProject(t, policyFile, "allow = ['.', 'x']", "src/.grit/.gitignore", "")
	outer := o.Root
	o.Root += "/src"
	p, err := LoadLayers(o, Layers{Fallbacks: []Fallback{{outer + "/absent", "/"}, {filepath.Join(outer, policyFile), outer}}})
	if err != nil {
		t.Fatal(err)
	}
	if s := p.Server(Launch{Name: "s"}); p.Root() != outer || s.Allow.Paths[1] != outer+"/x" || s.Base != o.Root || s.Allow.Rule != filepath.Join(outer, policyFile)+":1" {
		t.Errorf("got the root %s, and %+v", p.Root(), s)
	}
	os.WriteFile(filepath.Join(o.Root, policyFile), []byte("version = 1"), 0o644)
	if !p.Edited() {
		t.Error("a policy of the inner project's own is not noticed")
	}
}

func TestCedarTakesValuesAsServersDo(t *testing.T) {
	for condition, cases := range map[string]map[string]bool{
		"context.arguments.v == true": {
			`true`: true, `"true"`: true, `"True"`: true, `1`: true, `1.0`: true, `"1"`: true, `"yes"`: true, `"on"`: true,
			`false`: false, `"false"`: false, `0`: false, `"no"`: false, `""`: false,
		},
		"false != context.arguments.v":                {`1`: true, `false`: false},
		"[22, 23].contains(context.arguments.v)":      {`"22"`: true, `" 23.0"`: true, `"24"`: false, `"x"`: false},
		"context.arguments.v.contains(1)":             {`["1"]`: true, `[true]`: true, `[2]`: false},
		`context.arguments.v == "7"`:                  {`7`: true, `8`: false},
		`context.arguments.v == "true"`:               {`true`: true, `"1"`: false},
		`context.arguments.v.force == true`:           {`{"force":"t"}`: true, `{"force":"f","other":"t"}`: false},
		`context.mutates == false || 1 == 2 || false`: {`"true"`: false},
	} {
		p := load(t, "cedar = 'c'\n[servers.s.tools.t]", "c", "forbid (principal, action, resource) when { "+condition+" };")
		for value, want := range cases {
			d := p.CheckCedar(Call{Agent: "a", Tool: "t", Entry: mustTool(t, p.Server(Launch{Name: "s"}), "t"), Arguments: []byte(`{"v":` + value + `}`)})
			if (d != nil) != want {
				t.Errorf("%s with %s: got %+v", condition, value, d)
			}
		}
	}
}

// Without its limit, each refused input overflows the stack or never ends.
func TestLimits(t *testing.T) {
	forbid := func(condition string) string {
		return "forbid (principal, action, resource) when { " + condition + " };"
	}
	many := strings.Repeat
	for _, c := range []struct{ policy, cedar, problem string }{
		{"", forbid(many("context.class == \"(((a\" || ", 3000) + "false"), ""},
		{"", many(forbid("((context.class == \"a\"))")+"// (((\n", 3000), ""},
		{"", forbid(many("(", 500_000) + "true" + many(")", 500_000)), "nested over 100"},
		{"", forbid(many("[", 500_000)), "nested over 100"},
		{"", forbid(many("!", 1_000_000) + "true"), "operators"},
		{"", forbid(many("if ", 300_000)), "operators"},
		{"", forbid("context" + many(".a", 500_000)), "operators"},
		{"", forbid("context" + many(`["a"]`, 200_000)), "operators"},
		{"", forbid(many("1+", 500_000) + "1 == 0"), "operators"},
		{"deny = ['" + many("{a,a}", 30) + "']", "//", "choices"},
		{"deny = ['" + many("{a,", 1300) + many("}", 1300) + "']", "//", "longer than"},
		{"[servers.s.tools.'" + many("{,a}", 30) + "']", "//", "choices"},
		{"[agents.a]\ntools = ['" + many("{a,{b,c}}", 9) + "']", "//", "choices"},
		{"deny = ['" + many("{a,a}", 10) + many("[{]", 30) + "']", "//", ""},
		{many("a.", 400_000) + "a = 1", "//", "policy.toml"},
	} {
		began := time.Now()
		p, err := Load(newProject(t, policyFile, "cedar = 'c'\n"+c.policy+"\n[servers.s.tools.t]", "c", c.cedar))
		if err == nil && p.CheckCedar(Call{Agent: "a", Tool: "t", Entry: mustTool(t, p.Server(Launch{Name: "s"}), "t")}) != nil {
			t.Errorf("%.60s: the call is denied", c.cedar)
		}
		if (err == nil) != (c.problem == "") || err != nil && (!strings.Contains(err.Error(), c.problem) || hint.Of(err) == "") {
			t.Errorf("%.60s %.60s: got %.200v, want %q", c.policy, c.cedar, err, c.problem)
		}
		t.Logf("%.20s %.60s: %v", c.policy, c.cedar, time.Since(began))
	}
}
