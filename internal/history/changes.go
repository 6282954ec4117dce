package history

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A change is what one entry did to one path.
type change struct {
	snap.Change
	entry *ledger.Call
}

// changes are in the order in which they were made.
type changes []change

// measured returns what an entry changed at or below some paths, as the store has it.
func measured(ctx context.Context, p *project.Project, c *ledger.Call, paths Paths) (found changes, uncovered []snap.Note, err error) {
	result, err := p.Store().Changes(ctx, c.Window)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read what %d changed: %w", c.ID, err)
	}
	uncertain := map[string]bool{}
	for _, recorded := range c.Changes {
		if recorded.Uncertain {
			uncertain[recorded.Path] = true
		}
	}
	for _, m := range result.Changes {
		madeOnTheWay := m.Kind == snap.Created && m.After.Mode.IsDir() && paths.leadsTo(m.Path)
		if paths.Holds(m.Path) || madeOnTheWay {
			m.Uncertain = m.Uncertain || len(uncertain) > 0 && uncertain[recordedPath(p, m.Path)]
			// A rollback's changes are its plan, which is in no doubt even if its end never came.
			m.Uncertain = m.Uncertain && c.Kind != ledger.KindRollback
			found = append(found, change{m, c})
		}
	}
	return found, result.Uncovered, nil
}

func recordedPath(p *project.Project, path string) string { return asRecorded(p.HideInName(path)) }

// mayHaveChanged reports whether the store is worth asking about an entry.
func mayHaveChanged(c *ledger.Call, paths Paths) bool {
	return c.Window != "" && (paths.changedBy(c) || c.Outcome == ledger.Interrupted)
}

func (all changes) without(drop func(change) bool) changes {
	return slices.DeleteFunc(slices.Clone(all), drop)
}

func (all changes) byPath() (paths []string, of map[string]changes) {
	of = map[string]changes{}
	for _, c := range all {
		of[c.Path] = append(of[c.Path], c)
	}
	return slices.Sorted(maps.Keys(of)), of
}

// joined makes one change of those that follow on from each other, and drops
// any that then changes nothing. A path keeps several only if something else
// changed it between them.
func (all changes) joined() (result []snap.Change) {
	paths, of := all.byPath()
	for _, path := range paths {
		first := len(result)
		for _, c := range of[path] {
			next := c.Change
			if last := len(result) - 1; last >= first && result[last].After.Equal(next.Before) {
				earlier := result[last]
				next.Before, next.Copied, result = earlier.Before, earlier.Copied, result[:last]
				next.Stray, next.Uncertain = next.Stray && earlier.Stray, next.Uncertain || earlier.Uncertain
			}
			if !next.Before.Equal(next.After) {
				next.Kind = between(path, next.Before, next.After).Kind
				result = append(result, next)
			}
		}
	}
	return result
}

func exists(v snap.Version) bool { return !v.Equal(snap.Version{}) }

func between(path string, before, after snap.Version) snap.Change {
	c := snap.Change{Path: path, Kind: snap.Modified, Before: before, After: after}
	switch {
	case !exists(before):
		c.Kind = snap.Created
	case !exists(after):
		c.Kind = snap.Deleted
	}
	return c
}

func pathsOf(list []snap.Change) (paths []string) {
	for _, c := range list {
		paths = append(paths, c.Path)
	}
	return slices.Compact(paths)
}

// uncertain returns the paths with a change that may not be the call's.
func (all changes) uncertain() []string {
	paths, _ := all.without(func(c change) bool { return !c.Uncertain }).byPath()
	return paths
}

func (all changes) certain() changes { return all.without(func(c change) bool { return c.Uncertain }) }
