package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// The commands that should stop go to the tool "echo", which runs nothing.
const takesCommand = `command_argument = "script"`

func TestCommandIsDeniedOrHeld(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "deny = [\"private\"]\n[commands]\ndeny = [\"terraform apply\"]\napprove = [\"git push\"]\n"+
		"exempt = [\"sudo apt-get install\"]\n"+toolEntry("echo", takesCommand)+toolEntry("twin"))
	p.Write(".env", "A=1\n")
	p.Write(filepath.Join(p.Home, ".bashrc"), "")
	g := guardedIn(p)

	g.denied("command", "echo", shRuns("cd src && cat ../.env"), ".env is an environment file", "would print it", "unprotect")
	g.denied("command", "echo", shRuns("echo x >> private/plan"), policyAt+"2")
	g.denied("command", "echo", shRuns("rm -rf .grit"), "grit's own files")
	g.denied("command", "echo", shRuns("grit approve 3"), "a person's command")
	g.denied("command", "echo", shRuns("git push; terraform -chdir=infra apply"), `"terraform apply"`, policyAt+"4")
	g.denied("command", "echo", `{"script":["sh","-c","cat .env"]}`, "would print it")
	g.denied("command", "echo", `{"script":["ls -l","cat .env"]}`, "would print it")
	g.denied("command", "echo", `{"script":7}`, "not text")
	g.denied("command", "echo", `{"Script":"cat .env"}`, "letter case")

	g.held("echo", shRuns("git push origin main"), policyAt+"5")
	g.held("echo", shRuns("npm publish"), "cannot undo publishing a package")
	g.held("echo", shRuns(`echo "unclosed`), "does not parse", policyAt+"3")
	overwrite := shRuns("echo > ~/.bashrc")
	p.Grit("approve", g.held("echo", overwrite, "~/.bashrc is outside the allowed roots"))
	g.MustCall("echo", overwrite)
	g.held("echo", overwrite)

	g.MustCall("echo", shRuns("sudo apt-get install -y jq"))
	g.MustCall("echo", shRuns(`[ -f ".env" ] || cp .env.example .env`))
	g.MustCall("echo", `{"script":["git","commit","-m","npm publish"]}`)
	g.MustCall("echo", `{}`)
	if step := g.Call("twin", shRuns("cat .env")).Refusal().Step; step != "" {
		t.Fatalf("a tool with no command_argument was refused at %s", step)
	}
}

func TestCommandStartsInItsWorkdir(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "read_only = [\"docs/spec.md\"]\n"+
		toolEntry("echo", takesCommand, `workdir = "at"`)+toolEntry("twin", takesCommand, "paths = []"))
	g := guardedIn(p)
	g.MustCall("echo", shRuns("rm spec.md"))
	g.denied("command", "echo", `{"script":"rm spec.md","at":"docs"}`, "docs/spec.md is read-only")
	g.denied("command", "twin", `{"script":"rm spec.md","cwd":"docs"}`, "docs/spec.md is read-only")
}

func TestApprovalForAWhileCoversOneEntryOfAList(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[commands]\napprove = [\"git push\", \"make deploy\"]\n"+toolEntry("echo", takesCommand))
	g := guardedIn(p)
	p.Grit("approve", g.held("echo", shRuns("git push origin a")), "--for", "1h")
	g.MustCall("echo", shRuns("git push origin b"))
	g.held("echo", shRuns("make deploy"))
	g.held("echo", shRuns("git push --force origin b"), "a forced or deleting push")
}

func TestMonitoringKeepsAnOrganisationsCommands(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[commands]\ndeny = [\"make clean\"]\n"+toolEntry("echo", takesCommand))
	p.Write(strings.Replace(testkit.OrganisationPolicy, "~", p.Home, 1), "version = 1\n[commands]\ndeny = [\"terraform apply\"]\napprove = [\"helm install\"]\n")
	g := guardedIn(p, "--monitor")
	g.MustCall("echo", shRuns("make clean; npm publish"))
	g.MustCall("echo", shRuns("cat .env"))
	g.denied("command", "echo", shRuns("make clean; terraform apply"), `"terraform apply"`)
	g.held("echo", shRuns("make clean; helm install shop"), `"helm install"`)
	g.held("echo", shRuns("npm publish; helm install shop"), `"helm install"`)
}

func TestCommandUnderMonitoring(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("echo", takesCommand))
	g := guardedIn(p, "--monitor")
	for _, command := range []string{"cat .env", "npm publish"} {
		g.MustCall("echo", shRuns(command))
		if findings := g.lastEntry().Findings; len(findings) != 1 || findings[0].Kind != "would_deny" {
			t.Fatalf("%s has the findings %v", command, findings)
		}
	}
	g.denied("command", "echo", shRuns("cat .env; rm -rf .grit"), "grit's own files")
	g.denied("command", "echo", shRuns("grit resume"), "a person's command")
}

func TestExplainJudgesACommand(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("echo", takesCommand))
	g := guarded{p: p}
	out, _, _ := p.Try("explain", "--json", "test", "echo", shRuns("cat .env"))
	g.has(out, `"step":"command","outcome":"denied"`)
	out, _, _ = p.Try("explain", "--json", "test", "echo", shRuns("git push -f"))
	g.has(out, `"step":"command","outcome":"pass","rule":"built-in list of commands"`, `"step":"approval","outcome":"held"`)
	g.lacks(out, `"step":"flow","outcome":"pass","rule":"built-in`)
	g.has(p.Grit("explain", "--json", "test", "echo", shRuns("rm -rf src")), `"step":"command","outcome":"pass"`)
}

func TestPrintedFileRaisesTheLabel(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[flow]\nuntrusted = [\"inbox\"]\n"+toolEntry("sh", takesCommand)+toolEntry("echo", `tainted_write = "deny"`))
	p.Write("inbox/mail.txt", "one\ntwo\n")
	g := guardedIn(p)
	g.MustCall("sh", shRuns("ls inbox"))
	g.MustCall("echo", `{}`)
	g.MustCall("sh", shRuns("cat inbox/mail.txt"))
	g.denied("flow", "echo", `{}`)
}

func TestChangeThatAScriptHidesIsStray(t *testing.T) {
	t.Parallel()
	const readOnly = "read_only = [\"spec.md\"]\n"
	p := testkit.NewProject(t, readOnly+toolEntry("sh", takesCommand))
	p.Write("spec.md", "old\n")
	p.Write("edit.sh", "for name in spec.md notes.md .envrc; do echo \"$1\" > $name; done\n")
	g := guardedIn(p)

	m := g.Call("sh", shRuns("sh edit.sh first"))
	g.has(m.Line, "changed what the policy protects", "spec.md", "grit rollback")
	g.lacks(m.Line, "notes.md", ".envrc")
	entry := g.lastEntry()
	var stray []string
	for _, change := range entry.Changes {
		if change.Stray {
			stray = append(stray, change.Path)
		}
	}
	if len(entry.Changes) != 3 || strings.Join(stray, " ") != "spec.md" || len(entry.Findings) != 1 || entry.Findings[0].Rule != ".envrc" {
		t.Fatalf("the log has %+v", entry)
	}

	p.SetPolicy(readOnly + toolEntry("sh", takesCommand, `stray = "undo"`))
	g.refused("changes", "sh", shRuns("sh edit.sh second"), "spec.md")
	p.WantFile("spec.md", "first\n")
	g.MustCall("sh", shRuns("rm notes.md"))
	p.Grit("rollback", "last")
	p.WantFile("notes.md", "first\n")
}
