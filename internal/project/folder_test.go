package project

import (
	"math"
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestPrepareKeepsAnIgnoreFileThatACallHasDeleted(t *testing.T) {
	files := testkit.NewProject(t, "")
	files.Write(".grit/.gitignore", "edited\n")
	files.Write(".grit/audit/lock", "")
	files.Write(".grit/audit/000001.jsonl", "")
	p := open(files.Dir, files.Home, false, Options{})
	files.Must(p.Own.backup.Open(backup.Call{ID: "1"}, math.MaxInt64))
	files.Must(os.RemoveAll(p.Path()))
	files.Must(p.Prepare())
	files.WantFile(".grit/.gitignore", "edited\n")
}
