package project

import (
	"fmt"
	"maps"
	"slices"

	"github.com/grit-mcp/grit/internal/state/oldpolicy"
)

// A PolicyChange is a policy or Cedar file whose old text still holds.
type PolicyChange struct {
	Path string
	Old  []oldpolicy.Version // oldest first
	Now  []byte              // It is nil if the file is absent.
}

// Describe says what became of the file, and when.
func (c PolicyChange) Describe(in *Project) string {
	first, verb := c.Old[0], "changed"
	if c.Now == nil {
		verb = "vanished"
	} else if first.Absent {
		verb = "appeared"
	}
	switch first.Project {
	case "":
		return fmt.Sprintf("%s %s while `grit trust` was asking", c.Path, verb)
	case in.Root:
		return fmt.Sprintf("%s %s during call %s", c.Path, verb, first.Call)
	}
	return fmt.Sprintf("%s %s during call %s in %s", c.Path, verb, first.Call, first.Project)
}

// PolicyChanges returns the changes that wait for `grit trust`, for the policy
// that has file in the place of the project's own.
func (p *Project) PolicyChanges(file string) ([]PolicyChange, error) {
	old, err := p.OldPolicies.Read()
	if err != nil || len(old) == 0 {
		return nil, err
	}
	loaded, err := p.loadPolicy(file, old.Texts())
	if err != nil { // An old policy that no longer loads must still be shown, to be rid of it.
		loaded, err = p.PolicyOnDisk(file)
	}
	if err != nil { // Nothing holds then, and loading the policy tells why.
		return nil, nil
	}
	var changes []PolicyChange
	texts := loaded.Texts()
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		if old.Differ(map[string][]byte{path: texts[path]}) {
			changes = append(changes, PolicyChange{path, old[path], texts[path]})
		}
	}
	return changes, nil
}
