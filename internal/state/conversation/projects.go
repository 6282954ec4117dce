package conversation

import (
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

type projectsDoc struct {
	Roots []string `json:"roots"`
}

func (s Store) projectsFile() jsonfile.File[projectsDoc] {
	return jsonfile.File[projectsDoc]{
		Path: filepath.Join(s.keys, "projects.json"),
		Loss: "switches the hooks off in every project, until `grit install --all` is run there again",
	}
}

// Projects returns the roots of the projects in which the hooks act.
func (s Store) Projects() ([]string, error) {
	doc, err := s.projectsFile().Read()
	return doc.Roots, err
}

// Register has the hooks act in the project at root, and in its worktrees.
func (s Store) Register(root string) error {
	return s.projectsFile().Update(func(doc *projectsDoc) bool {
		if slices.Contains(doc.Roots, root) {
			return false
		}
		doc.Roots = append(doc.Roots, root)
		return true
	})
}

// Unregister undoes Register.
func (s Store) Unregister(root string) error {
	return s.projectsFile().Update(func(doc *projectsDoc) bool {
		before := len(doc.Roots)
		doc.Roots = slices.DeleteFunc(doc.Roots, func(r string) bool { return r == root })
		return len(doc.Roots) < before
	})
}
