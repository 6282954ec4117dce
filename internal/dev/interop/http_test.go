//go:build interop

package interop

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// serveHTTP starts a server, with a free port for PORT in its arguments, and returns the command that guards it.
func serveHTTP(p *testkit.Project, program string, args ...string) []string {
	p.SetPolicy(`[servers.real.tools."*"]`)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	p.Must(err)
	address := free.Addr().(*net.TCPAddr)
	p.Must(free.Close())
	for i := range args {
		args[i] = strings.Replace(args[i], "PORT", fmt.Sprint(address.Port), 1)
	}
	p.Start(p.Command(program, args...))
	p.Eventually("the server listens", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return []string{"grit", "run", "--name", "real", "--url", "http://" + address.String() + "/mcp"}
}

func TestTypeScriptServerOverHTTP(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	answers := drive(p, "everything.mjs", serveHTTP(p, "node", absolute(p, "testdata/serve.mjs"), "PORT")...)
	wantAll(t, strings.Join(answers, "\n"),
		"a sampled reply", "an elicited name", "file:///root", `progress {"progress":3`, "taskCreated", "Research Report: python (snake)")
	wantAll(t, fmt.Sprint(p.Log()), "simulate-research-query ok")
	p.Grit("audit", "verify")
}

func TestGoServerOverHTTP(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	p.Must(testkit.Build(p.Out, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"))
	server := filepath.Join(p.Out, "everything-server")
	answers := drive(p, "modern.mjs", serveHTTP(p, server, "-http", "127.0.0.1:PORT")...)
	wantAll(t, strings.Join(answers, "\n"), `server ["2026-07-28"`, "a sampled reply", "an elicited name", "file:///root", "list_changed")
	wantAll(t, fmt.Sprint(p.Log()), "test_input_required_result_multi_round ok")

	guard := serveHTTP(p, server, "-stateless=false", "-http", "127.0.0.1:PORT")
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		s := p.Start(p.Command(guard[0], guard[1:]...))
		hello := s.Request("initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
		s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		wantAll(t, hello.Line+s.MustCall("test_simple_text", "{}"), revision, "simple text")
		s.Close()
	}
	p.Grit("audit", "verify")
}
