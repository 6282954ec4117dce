package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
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

// A reader tries examples in a project and a home of their own. The test server
// stands in for the servers that they name.
type reader struct {
	t       *testing.T
	project string
	env     []string
	called  bool
}

func newReader(t *testing.T) *reader {
	project, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	checkout, err := filepath.Abs(top)
	must(t, err)
	server, err := exec.LookPath("testserver")
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(server, filepath.Join(bin, "shell-server")))
	r := &reader{t: t, project: project, env: []string{
		"HOME=" + t.TempDir(), "PATH=" + bin + ":" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE"),
		"TOP=" + checkout, "TOKEN=an-example-token",
	}}
	// A shell writes the programs: a file that this process had open could be busy in a child of another test.
	r.write("npx", npx)
	r.write("tracker-server", "#!/bin/sh\n[ \"$TRACKER_TOKEN\" = an-example-token ] && exec testserver\n")
	r.run("install npx tracker-server '" + bin + "'; rm npx tracker-server")
	return r
}

func (r *reader) write(name, content string) {
	path := filepath.Join(r.project, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(r.t, os.WriteFile(path, []byte(content), 0o644))
}

func (r *reader) try(script string) (string, error) {
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", prelude+script)
	cmd.Dir, cmd.Env = r.project, r.env
	output, err := cmd.CombinedOutput()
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

// makeHistory puts one write in the project's ledger, if it has not yet.
func (r *reader) makeHistory() {
	if !r.called {
		r.called = true
		r.run(`grit call write_file '{"path":"notes.txt"}' -- npx @modelcontextprotocol/server-filesystem .`)
	}
}
