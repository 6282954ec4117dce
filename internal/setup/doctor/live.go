package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// liveFiles names the files that something else keeps writing, with the line that leaves them out of snapshots.
func (e *exam) liveFiles(ctx context.Context) {
	defer e.project.Close()
	live, err := e.project.Store().LiveFiles(ctx)
	if err != nil {
		return // the checks of the store itself report this
	}
	globs := slices.Clone(e.policy.Snapshot.Exclude)
	live = slices.DeleteFunc(live, func(path string) bool { return slices.Contains(globs, pathglob.Escape(path)) })
	if len(live) == 0 {
		return
	}
	for _, path := range live {
		globs = append(globs, pathglob.Escape(path))
	}
	for i, glob := range globs {
		globs[i] = string(rawjson.Quote(glob)) // a JSON string is a TOML string too
	}
	e.add(Warning, fmt.Sprintf("something else keeps writing %s, so snapshots hold only an earlier copy", e.project.Mask(some(live))),
		e.project.Mask(fmt.Sprintf("if that needs no undo, write under [snapshot] in the policy: exclude = [%s]", strings.Join(globs, ", "))))
}
