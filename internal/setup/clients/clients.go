// Package clients finds the servers in MCP clients' configuration, and puts
// grit in front of them or takes it away again.
//
// A file is never encoded anew. Wrapping moves the literal of a server's
// command into its arguments, behind "run --name NAME --", and unwrapping moves
// it back, so every other byte stays and no record of the original is needed.
package clients

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Location is where a client keeps a configuration.
type Location struct {
	Client string // "" if the file is not where any client looks
	Path   string
	// Root is the folder that a project's file belongs to, and "" for a user's file.
	Root string
	// Dir is where the client starts servers that have no cwd. It is "" if that
	// is wherever the client itself was started.
	Dir string
	// Base is the user's file over which the client lays this one's entries, if it does that.
	Base string
}

// Name returns the file's path as it is shown to a person.
func (l Location) Name() string { return Nearby(l.Path) }

// Nearby names a path from the working directory, if it is below it.
func Nearby(path string) string {
	dir, _ := os.Getwd()
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// InContainer reports whether the file's servers start in a development container.
func (l Location) InContainer() bool { return strings.HasSuffix(l.Path, "devcontainer.json") }

// matching returns the paths that a pattern gives in a folder, whose own name
// is no glob. One with no wildcard need not exist.
func matching(folder, pattern string) []string {
	names := []string{pattern}
	if strings.Contains(pattern, "*") {
		names, _ = fs.Glob(os.DirFS(folder), pattern) // The table's patterns are well formed.
	}
	for i, name := range names {
		names[i] = filepath.Join(folder, name)
	}
	return names
}

func (p place) paths(home string) []string {
	usual := matching(filepath.Join(home, p.folder), p.file)
	moved := os.Getenv(p.variable)
	switch {
	case !filepath.IsAbs(moved):
		return usual
	case p.both:
		return append(matching(moved, p.file), usual...)
	}
	return matching(moved, p.file)
}

func (c client) projectFile(path, root, home string) Location {
	l := Location{Client: c.name, Path: path, Root: root, Dir: root}
	if c.mergesTables {
		l.Base = c.user[0].paths(home)[0]
	}
	return l
}

func (c client) projectFiles(root, home string) (files []Location) {
	for _, pattern := range c.project {
		for _, path := range matching(root, pattern) {
			files = append(files, c.projectFile(path, root, home))
		}
	}
	return files
}

func userFiles(home string) (files []Location) {
	for _, c := range knownClients() {
		for _, p := range c.user {
			for _, path := range p.paths(home) {
				files = append(files, Location{Client: c.name, Path: path, Dir: strings.Replace(c.startsIn, "~", home, 1)})
			}
		}
	}
	return files
}

// Find returns the configurations that exist for the project at root, and for
// any of its subfolders that are named, then the user's. A file that has two
// names is listed once.
func Find(root, home string, subfolders ...string) []Location {
	var ofProject []Location
	for _, folder := range append([]string{root}, subfolders...) {
		for _, c := range knownClients() {
			ofProject = append(ofProject, existing(c.projectFiles(folder, home), nil)...)
		}
	}
	ofUser := existing(userFiles(home), nil)
	return append(existing(ofProject, ofUser), ofUser...)
}

// existing returns each file that is there once, unless it is among the others.
func existing(candidates, others []Location) (found []Location) {
	for _, l := range candidates {
		same := func(other Location) bool { return sameFile(other.Path, l.Path) }
		_, err := os.Stat(l.Path)
		if err == nil && !slices.ContainsFunc(found, same) && !slices.ContainsFunc(others, same) {
			found = append(found, l)
		}
	}
	return found
}

// Locate says whose configuration the file at the absolute path is. One that no
// client would find by itself counts as the project's if it is under root.
func Locate(path, root, home string) Location {
	for _, l := range userFiles(home) {
		if sameFile(l.Path, path) {
			l.Path = path
			return l
		}
	}
	for _, c := range knownClients() {
		for _, pattern := range c.project {
			folder := filepath.Join(path, strings.Repeat("../", strings.Count(pattern, "/")+1))
			if slices.Contains(matching(folder, pattern), path) {
				return c.projectFile(path, folder, home)
			}
		}
	}
	switch {
	case filepath.Base(path) == desktopFile:
		return Location{Client: desktop, Path: path, Dir: "/"}
	case root != home && strings.HasPrefix(path, root+"/"):
		return Location{Path: path, Root: root, Dir: root}
	}
	return Location{Path: path}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
