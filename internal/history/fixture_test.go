package history_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/recorder"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// A fixture is a project whose calls the test records, and whose commands are the built program's.
type fixture struct {
	*testkit.Project
	*recorder.Recorder
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	p := testkit.NewProject(t, "")
	p.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	f := fixture{p, recorder.Open(p.Dir, p.Home)}
	t.Cleanup(func() { p.Must(f.Close()) })
	return f
}

// put returns work that writes a file.
func (f fixture) put(name, content string) func() { return func() { f.Write(name, content) } }

// sh returns work that runs a script.
func (f fixture) sh(script string) func() {
	return func() {
		f.T.Helper()
		out, err := f.Command("sh", "-ec", script).CombinedOutput()
		if err != nil {
			f.T.Fatalf("%s: %v\n%s", script, err, out)
		}
	}
}

// repository commits the files that are there.
func (f fixture) repository() {
	f.sh("git init -q -b main; git config user.name test; git config user.email test@example.com; git add -A; git commit -q --allow-empty -m first")()
}

// want runs grit, and checks its status, and that its output and then its notes match each pattern.
func (f fixture) want(status int, command string, patterns ...string) string {
	f.T.Helper()
	f.Must(f.Close())
	stdout, stderr, got := f.Try(strings.Fields(command)...)
	output := stdout + stderr
	if got != status {
		f.T.Fatalf("grit %s: status %d, want %d\n%s", command, got, status, output)
	}
	for _, pattern := range patterns {
		unwanted := strings.HasPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+strings.TrimPrefix(pattern, "!")).MatchString(output) == unwanted {
			f.T.Fatalf("grit %s does not fit %#q:\n%s", command, pattern, output)
		}
	}
	return stdout
}
