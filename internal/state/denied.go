package state

import "github.com/grit-mcp/grit/internal/base/jsonfile"

// DeniedFiles names the denied files that snapshots have seen, so that any
// process can mask their secrets without a walk. It holds none of their content.
type DeniedFiles struct {
	Policy string   `json:"policy"` // the hash of the policy that denies them
	Window string   `json:"window"` // the list is complete up to this snapshot
	Paths  []string `json:"paths"`  // from the project
}

// DeniedFiles returns the file of that list. It can be made again, so it is not synced, and its absence needs no second look.
func (s *Store) DeniedFiles() jsonfile.File[DeniedFiles] {
	f := file[DeniedFiles](s, "denied.json", "loses nothing: the next snapshot makes it again")
	f.NoSync, f.Backup = true, nil
	return f
}
