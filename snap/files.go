package snap

import "context"

// NewFiles returns the absolute paths of the files and links in the project's
// tree that the window id last saw, and that the window since did not. If since
// is "" or is no longer kept, that is all of them. Its cost follows their number.
func (s *Store) NewFiles(ctx context.Context, id, since string) (paths []string, err error) {
	err = s.locked(ctx, func() error {
		now, err := s.projectAsLastSeen(id)
		if err != nil {
			return err
		}
		then, _ := s.projectAsLastSeen(since) // the zero entry stands for a tree with nothing in it
		d, err := s.objects.diff([]root{{path: s.tree.project, entry: then}}, []root{{path: s.tree.project, entry: now}})
		if err != nil {
			return err
		}
		for path, c := range d.changes {
			if c.after.stored() && !c.before.stored() {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths, err
}

func (s *Store) projectAsLastSeen(window string) (entry, error) {
	id, err := parseID(window)
	if err != nil {
		return entry{}, err
	}
	r, err := s.records.load(id)
	if err != nil {
		return entry{}, err
	}
	roots := r.after
	if len(roots) == 0 {
		roots = r.before
	}
	e, err := s.objects.lookup(roots, s.tree.project)
	if err != nil || !e.listed() {
		return entry{}, err
	}
	return e, nil
}
