package e2e

import (
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const onlyAPerson = "only a person may run it"

// shell returns what a script prints when the server runs it, and its status.
func (g guarded) shell(script string) string {
	g.p.T.Helper()
	return g.MustCall("sh", shRuns("{ "+script+"; } 2>&1 </dev/null; echo status $?"))
}

func TestAgentCannotRunAPersonsCommands(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("sh", onlyReads)+toolEntry("echo", needsPerson))
	p.Write("sub/.grit/policy.toml", "version = 1\n")
	g := guardedIn(p)
	id := g.held("echo", `{}`)
	for _, command := range []string{
		"approve " + id, "approve --json " + id, "trust --yes", "resume", "monitor --for 1h", "approve --watch", "taint clear", "token issue --agent a --tools x --ttl 1h",
		"vault set key", "vault get key", "vault remove key", "vault rekey", "audit restart", "snapshots prune", "init --yes -- testserver",
		"install --yes", "uninstall --yes", "run --monitor -- testserver", "call echo --name test --policy other.toml -- testserver",
		"-C sub call echo --monitor -- testserver", "-C ../out install --yes", "-C ../out init --config ../w/.mcp.json",
	} {
		g.has(g.shell("grit "+command), onlyAPerson, "below the server test", "hint: ", "status 1")
	}
	for _, script := range []string{
		"HOME=" + p.Out + " grit approve " + id,
		"sh -c 'cd ../out && grit -C ../w approve " + id + "; :'",
		"cp $(command -v grit) ../out/other && ../out/other approve " + id,
	} {
		g.has(g.shell(script), onlyAPerson)
	}
	g.held("echo", `{}`)

	p.Grit("approve", id)
	g.MustCall("echo", `{}`)
}

func TestAgentMayListAndWorkOnAnotherProject(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("sh", onlyReads)+toolEntry("echo", needsPerson))
	p.Write("../out/.grit/policy.toml", "version = 1\n"+toolEntry("read"))
	g := guardedIn(p)
	id := g.held("echo", `{}`)
	for _, command := range []string{
		"approve", "approve --json", "approve --help", "trust --json", "vault list", "status", "log", "reject " + id,
		"-C ../out resume", "-C ../out call echo --name test --monitor -- testserver",
	} {
		g.has(fmt.Sprintln(command, g.shell("grit "+command)), "status 0")
	}
	g.lacks(g.shell("grit install --dry-run"), onlyAPerson)
}

func TestAgentCannotReachItsVaultThroughAnotherWorktree(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("sh", onlyReads))
	out, err := p.Command("sh", "-c", "git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a && git worktree add -q ../linked").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	inMain := guardedIn(p)
	inLinked := guarded{p.Start(p.Command("grit", "-C", "../linked", "run", "--name", "test", "--", "testserver")), p}
	inLinked.has(inLinked.shell("grit -C ../w vault set key"), onlyAPerson)
	inMain.has(inMain.shell("grit -C ../linked vault set key"), onlyAPerson)
}
