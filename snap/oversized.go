package snap

import "context"

// Oversized returns the scope's optional paths that a snapshot would leave out
// to stay within its bounds, and the error of [Store.Check] if it is past them
// even so. It writes nothing.
func (s *Store) Oversized(ctx context.Context, scope Scope) ([]string, error) {
	_, omitted, err := newScanner(s.records, &amendments{}, s.progress).scanOmitting(ctx, scope, false, omission{})
	return omitted.paths, err
}
