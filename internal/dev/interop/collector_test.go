//go:build interop

package interop

import (
	"bufio"
	"io"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// startCollector runs the OpenTelemetry Collector's OTLP receiver, which writes what it has decoded to a file.
func startCollector(p *testkit.Project, file string) *url.URL {
	program := filepath.Join(p.Out, "collector")
	if out, err := exec.Command("go", "build", "-C", "collector", "-ldflags=-w", "-o", program, ".").CombinedOutput(); err != nil {
		p.T.Fatalf("cannot build the collector: %v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	p.Must(err)
	address := free.Addr().String()
	p.Must(free.Close())

	cmd := p.Command(program, address, file)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	p.Must(err)
	stdout, err := cmd.StdoutPipe()
	p.Must(err)
	p.Must(cmd.Start())
	p.T.Cleanup(func() {
		stdin.Close()
		cmd.Wait()
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	p.Must(err)
	return &url.URL{Scheme: "http", Host: address}
}

func TestTheCollectorTakesWhatIsSent(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "[servers.test.tools.write]\npaths = [\"path\"]\n")
	received, sent := filepath.Join(p.Out, "received.jsonl"), filepath.Join(p.Out, "sent.jsonl")
	collector := startCollector(p, received)
	parse := func(file string) []testkit.Span {
		spans, err := testkit.ParseSpans(p.Read(file))
		p.Must(err)
		return spans
	}

	p.Must(p.Command("git", "init", "-q").Run())
	p.InstallHooks()
	client := p.StartClient("claude", "talk").Start("startup")
	client.Say("tidy \"up\"\n\x1b é")
	client.Shell("echo one > a.txt")
	server := p.Guard()
	server.MustCall("write", `{"path":"b.txt","content":"two"}`)
	server.Call("undeclared", `{}`)
	server.Close()
	p.Grit("undo")

	p.Write(received+".busy", "")
	p.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.String(), "OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_EXPORTER_OTLP_TIMEOUT=3000"}
	if _, stderr, status := p.Try("audit", "send"); status != 1 || !strings.Contains(stderr, "503 Service Unavailable: the pipeline is busy") {
		t.Fatalf("a busy collector gives status %d and %s", status, stderr)
	}
	p.Must(os.Remove(received + ".busy"))
	p.Env = p.Env[:2]
	p.Grit("audit", "send", "--content")
	spans := parse(received)
	var names []string
	for _, span := range spans {
		names = append(names, span.Name)
	}
	if want := "grit head; invoke_agent claude; execute_tool shell; tools/call write; tools/call undeclared; grit undo"; strings.Join(names, "; ") != want {
		t.Fatalf("the collector has %q, want %s", names, want)
	}
	p.Write("../out/sent.head", spans[0].Attributes["grit.head"])
	p.Grit("audit", "verify", "--head", "../out/sent.head")

	// A receiver passes over a member that it does not know, so a misspelt one shows only as a loss.
	tap := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		body, _ := io.ReadAll(r.In.Body)
		os.WriteFile(sent, body, 0o600)
		r.Out.Body = io.NopCloser(strings.NewReader(string(body)))
		r.SetURL(collector)
	}})
	defer tap.Close()
	p.Env = nil
	p.Grit("audit", "send", "--content", "--endpoint", tap.URL)
	if decoded := parse(received)[len(spans):]; !reflect.DeepEqual(decoded, parse(sent)) || !reflect.DeepEqual(decoded, spans) {
		t.Errorf("the collector decoded\n%+v\nfrom\n%+v", decoded, parse(sent))
	}
}
