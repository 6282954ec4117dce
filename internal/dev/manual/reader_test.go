package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A make target is only looked up, since one of them runs these tests.
const prelude = `make() { command make -n -C "$TOP" RACE= "$@"; }
`

// npx gives the test server the name and the receipt of server-filesystem's write_file.
const npx = `#!/bin/sh
while IFS= read -r line; do printf '%s\n' "$line" | sed 's/"name":"write_file"/"name":"write"/'; done |
	testserver |
	while IFS= read -r line; do printf '%s\n' "$line" | sed "s|\"written\"|\"Successfully wrote to $PWD/notes.txt\"|"; done
`

const token = "an-example-token"

// A reader tries examples in a project and a home of their own. The test server
// stands in for the programs that they name, and one on loopback for example.com.
type reader struct {
	*testkit.Project
	t     *testing.T
	web   string          // the URL of the server on loopback
	agent *testkit.Client // the client that a scene has started
}

func newReader(t *testing.T) *reader {
	checkout, err := filepath.Abs(top)
	must(t, err)
	server, err := exec.LookPath("testserver")
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(server, filepath.Join(bin, "shell-server")))

	r := &reader{Project: testkit.NewProject(t, ""), t: t, web: serveExampleCom(t)}
	r.Dir = filepath.Join(r.Home, "shop")
	must(t, os.Mkdir(r.Dir, 0o755))
	r.Env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "TOP=" + checkout, "TOKEN=" + token,
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.web, "GIT_CONFIG_NOSYSTEM=1",
	}
	// A shell writes the programs: a file that this process had open could be busy in a child of another test.
	r.Write("npx", npx)
	r.Write("tracker-server", "#!/bin/sh\n[ \"$TRACKER_TOKEN\" = "+token+" ] && exec testserver\n")
	r.run("install npx tracker-server '" + bin + "'; rm npx tracker-server")
	return r
}

var exampleCom = regexp.MustCompile(`https://\w+\.example\.com(:\d+)?`)

// local points a text's addresses at the server on loopback. No other address may be left.
func (r *reader) local(text string) string {
	r.t.Helper()
	if strings.Contains(exampleCom.ReplaceAllString(text, ""), "://") {
		r.t.Fatalf("an example may name no host but one of example.com:\n%s", text)
	}
	return exampleCom.ReplaceAllString(text, r.web)
}

func (r *reader) try(script string) (string, error) {
	output, err := r.Command("sh", "-ec", prelude+r.local(script)).CombinedOutput()
	return string(output), err
}

func (r *reader) run(script string) string {
	r.t.Helper()
	output, err := r.try(script)
	if err != nil {
		r.t.Fatalf("%s\n%s%v", script, output, err)
	}
	return output
}

func (r *reader) want(script, pattern string) {
	r.t.Helper()
	if output := r.run(script); !regexp.MustCompile(pattern).MatchString(output) {
		r.t.Errorf("%s does not print %s:\n%s", script, pattern, output)
	}
}

// makeHistory puts one write in the project's ledger, if it has none yet.
func (r *reader) makeHistory() {
	r.run(`[ -e notes.txt ] || grit call write_file '{"path":"notes.txt"}' -- npx @modelcontextprotocol/server-filesystem .`)
}
