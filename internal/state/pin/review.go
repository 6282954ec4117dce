package pin

import (
	"maps"
	"slices"
)

// A Change is a definition that was listed and is not accepted.
type Change struct {
	Server string
	Tool   string
	Hash   string
	// Old is an accepted definition, or "" if this machine has never seen one.
	Old string
	New string
}

// Changes returns the changes that wait for review, by server and tool.
func (s *Store) Changes() ([]Change, error) {
	pins, err := s.pins.Read()
	if err != nil {
		return nil, err
	}
	pending, err := s.pending.Read()
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, server := range slices.Sorted(maps.Keys(pending.Servers)) {
		known, err := s.definitions(server).Read()
		if err != nil {
			return nil, err
		}
		for _, tool := range slices.Sorted(maps.Keys(pending.Servers[server])) {
			d, old, hashes := pending.Servers[server][tool], known.Servers[server][tool], pins.Servers[server][tool]
			if slices.Contains(hashes, d.Hash) {
				continue
			}
			if !slices.Contains(hashes, old.Hash) {
				old.Text = ""
			}
			changes = append(changes, Change{server, tool, d.Hash, old.Text, d.Text})
		}
	}
	return changes, nil
}

// Accept adds c's hash to its tool's pins. A different definition, listed
// while a person was deciding, stays pending.
func (s *Store) Accept(c Change) error {
	// The pin is written last: until then the change is still there to accept.
	if err := s.definitions(c.Server).Update(replacing(c.Server, map[string]definition{c.Tool: {c.Hash, c.New}}, nil)); err != nil {
		return err
	}
	return s.pins.Update(func(doc *pinsDoc) bool {
		hashes := doc.Servers[c.Server][c.Tool]
		doc.set(c.Server, c.Tool, slices.Compact(slices.Sorted(slices.Values(slices.Concat(hashes, definition{c.Hash, c.New}.hashes())))))
		return !slices.Contains(hashes, c.Hash)
	})
}
