package wrap

import (
	"os"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
)

// pathHint returns the hint for p's denial. Package contain sees only a path,
// and so offers to allow it, which is no help if the argument is no file's name
// or the wrong policy is in use.
func (d *decision) pathHint(p pathCheck) string {
	const notAFile = "if the argument is not a file on this machine, set paths = [] for the tool"
	outside := p.denial.Kind == contain.Outside
	rootHint := d.rootHint(p.paths)
	switch {
	case d.gate.builtin || p.denial.Own:
		return p.denial.Hint
	case outside && rootHint != "":
		return rootHint
	case d.gate.servesFiles():
		return p.denial.Hint
	case outside && slices.ContainsFunc(p.paths, isNowhere):
		return notAFile
	case d.tool.Paths == nil: // grit only guessed that it is a path
		return p.denial.Hint + "; or, " + notAFile
	}
	return p.denial.Hint
}

// isNowhere reports whether not even the first folder of a path exists, as for a route such as /v1/orders.
func isNowhere(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	_, err := os.Lstat("/" + first)
	return os.IsNotExist(err)
}
