package snap

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// An omission is the optional paths that were left out to keep a snapshot within its bounds.
type omission struct {
	paths              []string
	chosen             int64 // when, in nanoseconds since 1970
	maxFiles, maxBytes int64 // the bounds at the time
}

// omissionLasts spares later calls the walk of what was left out, for long enough that the walk's cost is lost among them.
const omissionLasts = time.Hour

func (o omission) holdsFor(l Limits) bool {
	age := time.Since(time.Unix(0, o.chosen))
	return o.maxFiles == int64(l.MaxFiles) && o.maxBytes == l.MaxBytes && 0 <= age && age < omissionLasts
}

// literal returns the glob that matches only path.
func (w *workTree) literal(path string) string {
	var glob strings.Builder
	for _, b := range []byte(w.relative(path)) {
		if strings.IndexByte(`\*?[]{}!~`, b) >= 0 {
			glob.WriteByte('\\')
		}
		glob.WriteByte(b)
	}
	return glob.String()
}

// scanOmitting is scanWithin, which leaves out the heaviest of the scope's optional paths until the rest is within bounds.
func (s *scanner) scanOmitting(ctx context.Context, scope Scope, watch bool, earlier omission) (*capture, omission, error) {
	limits, exclude := scope.withDefaults(), scope.Exclude
	o := omission{nil, time.Now().UnixNano(), int64(limits.MaxFiles), limits.MaxBytes}
	if scope.Optional != nil && earlier.holdsFor(limits) {
		o = earlier
	}
	var optional func() []string
	if scope.Optional != nil {
		optional = sync.OnceValue(func() []string { return scope.Optional(ctx) })
	}
	for {
		scope.Exclude = slices.Clone(exclude)
		for _, path := range o.paths {
			scope.Exclude = append(scope.Exclude, s.tree.literal(path))
		}
		c, err := s.scanWithin(ctx, scope, watch)
		if c == nil {
			return nil, omission{}, err
		}
		var more []string
		if c.overBounds && optional != nil {
			more = slices.DeleteFunc(c.heaviest(optional(), limits), func(path string) bool { return slices.Contains(o.paths, path) })
		}
		if len(more) > 0 {
			o.paths = slices.Concat(o.paths, more)
			continue
		}
		if c.overrun {
			for _, t := range c.trackers {
				t.set(t.top, entry{}) // half a walk is of no use, and may be large
			}
		}
		if len(o.paths) == 0 {
			o = omission{}
		}
		return c, o, err
	}
}

// heaviest returns the fewest of some paths without which the capture would be within bounds, as far as it has been walked.
func (c *capture) heaviest(optional []string, limits Limits) (paths []string) {
	u := c.usage()
	byFiles := c.overrun || u.Files > limits.MaxFiles
	excess := u.Bytes - limits.MaxBytes
	if byFiles {
		excess = int64(u.Files - limits.MaxFiles)
	}
	weights := map[string]int64{}
	for _, path := range optional {
		path = c.scanner.tree.absolute(path)
		for _, t := range c.trackers {
			if !t.persistent || !within(path, t.top.name) {
				continue
			}
			if n, missing := t.nearest(path); missing == "" && n != t.top {
				weights[path] = n.weigh(byFiles)
			}
		}
	}
	for _, path := range slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), strings.Compare(a, b)) }) {
		if excess <= 0 || weights[path] == 0 {
			break
		}
		if !withinAny(path, paths) {
			paths, excess = append(paths, path), excess-weights[path]
		}
	}
	return paths
}

// Omitted returns the optional paths that Begin left out and the snapshot before
// it did not, so that a person is told of each once. Every result lists them all as uncovered.
func (w *Window) Omitted() []string { return w.omitted }

// Oversized returns the scope's optional paths that a snapshot would leave out
// to stay within its bounds, and the error of [Store.Check] if it is past them
// even so. It writes nothing.
func (s *Store) Oversized(ctx context.Context, scope Scope) ([]string, error) {
	_, omitted, err := newScanner(s.records, &amendments{}, s.progress).scanOmitting(ctx, scope, false, omission{})
	return omitted.paths, err
}
