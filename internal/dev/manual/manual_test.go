// Package manual checks the README and the pages in man/ against the built program.
package manual

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const top = "../../.."

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}
