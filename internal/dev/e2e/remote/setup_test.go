package remote

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestInitDeclaresARemoteServer(t *testing.T) {
	t.Parallel()
	a, p := newProtected(t), testkit.NewProject(t, "# empty\n")
	far := []string{"--name", "far", "--url", a.URL + "/mcp"}
	_, stderr, _ := p.Try(append([]string{"init", "--yes"}, far...)...)
	want(t, stderr, "grit login --url "+a.URL)
	a.logIn(p)
	want(t, p.Grit(append([]string{"init", "--yes"}, far...)...), "Declared 1 ")
	want(t, p.Grit(append([]string{"call", "work"}, far...)...), "fine")
}

func TestInstallWrapsAnHTTPEntryAndUninstallRestoresIt(t *testing.T) {
	t.Parallel()
	far, p, token := newServer(t, nil), testkit.NewProject(t, "[servers.open.tools.work]\n"), rand.Text()
	before := fmt.Sprintf(`{"mcpServers": {
  "far": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer %s"}},
  "open": {"type": "http", "url": "%[1]s/open"}
}}`, far.URL, token)
	p.Write(".mcp.json", before)
	said := p.Grit("init", "--config", ".mcp.json", "--name", "far", "--yes") + p.Grit("install", "--http", "--yes")
	want(t, said, "far: wrap", "will need `grit login --url "+far.URL+"/open`")
	want(t, p.Grit("install", "--http", "--yes"), "far: already wrapped")
	want(t, p.Grit("explain", "far", "work", `{"path":"../elsewhere"}`), "pass")

	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}
	p.Must(json.Unmarshal([]byte(p.Read(".mcp.json")), &config))
	entry := config.MCPServers["far"]
	cmd := p.Command(entry.Command, entry.Args...)
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	want(t, p.Start(cmd).MustCall("work", "{}"), "fine")
	for _, m := range append(far.sent("work"), far.sent("tools/list")...) {
		want(t, m.Header.Get("Authorization"), "Bearer "+token)
	}
	doctor, _, _ := p.Try("doctor")
	want(t, doctor, "servers guarded: far, open")

	p.Grit("uninstall", "--yes")
	p.WantFile(".mcp.json", before)
	p.Write(".mcp.json", "{}")
	wantNowhere(p, []string{token}, said, fmt.Sprint(entry.Args))
}
