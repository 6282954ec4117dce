package wrap

import (
	"os"

	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/policy"
)

// guessesWorkdir reports whether an inferred path is a folder that the tool only
// works in. A tool that nothing but "*" declares is merely assumed to write, and
// judged so it could not even list the project, which holds grit's own files.
// The snapshot of the tree covers a wrong guess.
func (d *decision) guessesWorkdir(arguments rawjson.Value, value argpath.Value, base string) bool {
	t := d.tool
	if t.Name != "*" || t.SetBy("mutates") != "" || t.Snapshot != policy.CoverTree || argpath.NamesRemoval(d.name) {
		return false
	}
	likely := argpath.NamesSurvey(d.name)
	for key, member := range arguments.Members() {
		likely = likely || member.Start == value.Start && argpath.NamesWorkdir(key.Text())
	}
	if !likely {
		return false
	}
	path := pathglob.Abs(value.Text, base, d.gate.project.Home)
	return d.witness.is(folder, path, func() bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	})
}
