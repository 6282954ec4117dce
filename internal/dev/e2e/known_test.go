package e2e

import (
	"crypto/rand"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const knownMarker = "[grit:redacted known-secret "

// madeUp returns a value that no rule knows by its shape.
func madeUp() string { return "k7" + strings.ToLower(rand.Text()) }

func TestVaultIsMaskedByAWrapperThatNeverUsedIt(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("read", onlyReads))
	g := guardedIn(p)
	p.Write("notes", "it is "+vaultValue+" here")
	g.has(g.MustCall("read", `{"path":"notes"}`), vaultValue)

	later := madeUp()
	storeSecret(p, "k", later)
	p.Write("notes", "it is "+later+" here")
	g.has(g.MustCall("read", `{"path":"notes"}`), "it is [grit:redacted vault ")
	g.Close()
	g.storesNone(later)
}

func TestSecretsOfDeniedFilesAreMasked(t *testing.T) {
	t.Parallel()
	top, edited, named, inFolder, example := madeUp(), madeUp(), madeUp(), madeUp(), madeUp()
	p := testkit.NewProject(t, `deny = ["private", "a/b/keys.yml"]`+"\n"+toolEntry(`"*"`, onlyReads))
	p.Write(".env", "\ufeffNODE_ENV=development\r\nexport STRIPE="+top+"\r\nAPP_KEY="+example)
	p.Write(".env.example", "APP_KEY="+example)
	p.Write("a/b/keys.yml", "mail:\n  password: "+named+"\n")
	p.Write("private/db_password", inFolder+"\n")
	g := guardedIn(p)
	g.has(g.MustCall("sh", shRuns("grep -r STRIPE .env")), "export STRIPE="+knownMarker)
	for _, secret := range []string{top, named, inFolder} {
		g.has(g.MustCall("echo", `{"x":"(`+secret+`)"}`), "("+knownMarker)
	}
	g.has(g.MustCall("echo", `{"x":"development `+example+`"}`), "development "+example)

	// The file changes during the call, and its earlier values stay known.
	p.Write("../out/next", "OTHER_TOKEN="+edited)
	g.lacks(g.MustCall("sh", shRuns("cat .env; mv ../out/next .env; cut -d= -f2 .env")), top, edited)
	g.lacks(g.Call("raw", rawSends(`"id":$ID,"error":{"code":1,"message":"no `+edited+`"}`)).Line, edited)
	g.MustCall("stderr", `{"text":"saw `+edited+` at postgres://app:`+madeUp()+`@db\n"}`)
	g.Close()
	g.has(g.Stderr(), "saw "+knownMarker, "postgres://app:[grit:redacted url-password ", "@db\n")
	g.storesNone(top, edited, named, inFolder)
}

func TestDeniedFileThatASnapshotSawIsKnownToEveryProcess(t *testing.T) {
	t.Parallel()
	deep, later := madeUp(), madeUp()
	p := testkit.NewProject(t, toolEntry("write")+toolEntry("echo", onlyReads))
	p.Write("services/api/.env", "SESSION_SECRET="+deep+"\n")
	writer := guardedIn(p)
	writer.MustCall("write", `{"path":"a","content":"1"}`)
	p.Write("services/web/.env.local", "SESSION_SECRET="+later+"\n")
	writer.MustCall("write", `{"path":"copy","content":"one `+deep+`"}`)
	id := writer.lastEntry().ID

	reader := guardedIn(p)
	reader.lacks(reader.MustCall("echo", `{"x":"`+deep+" "+later+`"}`), deep, later)
	reader.has(p.Grit("show", id), "+one "+knownMarker)
	reader.lacks(p.Read(".grit/state/denied.json")+p.Read(".grit/audit/000001.jsonl"), deep, later)
}

func TestSecretInAServersEnvironmentIsMasked(t *testing.T) {
	t.Parallel()
	token := madeUp()
	p := testkit.NewProject(t, "[servers.test]\ninherit_env = [\"*\"]\n"+toolEntry("env", onlyReads)+toolEntry("sh", onlyReads, `scan = { ignore = ["known-secret"] }`))
	cmd := p.Command("grit", "run", "--name", "test", "--", "testserver")
	cmd.Env = append(cmd.Env, "TRACKER_TOKEN="+token, "NODE_ENV=development")
	g := guarded{p.Start(cmd), p}
	g.has(g.MustCall("env", `{"name":"TRACKER_TOKEN"}`), knownMarker)
	g.has(g.MustCall("env", `{"name":"NODE_ENV"}`), "development")
	g.has(g.MustCall("sh", shRuns("echo $TRACKER_TOKEN")), token)
}

func TestUnreadableSourcesOfSecretsStopNoCall(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("echo", onlyReads)+toolEntry("write"))
	p.Must(syscall.Mkfifo(p.Path(".env"), 0o600))
	p.Must(os.Symlink(".env.loop", p.Path(".env.loop")))
	p.Write(".env.large", strings.Repeat("A=b\n", 100_000))
	p.Write(".grit/vault.json", "{")
	p.Write(".grit/state/denied.json", "{")
	g := guardedIn(p)
	g.has(g.MustCall("echo", `{"x":"hello"}`), "hello")
	g.MustCall("write", `{"path":"a","content":"1"}`)
	g.has(p.Read(".grit/state/denied.json"), `"window"`)
}
