package snap

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// variants are changed paths that differ from another only in case or Unicode form.
// Where the file system ignores that, a lookup of either finds the one that
// exists, and undoing a rename between them would only delete it.
type variants struct {
	paths  map[string]bool
	listed map[string]map[string]bool // the names in a folder; nil if it cannot be listed
}

func variantsOf(changes map[string]change) variants {
	t, first := variants{map[string]bool{}, map[string]map[string]bool{}}, map[string]string{}
	for path := range changes {
		folded := norm.NFC.String(strings.ToLower(strings.ToUpper(path)))
		if other, ok := first[folded]; ok {
			t.paths[path], t.paths[other] = true, true
		}
		first[folded] = path
	}
	return t
}

// misspelt reports whether path, or a folder above it, is a variant that its folder does not list.
func (t variants) misspelt(path string) bool {
	for ; len(t.paths) > 0 && path != "/"; path = filepath.Dir(path) {
		if t.paths[path] {
			if names := t.names(filepath.Dir(path)); names != nil && !names[filepath.Base(path)] {
				return true
			}
		}
	}
	return false
}

func (t variants) names(dir string) map[string]bool {
	names, ok := t.listed[dir]
	if ok {
		return names
	}
	if entries, err := os.ReadDir(dir); err == nil {
		names = map[string]bool{}
		for _, e := range entries {
			names[e.Name()] = true
		}
	}
	t.listed[dir] = names
	return names
}
