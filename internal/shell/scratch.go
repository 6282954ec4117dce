package shell

import (
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// Folders are the places that the rules know besides the policy's roots. Their
// links are resolved.
type Folders struct {
	Project, Home string
	Temp          []string
	Cache         string
}

// NewFolders resolves the folders of a place.
func NewFolders(at Place) Folders {
	f := Folders{Project: pathglob.Real(at.Project), Home: pathglob.Real(at.Home)}
	f.Cache = pathglob.Real(filepath.Join(at.Home, ".cache"))
	for _, temp := range []string{at.Temp, "/tmp", "/var/tmp", "/dev/shm"} {
		if filepath.IsAbs(temp) {
			f.Temp = append(f.Temp, pathglob.Real(temp))
		}
	}
	return f
}

// IsScratch reports whether a resolved path is in the temporary folder, and is
// neither in nor above the project or the home folder, which may lie there too.
func (f Folders) IsScratch(path string) bool {
	if pathglob.Under(path, f.Project) || pathglob.Under(f.Project, path) || pathglob.Under(f.Home, path) {
		return false
	}
	return slices.ContainsFunc(f.Temp, func(temp string) bool {
		// TMPDIR may itself be in the home folder.
		tempInHome := temp != f.Home && pathglob.Under(temp, f.Home)
		return path != temp && pathglob.Under(path, temp) && (tempInHome || !pathglob.Under(path, f.Home))
	})
}

// spell writes a path the short way for a message.
func (f Folders) spell(path string) string {
	for _, start := range []struct{ folder, name string }{{f.Project, ""}, {f.Home, "~"}} {
		rel, err := filepath.Rel(start.folder, path)
		if err == nil && filepath.IsLocal(rel) {
			return filepath.Join(start.name, rel)
		}
	}
	return path
}
