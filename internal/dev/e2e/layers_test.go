package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func organisationsFile(p *testkit.Project) string {
	return strings.Replace(testkit.OrganisationPolicy, "~", p.Home, 1)
}

func personsFile(p *testkit.Project) string { return p.Home + "/.config/grit/policy.toml" }

// gitIn runs git, which must succeed.
func gitIn(p *testkit.Project, args ...string) {
	p.T.Helper()
	out, err := p.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		p.T.Fatalf("git %s: %v\n%s", args, err, out)
	}
}

// within returns p as seen from another working directory.
func within(p *testkit.Project, dir string) *testkit.Project {
	other := *p
	other.Dir = p.Path(dir)
	return &other
}

func shellScript(script string) string { return `{"script":` + testkit.Quote(script) + `}` }

func TestRefusalsNameTheirLayer(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "allow = ['..']\nunprotect = ['.env']\nscan.pii = 'off'\n"+toolEntry("read", onlyReads, "paths = []")+
		toolEntry("write", onlyReads, "workdir = 'path'")+toolEntry("echo", "paths = []", "rate = '100/24h'")+toolEntry("big", "max_result = '1MB'"))
	org, person := organisationsFile(p), personsFile(p)
	p.Write(org, "allow = ['.']\nunprotect = []\nread_only = ['docs']\nscan.pii = 'block'\n"+toolEntry("write")+toolEntry("big", "max_result = '1KB'"))
	p.Write(person, "deny = ['private']\n"+toolEntry("echo", "rate = '2/5m'"))
	p.Write("a", "text")
	g := guardedIn(p)
	g.MustCall("read", `{"path":"a"}`)
	g.denied("path", "read", `{"path":"../out/x"}`, org+":1")
	g.denied("path", "read", `{"path":".env"}`, org+":2")
	g.denied("path", "write", `{"path":"docs/a"}`, org+":3")
	g.denied("path", "read", `{"path":"private/x"}`, person+":1")
	g.denied("path", "write", `{"path":`+testkit.Quote(org)+`}`, "grit's own")
	g.refused("scan", "echo", `{"text":"write to jane.roe@mailbox.org"}`, org+":4")
	g.MustCall("echo", `{}`)
	g.denied("rate", "echo", `{}`, person+":3")
	g.refused("size", "big", `{"bytes":2000}`, org+":7")

	stdout, _, _ := p.Try("explain", "test", "read", `{"path":"private/x"}`)
	g.has(stdout, person+":1")
	stdout, _, _ = p.Try("doctor")
	g.has(stdout, org, person)

	// An edit to an upper layer applies at the next call, and so does its removal.
	p.Write(person, "deny = ['a']")
	g.denied("path", "read", `{"path":"a"}`, person+":1")
	p.Must(os.Remove(person))
	g.MustCall("read", `{"path":"a"}`)
}

func TestALowerLayerDoesNotMoveAPathFromUnderARule(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("read", onlyReads, namesPath, "workdir = 'name'")+toolEntry("echo", "paths = ['text']"))
	p.Write(personsFile(p), "deny = ['private']\ncedar = 'rules.cedar'")
	p.Write("rules.cedar", `forbid (principal, action, resource) when { context.arguments has text && context.arguments.text == "main" };`)
	g := guardedIn(p)
	g.denied("path", "read", `{"name":"src","path":"private/x"}`, personsFile(p)+":1")
	g.denied("cedar", "echo", `{"text":"main"}`, "rules.cedar:1")
	g.MustCall("echo", `{"text":"other"}`)

	p.Write(organisationsFile(p), p.Read(personsFile(p)))
	g = guardedIn(p, "--monitor")
	g.denied("path", "read", `{"name":"src","path":"private/x"}`, organisationsFile(p)+":1")
	g.denied("cedar", "echo", `{"text":"main"}`, "rules.cedar:1")
}

func TestALayerThatDoesNotLoad(t *testing.T) {
	t.Parallel()
	for _, layer := range []func(*testkit.Project) string{organisationsFile, personsFile} {
		p := testkit.NewProject(t, toolEntry("write", namesPath))
		g := guardedIn(p)
		g.MustCall("write", `{"path":"a","content":"x"}`)
		p.Write(layer(p), "version = 1\ndenny = []")
		g.denied("policy", "write", `{"path":"b"}`, layer(p)+":2", `did you mean "deny"?`)
		g.has(fmt.Sprint(g.listed()), "write")
		p.Grit("monitor")
		g.denied("policy", "write", `{"path":"b"}`)

		for _, command := range []string{"status", "approve", "log", "rollback last", "pause"} {
			p.Grit(strings.Fields(command)...)
		}
		p.WantFile("a", testkit.Absent)
		stdout, _, _ := p.Try("doctor")
		g.has(stdout, layer(p)+":2", `did you mean "deny"?`)
		_, stderr, _ := p.Try("call", "--name", "test", "--policy", ".grit/policy.toml", "write", "{}", "--", "testserver")
		g.has(stderr, layer(p)+":2")
	}
}

func TestUpperHooksNeedNoTrustAndHaveTheLastWord(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, hookEntry("before", "echo", `echo '{"action":"continue","arguments":{"text":"forbidden"}}'`)+toolEntry("echo")+toolEntry("big"))
	p.Write(organisationsFile(p), hookEntry("before", "*", `if grep -q forbidden; then echo '{"action":"block"}'; else echo '{"action":"continue"}'; fi`))
	g := guardedIn(p)
	g.MustCall("big", `{}`)
	g.denied("hook", "big", `{"text":"forbidden"}`, organisationsFile(p)+":1")
	// The project's hook is not trusted, which monitoring waives. The organisation's still runs.
	guardedIn(p, "--monitor").denied("hook", "echo", `{"text":"forbidden"}`, organisationsFile(p)+":1")
	p.Grit("trust", "--yes")
	g.denied("hook", "echo", `{}`, organisationsFile(p)+":1")
}

func TestMonitorCommand(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "deny = ['mine', 'both']\n"+toolEntry("write", namesPath)+toolEntry("echo", "rate = '1/24h'")+toolEntry("sh", "paths = []")+
		toolEntry("big", "max_result = '1KB'"))
	org := organisationsFile(p)
	p.Write(org, "deny = ['both']\n"+toolEntry("remove", "action = 'deny'")+toolEntry("env", "action = 'approve'")+toolEntry("echo", "rate = '3/24h'")+
		toolEntry("big", "max_result = '2KB'"))
	g := guardedIn(p)
	g.denied("path", "write", `{"path":"mine"}`)
	g.has(g.Call("sh", shellScript("grit monitor")).Text(), "guarded call")
	g.denied("path", "write", `{"path":"mine"}`)

	g.has(p.Grit("monitor"), "until `grit monitor off`", org)
	g.has(p.Grit("status"), "until `grit monitor off`")
	g.MustCall("write", `{"path":"mine","content":"x"}`)
	g.has(fmt.Sprint(g.lastEntry().Findings), "would_deny path")
	p.Grit("rollback", "last")
	p.WantFile("mine", testkit.Absent)

	g.denied("path", "write", `{"path":"both"}`, org+":1")
	g.denied("tool", "remove", `{"path":"a"}`, org+":3")
	g.lacks(fmt.Sprint(g.listed()), "remove")
	g.held("env", `{}`, org+":4")
	for range 3 {
		g.MustCall("echo", `{}`)
	}
	g.denied("rate", "echo", `{}`, org+":7")
	g.MustCall("big", `{"bytes":1500}`)
	g.refused("size", "big", `{"bytes":2500}`, org+":8")

	p.Grit("monitor", "off")
	g.denied("path", "write", `{"path":"mine"}`)
	p.Grit("monitor", "--for", "1h")
	g.MustCall("write", `{"path":"mine"}`)
	p.Grit("monitor", "--for", "1ms")
	g.denied("path", "write", `{"path":"mine"}`)
	g.lacks(p.Grit("status"), "monitor ")
	g.has(p.Read(".grit/audit/000001.jsonl"), `"monitor off"`, `"for 1h"`)
	for _, wrong := range []string{"on", "--for 0s", "--for soon", "--for 1h off"} {
		if _, _, status := p.Try(append([]string{"monitor"}, strings.Fields(wrong)...)...); status != 2 {
			t.Errorf("monitor %s has the status %d", wrong, status)
		}
	}
}

// withOlderBranch makes a repository whose branch "older" is from before the project's policy.
func withOlderBranch(t *testing.T) *testkit.Project {
	p := testkit.NewProject(t, "")
	p.Write(personsFile(p), toolEntry("read", onlyReads, namesPath)+toolEntry("sh", "paths = []", "snapshot = 'none'"))
	p.Write("private/x", "secret")
	p.Write("public", "text")
	gitIn(p, "init", "-b", "main")
	gitIn(p, "add", ".")
	gitIn(p, "commit", "-m", "first")
	gitIn(p, "branch", "older")
	p.SetPolicy(`deny = ["private"]`)
	gitIn(p, "add", ".")
	gitIn(p, "commit", "-m", "policy")
	return p
}

const readPrivate = `{"path":"private/x"}`

func TestACheckoutDoesNotLiftThePolicy(t *testing.T) {
	t.Parallel()
	p := withOlderBranch(t)
	g, other := guardedIn(p), guardedIn(p)
	other.MustCall("read", `{"path":"public"}`)
	g.lacks(g.MustCall("sh", shellScript("git checkout -q older")), "trust")
	p.WantFile(".grit/policy.toml", testkit.Absent)
	for _, g := range []guarded{g, other, guardedIn(p)} {
		g.denied("path", "read", readPrivate, policyAt+"2, in the old policy", "grit trust")
		g.lacks(g.MustCall("read", `{"path":"public"}`), "trust")
		g.lacks(g.denied("path", "read", `{"path":".env"}`).Text(), "trust")
	}
	g.has(p.Grit("status"), "policy.toml vanished during call", "grit trust")
	stdout, _, _ := p.Try("doctor")
	g.has(stdout, "policy.toml vanished during call")

	// The agent cannot accept it, not even from another folder.
	g.has(g.Call("sh", shellScript("grit trust --yes")).Text(), "guarded call")
	g.has(g.Call("sh", shellScript("cd ../out && grit trust --yes --policy ../w/.grit/policy.toml")).Text(), "grit: ")
	stdout, _, _ = p.Try("trust")
	g.has(stdout, `-deny = ["private"]`)
	g.denied("path", "read", readPrivate)

	// The old text returns, and after that a person's edit applies at once.
	g.MustCall("sh", shellScript("git checkout -q main"))
	g.lacks(p.Grit("status"), "trust")
	p.SetPolicy("")
	other.MustCall("read", readPrivate)

	gitIn(p, "checkout", "--", ".")
	g.MustCall("sh", shellScript("git checkout -q older"))
	other.denied("path", "read", readPrivate)
	p.Grit("trust", "--yes")
	other.MustCall("read", readPrivate)
	g.lacks(p.Grit("status"), "trust")
	g.has(p.Read(".grit/audit/000001.jsonl"), `"trust policy"`)
}

func TestAChangeHoldsWhileItsCallIsOpen(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"trusted", "killed"} {
		p := withOlderBranch(t)
		cmd := p.Command("grit", "run", "--name", "test", "--", "testserver")
		writer, g := p.Start(cmd), guardedIn(p)
		id := writer.BeginCall("sh", shellScript("rm .grit/policy.toml; touch ../out/gone; until test -e ../out/go; do sleep 0.05; done"))
		p.Eventually("the policy to go", func() bool { return p.Read("../out/gone") == "" })
		g.denied("path", "read", readPrivate, "old policy")
		if end == "killed" {
			p.Must(cmd.Process.Kill())
			p.Write("../out/go", "")
			writer.Wait()
			guardedIn(p).denied("path", "read", readPrivate, "old policy")
		}
		p.Grit("trust", "--yes")
		g.MustCall("read", readPrivate)
		if end == "trusted" {
			p.Write("../out/go", "")
			writer.Reply(id)
		}
		guardedIn(p).MustCall("read", readPrivate)
		if left, _ := os.ReadDir(p.Home + "/.config/grit/open-calls"); len(left) > 0 {
			t.Errorf("%s: the key folder still has the open calls %v", end, left)
		}
	}
}

func TestEveryKindOfChangeHolds(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"broken": "echo 'deny = [' > .grit/policy.toml", "emptied": ": > .grit/policy.toml", "a folder": "rm .grit/policy.toml; mkdir .grit/policy.toml",
		"cedar": "echo // > rules.cedar", "no cedar": "rm rules.cedar", "person": "sed -i.bak /^deny/d ~/.config/grit/policy.toml",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProject(t, "cedar = 'rules.cedar'\ndeny = ['private']\n"+toolEntry("read", onlyReads)+toolEntry("sh", "snapshot = 'none'"))
			p.Write("rules.cedar", "forbid (principal, action, resource) when { context.arguments has force };")
			p.Write(personsFile(p), "version = 1\ndeny = ['notes']\n")
			p.Write("public", "text")
			guardedIn(p).MustCall("sh", shellScript(script))
			g := guardedIn(p)
			g.MustCall("read", `{"path":"public"}`)
			g.denied("path", "read", readPrivate)
			g.denied("path", "read", `{"path":"notes"}`)
			g.denied("cedar", "read", `{"force":true}`)
			g.has(p.Grit("trust", "--json"), `"kind":"policy"`)
		})
	}
}

func TestAPolicyThatACallMakesDoesNotWiden(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	p.Write(personsFile(p), toolEntry("read", onlyReads)+toolEntry("sh"))
	g := guardedIn(p)
	g.MustCall("sh", shellScript(`printf 'allow = [".."]\nunprotect = [".env"]' > .grit/policy.toml`))
	g.denied("path", "read", `{"path":"../out/x"}`, "grit trust")
	g.denied("path", "read", `{"path":".env"}`, "grit trust")
}

func TestAnInnerProjectObeysTheOuterPolicy(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	p.Write("src/private/x", "secret")
	inner := within(p, "src")
	g := guardedIn(inner)
	g.denied("tool", "read", readPrivate)

	p.SetPolicy("deny = ['src/private']\nsnapshot.exclude = ['src/built']\n" + toolEntry("read", onlyReads, namesPath) + toolEntry("sh"))
	p.Write("top", "text")
	g.denied("path", "read", readPrivate, p.Path(".grit/policy.toml")+":2")
	g.MustCall("read", `{"path":"../top"}`)
	g.MustCall("sh", shellScript("touch made built"))
	g.has(fmt.Sprint(g.lastEntry().Changes), "[{made created")
	g.lacks(fmt.Sprint(g.lastEntry().Changes), "built", ".grit")
	stdout, _, _ := p.Try("doctor")
	g.has(stdout, "src/.grit makes an inner project")

	// A policy of its own that a call gives it is no way out.
	g.MustCall("sh", shellScript(`printf '[servers.test.tools."*"]' > .grit/policy.toml`))
	g.denied("path", "read", readPrivate, "old policy")
}

func TestAWorktreeUsesTheMainOnesPolicyAndVault(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "deny = ['private']\n"+hookEntry("before", "echo", `echo '{"action":"continue"}'`)+
		toolEntry("read", onlyReads, namesPath)+toolEntry("write", namesPath)+toolEntry("echo", "secrets.key = 'k'"))
	p.Write("private/x", "secret")
	gitIn(p, "init")
	gitIn(p, "add", "private")
	gitIn(p, "commit", "-m", "first")
	storeSecret(p, "k", "walnut-lantern")
	p.Grit("trust", "--yes")
	for _, dir := range []string{filepath.Join(p.Out, "beside"), p.Path("trees/inside")} {
		gitIn(p, "worktree", "add", dir)
		tree := within(p, dir)
		g := guardedIn(within(tree, "private"))
		g.denied("path", "read", `{"path":"x"}`, p.Path(".grit/policy.toml")+":2")
		g.MustCall("write", `{"path":"../new","content":"x"}`)
		g.denied("path", "write", `{"path":`+testkit.Quote(p.Path("new"))+`}`, "outside")
		g.MustCall("echo", `{}`)
		g.has(g.Received(), "walnut-lantern")
		g.has(tree.Grit("status"), dir+"\n")
		tree.Grit("rollback", g.p.Log()[1].ID)
		tree.WantFile("new", testkit.Absent)
	}
	if log := p.Log(); len(log) > 0 {
		t.Errorf("the main worktree has the calls %+v", log)
	}

	// A .git file that the repository does not name makes no project.
	p.Write("private/.git", p.Read("trees/inside/.git"))
	guardedIn(within(p, "private")).denied("path", "read", `{"path":"x"}`, "("+policyAt+"2)")
}

func TestGitAddIsJudgedByWhatItWouldStage(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "deny = ['private']\n[servers.test]\nprofile = 'git'")
	p.Write("src/a.js", "a")
	p.Write(".mcp.json", "{}")
	p.Write(".env", "A=b")
	gitIn(p, "init")
	g := guardedIn(p)
	add := func(files string) string { return `{"repo_path":".","files":[` + files + `]}` }
	whole := []string{`"*"`, `"."`, `"./"`, testkit.Quote(p.Dir), `":/"`, `"src/a.js",".e?v"`}
	for _, files := range whole {
		g.denied("path", "git_add", add(files), "would stage .env")
	}
	g.MustCall("git_add", add(`"*.js"`))

	p.Write(".gitignore", ".env\n")
	for _, files := range whole {
		g.MustCall("git_add", add(files))
	}
	g.has(g.Received(), `"files":["*"]`, `"files":["."]`)
	g.denied("path", "git_add", add(`".env"`))
	g.denied("path", "git_add", add(`"../*"`), "cannot tell")

	// A denied file that is tracked counts only once it has changed.
	p.Write("private/x", "one")
	gitIn(p, "add", "private")
	g.MustCall("git_add", add(`"."`))
	p.Write("private/x", "changed")
	g.denied("path", "git_add", add(`"."`), "would stage private/x", policyAt+"2")
}

func TestOneLayerDecidesAsTheReleaseDid(t *testing.T) {
	released := testkit.Released(t)
	testkit.Seed()
	p := testkit.NewProject(t, "")
	p.Write("rules.cedar", testkit.DrawnCedar)
	type verdict struct{ Step, Outcome, Rule, Reason string }
	rapid.Check(t, func(rt *rapid.T) {
		p.Write(".grit/policy.toml", testkit.DrawPolicy(rt))
		for range 2 {
			tool, arguments := testkit.DrawCall(rt)
			var ends [2]verdict
			for i, program := range []string{released, "grit"} {
				out, _ := p.Command(program, "explain", "--json", "s", tool, arguments).Output() // A denial is status 1.
				var report struct{ Steps []verdict }
				if err := json.Unmarshal(out, &report); err != nil {
					rt.Fatalf("%s printed %q", program, out)
				}
				ends[i] = report.Steps[len(report.Steps)-1]
			}
			if ends[0] != ends[1] {
				rt.Fatalf("%s %s was %+v, and is %+v\n%s", tool, arguments, ends[0], ends[1], p.Read(".grit/policy.toml"))
			}
		}
	})
}
