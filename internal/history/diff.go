package history

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/lines"
	"github.com/grit-mcp/grit/internal/history/patch"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// A Diff is what some calls changed in all.
type Diff struct {
	Uncertain []string // paths whose change may not be the calls'; left out if no range was given
	Undone    []string // paths with a change that is left out, since it has been taken back

	store   *snap.Store
	changes changes
}

// NewDiff chooses the calls as Undo would. Calls that are wholly undone still have their diff.
func NewDiff(ctx context.Context, p *project.Project, choice Choice) (*Diff, error) {
	c := newChooser(ctx, p, choice)
	defer c.stop()
	c.onlyLooks = true
	d := &Diff{store: p.Store()}
	if choice.Range.IsZero() {
		s, err := c.newest()
		if err == nil {
			s, err = c.amongOverlapping(s)
		}
		if err != nil {
			return nil, err
		}
		d.Uncertain, d.changes = s.changes.uncertain(), s.changes.certain()
		return d, nil
	}
	s, err := c.inRange()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.Entries, func(e *ledger.Call) bool { return c.undone.entry(e).UndoneBy == 0 }) {
		d.changes = s.changes
		d.Undone, _ = s.undone.byPath()
	} else {
		d.changes = slices.Concat(s.changes, s.undone)
		slices.SortStableFunc(d.changes, func(a, b change) int { return int(a.entry.ID - b.entry.ID) })
	}
	d.Uncertain = d.changes.uncertain()
	return d, nil
}

// DiffOf returns what one entry changed.
func DiffOf(ctx context.Context, p *project.Project, c *ledger.Call) (*Diff, error) {
	d := &Diff{store: p.Store()}
	if !mayHaveChanged(c, Paths{}) {
		return d, nil
	}
	var err error
	d.changes, _, err = measured(ctx, p, c, Paths{})
	d.Uncertain = d.changes.uncertain()
	return d, err
}

// Paths returns the files and links that changed, in order. Folders are not among them.
func (d *Diff) Paths() []string {
	isFile := func(v snap.Version) bool { return exists(v) && !v.Mode.IsDir() }
	paths, _ := d.changes.without(func(c change) bool { return !isFile(c.Before) && !isFile(c.After) }).byPath()
	return paths
}

// Files yields the difference in each file, in the order of their paths. Only one file is in memory at a time.
func (d *Diff) Files(mask *Mask) iter.Seq2[*patch.File, error] {
	return func(yield func(*patch.File, error) bool) {
		paths, of := d.changes.byPath()
		for _, path := range paths {
			files, err := d.compare(path, of[path], mask)
			if err != nil {
				yield(nil, fmt.Errorf("%s: %w", mask.Text(path), err))
				return
			}
			for _, f := range files {
				if !yield(f, nil) {
					return
				}
			}
		}
	}
}

// compare gives one difference that ends at the path's last version. Edits
// made between the calls are on both sides of it, and so are not in it. If such
// an edit touches the calls' lines, each call has a difference of its own.
func (d *Diff) compare(path string, list changes, mask *Mask) (files []*patch.File, err error) {
	before, after, separable, err := d.ends(list.joined())
	if err != nil {
		return nil, err
	}
	if separable {
		return patch.Compare(path, before, after, mask), nil
	}
	for _, c := range list {
		from, to, err := versions(d.store, c.Change)
		if err != nil {
			return nil, err
		}
		files = append(files, patch.Compare(path, from, to, mask)...)
	}
	return files, nil
}

// ends returns a path's last version, and what that would be without any of its changes.
func (d *Diff) ends(joined []snap.Change) (before, after patch.Version, separable bool, err error) {
	separable = true
	for i := len(joined) - 1; i >= 0 && separable && err == nil; i-- {
		var from, to patch.Version
		from, to, err = versions(d.store, joined[i])
		if i == len(joined)-1 {
			before, after = from, to
		} else {
			before, separable = takeOut(before, from, to)
		}
	}
	return before, after, separable, err
}

// takeOut returns v without the change from before to after, and reports whether that can be told.
func takeOut(v, before, after patch.Version) (patch.Version, bool) {
	if !v.Missing && (v == before || v == after) {
		return before, true
	}
	for _, each := range []patch.Version{v, before, after} {
		if !each.Exists || each.Missing || !each.Mode.IsRegular() || !lines.IsText(each.Content) {
			return v, false
		}
	}
	merged, clean := lines.Merge(after.Content, v.Content, before.Content)
	changed := before.Mode ^ after.Mode
	v.Content, v.Size, v.Mode = merged, int64(len(merged)), v.Mode&^changed|before.Mode&changed
	return v, clean
}

func versions(store *snap.Store, c snap.Change) (before, after patch.Version, err error) {
	before, err = version(store, c.Before)
	if err != nil {
		return before, after, err
	}
	after, err = version(store, c.After)
	return before, after, err
}

// version reads a stored version. To a diff, a folder is no file at all.
func version(store *snap.Store, v snap.Version) (patch.Version, error) {
	if !exists(v) || v.Mode.IsDir() {
		return patch.Version{}, nil
	}
	read := patch.Version{Exists: true, Mode: v.Mode, Size: v.Size, Missing: !v.Stored() || v.Size > lines.MaxBytes}
	if read.Missing {
		return read, nil
	}
	var content strings.Builder
	content.Grow(int(v.Size))
	_, err := io.CopyBuffer(&content, store.Content(v), make([]byte, min(v.Size+1, 32<<10)))
	read.Content = content.String()
	return read, err
}
