package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// vaultValue looks like no known kind of secret, and each encoding changes it.
const vaultValue = "walnut lantern&moss?"

func vaultSpellings() []string {
	raw := []byte(vaultValue)
	return []string{
		vaultValue, base64.StdEncoding.EncodeToString(raw), base64.RawURLEncoding.EncodeToString(raw),
		hex.EncodeToString(raw), strings.ToUpper(hex.EncodeToString(raw)), url.QueryEscape(vaultValue), url.PathEscape(vaultValue),
	}
}

func TestToolSecretReachesOnlyItsArgument(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, toolEntry("pay", `secrets = { api_key = "k" }`, needsPerson)+toolEntry("echo")+toolEntry("sh")+
		hookEntry("before", "pay", "cat >../out/input; "+hookPrints(`{"action":"continue"}`)))
	storeSecret(p, "k", vaultValue)
	p.Grit("trust", "--yes")
	p.Write(p.ToolsFile(), `{"tools":[{"name":"pay","inputSchema":{"type":"object","properties":{"api_key":{},"amount":{}},"required":["api_key","amount"]}}]}`)
	g := guardedIn(p)
	g.has(g.Request("tools/list", `{}`).Line, `"properties":{"amount":{}},"required":["amount"]`)

	const call = `{"amount":1,"api_key":"the agent's own"}`
	g.lacks(p.Grit("approve", g.held("pay", call)), "walnut")
	g.has(g.MustCall("pay", call), `"api_key":"[grit:redacted vault`)
	g.has(g.Received(), `{"amount":1,"api_key":"`+vaultValue+`"}`)
	g.lacks(p.Read("../out/input"), "walnut")

	g.MustCall("echo", `{"api_key":"k"}`)
	g.lacks(g.MustCall("sh", shRuns("env")), "grit:redacted vault")
	p.Grit("approve", g.held("pay", `{"API_KEY":"x"}`))
	g.denied("secret", "pay", `{"API_KEY":"x"}`, "grit fills it in")
	if n := strings.Count(g.Received(), "walnut"); n != 1 {
		t.Fatalf("the server got the secret %d times", n)
	}
	g.Close()
	g.storesNone("walnut")
}

func secretEnvProject(t *testing.T, entries string) *testkit.Project {
	t.Helper()
	p := testkit.NewProject(t, "[scan]\nsecrets = \"off\"\n[servers.test]\nsecret_env = { PASS = \"k\" }\n"+entries)
	storeSecret(p, "k", vaultValue)
	return p
}

func TestVaultValueIsMaskedEverywhere(t *testing.T) {
	t.Parallel()
	p := secretEnvProject(t, toolEntry(`"*"`, onlyReads)+toolEntry("ask", needsPerson)+toolEntry("read", onlyReads, `result = "variable"`))
	g := guardedIn(p)
	g.has(g.MustCall("sh", shRuns(`printf %s "$PASS" | wc -c`)), "20")
	g.has(g.MustCall("env", `{"name":"PASS"}`), "[grit:redacted vault")

	all := strings.Join(vaultSpellings(), " | ")
	quoted := `"` + all + `"`
	p.Write("file", all)
	p.Write(p.ToolsFile(), `{"tools":[{"name":"echo","description":`+quoted+`}]}`)
	g.MustCall("read", `{"path":"file"}`)
	g.MustCall("stderr", `{"text":`+quoted+`}`)
	g.held("ask", `{"x":`+quoted+`}`)
	for _, m := range []testkit.Message{
		g.Call("echo", `{"x":`+quoted+`}`),
		g.Call("raw", rawSends(`"id":$ID,"error":{"code":1,"message":`+quoted+`,"data":[`+quoted+`]}`)),
		g.Call("raw", rawSends(`"method":"notifications/message","params":{"data":`+quoted+`}`, `"id":"s","method":"sampling/createMessage","params":{"systemPrompt":`+quoted+`}`,
			quoted, `"id":$ID,"result":{"content":[],"structuredContent":{"x":`+quoted+`}}`)),
		g.Await(func(m testkit.Message) bool { return m.Method == "notifications/message" }),
		g.Await(func(m testkit.Message) bool { return m.Method == "sampling/createMessage" }),
		g.Request("resources/read", `{"uri":"file://`+p.Path("file")+`"}`),
		g.Request("prompts/get", `{"reply":{"description":`+quoted+`}}`),
		g.Request("tools/list", `{}`),
		g.denied("path", "echo", `{"path":"/`+vaultValue+`"}`),
		g.Call(vaultValue, `{"x":"`+vaultValue+`"}`),
	} {
		g.has(m.Line, "[grit:redacted vault")
		g.lacks(m.Line, vaultSpellings()...)
	}
	g.Close()
	g.has(g.Stderr(), "[grit:redacted vault")
	g.lacks(g.Stderr(), vaultSpellings()...)
	for _, e := range p.Log() {
		g.lacks(p.Grit("show", e.ID), vaultSpellings()...)
	}
	g.storesNone(append(vaultSpellings(), "walnut")...)
}

func TestVaultValueSplitAcrossWritesToStderrIsMasked(t *testing.T) {
	t.Parallel()
	g := guardedIn(secretEnvProject(t, toolEntry("stderr", onlyReads)))
	for i, spelling := range vaultSpellings() {
		lead := strings.Repeat("#", i+1) + " "
		g.MustCall("stderr", `{"text":"`+lead+spelling[:9]+`"}`)
		g.p.Eventually("the first write", func() bool { return strings.Contains(g.Stderr(), lead) })
		g.MustCall("stderr", `{"text":"`+spelling[9:]+` .\n"}`)
	}
	g.Close()
	for _, spelling := range vaultSpellings() {
		g.lacks(g.Stderr(), spelling[:9], spelling[9:])
	}
}

func TestVaultValueInAFileNameIsMasked(t *testing.T) {
	t.Parallel()
	const call = `{"path":"a","script":"touch \"$PASS\""}`
	warned := guardedIn(secretEnvProject(t, toolEntry("sh", namesPath)))
	undone := guardedIn(secretEnvProject(t, toolEntry("sh", namesPath, `stray = "undo"`)))
	for _, g := range []guarded{warned, undone} {
		said := g.Call("sh", call).Text()
		g.has(said, "did not name", "[grit:redacted vault")
		g.lacks(said+g.p.Read(".grit/audit/000001.jsonl"), "walnut")
	}
	undone.p.WantFile(vaultValue, testkit.Absent)
	warned.p.WantFile(vaultValue, "")
	warned.p.Grit("rollback", "last")
	warned.p.WantFile(vaultValue, testkit.Absent)
}

func TestServerDoesNotStartWithoutItsSecret(t *testing.T) {
	t.Parallel()
	p := secretEnvProject(t, toolEntry("echo"))
	p.Grit("vault", "remove", "k")
	g := guardedIn(p)
	g.has(g.Call("echo", `{}`).Text(), "grit: ", "grit vault set")
	g.lacks(g.Received(), "echo")
}
