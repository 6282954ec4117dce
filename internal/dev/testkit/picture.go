package testkit

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Picture has the mode and content of some paths, each from the project's root.
type Picture map[string]string

// Picture describes a folder of the project and all below it, less .grit.
func (p *Project) Picture(dir string) Picture {
	p.T.Helper()
	picture := Picture{}
	p.Must(filepath.WalkDir(p.Path(dir), func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if d.Name() == ".grit" {
			return fs.SkipDir
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if d.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			content = fmt.Sprintf("%d bytes, %x", len(data), sha256.Sum256(data))
		}
		name, _ := filepath.Rel(p.Dir, path) // both are absolute
		picture[name] = info.Mode().String() + " " + content
		return err
	}))
	return picture
}

// Differences returns the paths at which two pictures differ, sorted.
func (a Picture) Differences(b Picture) (paths []string) {
	for _, side := range []Picture{a, b} {
		for path := range side {
			if a[path] != b[path] {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// WantPicture fails the test unless a folder looks as it did in want.
func (p *Project) WantPicture(dir string, want Picture) {
	p.T.Helper()
	got := p.Picture(dir)
	if paths := got.Differences(want); paths != nil {
		p.T.Fatalf("%q differ; the first is %q, want %q", paths, got[paths[0]], want[paths[0]])
	}
}
