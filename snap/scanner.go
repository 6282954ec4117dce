package snap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A scanner takes captures of the work tree. It keeps a tracker for each root
// from one capture to the next, and is used under the store's mutex.
type scanner struct {
	tree       *workTree
	objects    *objects
	records    *records
	amendments *amendments
	progress   *progress

	trackers map[trackerKey]*tracker
	captures int // counts the windows that this process has begun

	// Tests change these.
	smallTree int // up to this many nodes a walk is as quick as events, and misses less
	noWatcher bool
}

func newScanner(records *records, amendments *amendments, progress *progress) *scanner {
	return &scanner{
		tree: records.tree, objects: records.objects, records: records, amendments: amendments, progress: progress,
		trackers: map[trackerKey]*tracker{}, smallTree: 128,
	}
}

// close gives back the watches, and forgets every tracker.
func (s *scanner) close() {
	for _, t := range s.trackers {
		t.stopWatching()
	}
	clear(s.trackers)
}

type trackerKey struct {
	path                   string
	unfiltered, persistent bool
}

// tracker returns the tracker for a root, as it was left by the last capture or process.
func (s *scanner) tracker(r root) *tracker {
	k := trackerKey{r.path, r.unfiltered, r.persistent}
	t := s.trackers[k]
	if t == nil {
		t = s.newTracker(r)
		if r.persistent {
			t.loadCache()
		}
		s.trackers[k] = t
	}
	t.used = s.captures
	return t
}

// forgetUnused keeps memory flat over calls that each name something new.
func (s *scanner) forgetUnused() {
	s.captures++
	maps.DeleteFunc(s.trackers, func(_ trackerKey, t *tracker) bool {
		return !t.persistent && s.captures-t.used > 64
	})
}

func (s *scanner) newTracker(r root) *tracker {
	return &tracker{
		scanner: s, top: &node{hashedName: hashedName{name: r.path}}, unfiltered: r.unfiltered, persistent: r.persistent, stale: true, epoch: -1,
		events: map[dirent]eventMask{}, watched: map[int32]*node{},
		unread: map[*node]bool{}, gaps: map[*node]bool{}, linked: map[*node]bool{}, unannounced: map[*node]entry{},
	}
}

// scanWithin scans a scope, and refuses one that is past its bounds.
func (s *scanner) scanWithin(ctx context.Context, scope Scope, watch bool) (*capture, error) {
	rules, err := s.tree.rules(scope.Exclude)
	if err != nil {
		return nil, err
	}
	limits := scope.withDefaults()
	// The walk goes a little past the bound, to have something to say about where the files are.
	c := &capture{scanner: s, ctx: ctx, rules: rules, watch: watch, maxFiles: limits.MaxFiles + 10_000}
	c.named = s.tree.withTargets(slices.Concat(scope.Named, scope.Files))
	err = c.scanScope(scope.Roots)
	switch u := c.usage(); {
	case errors.Is(err, errOverrun):
		err = c.tooBig(fmt.Sprintf("more than %d files", limits.MaxFiles), "max_files", true)
		c.overrun = true
	case err != nil:
		return c, err
	case u.Files > limits.MaxFiles:
		err = c.tooBig(fmt.Sprintf("%d files, and the limit is %d", u.Files, limits.MaxFiles), "max_files", true)
	case u.Bytes > limits.MaxBytes:
		err = c.tooBig(fmt.Sprintf("%s, and the limit is %s", byteSize(u.Bytes), byteSize(limits.MaxBytes)), "max_bytes", false)
	}
	c.overBounds = err != nil
	return c, err
}
