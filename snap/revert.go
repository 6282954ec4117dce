package snap

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/lines"
)

// Revert says which changes to take back, and how.
type Revert struct {
	Changes []Change // as the store reported them, oldest first
	Window  string   // the oldest of their windows
	Always  bool     // open a window, and call Starting, even if there is nothing to do

	// These are as in Rollback. Force keeps the later edits that do not conflict.
	DryRun   bool
	Force    bool
	Starting func(id string) error
}

// Equal reports whether two versions have the same type, mode and content.
func (v Version) Equal(other Version) bool { return v.e.same(other.e) }

// Revert takes back changes of any number of windows, as one rollback. Unlike
// Rollback it keeps what has happened to a file since, if that is a new mode or
// an edit to other lines of a text. It also returns the paths where it did so.
func (s *Store) Revert(ctx context.Context, how Revert) (report Report, merged []string, err error) {
	if !how.DryRun {
		release, err := s.takeTurn(ctx)
		if err != nil {
			return Report{}, nil, err
		}
		defer release()
	}
	err = s.locked(ctx, func() error {
		r, err := newReversion(ctx, s, how)
		if err != nil {
			return err
		}
		p, err := r.plan()
		if err != nil {
			return err
		}
		p.describe(&report, r.chosen)
		report.Changes = p.changes()
		markLike(report.Changes, how.Changes)
		if err := p.refusal(); err != nil {
			return err
		}
		for _, path := range r.merged {
			merged = append(merged, s.tree.relative(path))
			if how.DryRun { // the merged content was not stored, so it cannot be checked
				delete(p.steps, path)
			}
		}
		err = p.check()
		if err == nil && !how.DryRun && (len(p.steps) > 0 || how.Always) {
			err = p.carryOut(&report)
		}
		return err
	})
	if err != nil {
		report.Changes, merged = nil, nil
	}
	return report, merged, err
}

// markLike gives each step the marks of the oldest change that it takes back.
// The plan knows only one of the windows, and so cannot.
func markLike(steps, changes []Change) {
	oldest := map[string]*Change{}
	for i, c := range slices.Backward(changes) {
		oldest[c.Path] = &changes[i]
	}
	for i, step := range steps {
		c := cmp.Or(oldest[step.Path], &Change{})
		steps[i].Stray, steps[i].Uncertain, steps[i].Copied = c.Stray, c.Uncertain, c.Copied
	}
}

// A reversion works out what each path is to become.
type reversion struct {
	store     *Store
	ctx       context.Context
	how       Rollback
	target    *record
	changes   map[string][]change // of each path, oldest first
	chosen    map[string]change   // from what is wanted to what is expected to be there
	merged    []string
	conflicts map[string]string // that the plan does not find by itself
}

func newReversion(ctx context.Context, s *Store, how Revert) (*reversion, error) {
	if _, err := s.recovery.closeOrphans(ctx); err != nil {
		return nil, err
	}
	target, _, err := s.recovery.measured(ctx, how.Window)
	if err != nil {
		return nil, err
	}
	r := &reversion{
		store: s, ctx: ctx, target: target, how: Rollback{DryRun: how.DryRun, Force: how.Force, Starting: how.Starting},
		changes: map[string][]change{}, chosen: map[string]change{}, conflicts: map[string]string{},
	}
	for _, c := range how.Changes {
		path := s.tree.absolute(c.Path)
		if s.tree.forbidden(path) {
			continue
		}
		r.changes[path] = append(r.changes[path], change{path: path, before: c.Before.e, after: c.After.e})
		r.chosen[path] = change{path: path, before: r.changes[path][0].before, after: c.After.e}
	}
	return r, nil
}

// makeRoom decides about the folders of files that come back. A person's file may have
// been in a folder that the calls made, and the calls may then have deleted it.
func (r *reversion) makeRoom() {
	for _, c := range byPath(r.chosen) {
		for dir := filepath.Dir(c.path); c.before.kind != absent && dir != "/"; dir = filepath.Dir(dir) {
			above, isChosen := r.chosen[dir]
			switch {
			case !isChosen || above.before.isDir():
			case above.before.kind == absent:
				delete(r.chosen, dir)
			default:
				c.before = entry{}
				r.chosen[c.path], r.conflicts[c.path] = c, "its folder was a file before"
			}
		}
	}
}

func (r *reversion) exactPlan() (*plan, error) {
	r.makeRoom()
	p := newPlan(r.ctx, r.store, r.target, r.how)
	p.wanted = r.chosen
	return p, p.make(r.chosen)
}

// plan tries the exact rollback first, which is all that most paths need.
func (r *reversion) plan() (*plan, error) {
	p, err := r.exactPlan()
	if err != nil {
		return nil, err
	}
	revised := false
	for _, path := range slices.Sorted(maps.Keys(r.chosen)) {
		_, changedSince := p.conflicts[path]
		if !changedSince && len(r.changes[path]) == 1 {
			continue
		}
		revised = true
		conflict, err := r.revise(p, path)
		if err != nil {
			return nil, err
		}
		if conflict != "" {
			r.conflicts[path] = conflict
		}
	}
	if revised {
		p, err = r.exactPlan()
	}
	for path, conflict := range r.conflicts {
		_, isChosen := r.chosen[path]
		if _, known := p.conflicts[path]; isChosen && !known && !p.kept[path] {
			p.conflicts[path] = conflict
		}
	}
	return p, err
}

// revise takes a path's changes out of what is there now, newest first. It returns the reason if that is a conflict.
func (r *reversion) revise(p *plan, path string) (conflict string, err error) {
	exact := r.chosen[path]
	found, err := p.inspect(path, exact.before, exact.after)
	if err != nil {
		return "", err
	}
	d := draft{plan: p, path: path, entry: found.before, onDisk: true}
	for _, c := range slices.Backward(r.changes[path]) {
		if err := d.takeOut(c); err != nil {
			return "", err
		}
	}
	// A database goes back whole and exactly. Its log alone may look undone when it has only been folded into the main file.
	if r.store.objects.databaseOf(exact) != "" {
		return d.conflict, nil
	}
	if d.text != nil {
		d.key, d.size, err = p.blobs.write(strings.NewReader(*d.text), int64(len(*d.text)))
	}
	r.chosen[path] = change{path: path, before: d.entry, after: found.before}
	if !d.same(exact.before) && !d.same(found.before) {
		r.merged = append(r.merged, path)
	}
	return d.conflict, err
}

// A draft is a path's state while changes are being taken out of it.
type draft struct {
	entry
	plan     *plan
	path     string
	onDisk   bool    // the content is still that of the file itself
	text     *string // the content, once it is a merge
	conflict string
}

func (d *draft) takeOut(c change) error {
	switch {
	case d.same(c.after), d.same(c.before):
		d.become(c.before)
	case d.isDir() && c.before.isDir() && c.after.isDir():
		d.takeOutMode(c)
	case d.kind == file && c.before.kind == file && c.after.kind == file:
		d.takeOutMode(c)
		return d.takeOutContent(c)
	case d.kind == absent:
		d.conflict = "deleted since"
		d.become(c.before)
	default:
		d.conflict = "changed since"
		d.become(c.before)
	}
	return nil
}

func (d *draft) become(e entry) { d.entry, d.onDisk, d.text = e, false, nil }

// takeOutMode puts back only the bits that c changed.
func (d *draft) takeOutMode(c change) {
	changed := c.before.mode ^ c.after.mode
	d.mode = d.mode&^changed | c.before.mode&changed
}

func (d *draft) takeOutContent(c change) error {
	if c.before.key == c.after.key {
		return nil
	}
	if d.key != c.after.key && d.key != c.before.key {
		merged, err := d.merge(c)
		if merged || err != nil {
			return err
		}
		d.conflict = "changed since, and binary or too large to merge"
	}
	d.key, d.size, d.onDisk, d.text = c.before.key, c.before.size, false, nil
	return nil
}

// merge reports false if one of the three versions is not text.
func (d *draft) merge(c change) (bool, error) {
	if max(d.size, c.before.size, c.after.size) > lines.MaxBytes {
		return false, nil
	}
	objects := d.plan.store.objects
	current, err := d.content()
	if err != nil {
		return false, err
	}
	before, err := objects.readText(c.before)
	if err != nil {
		return false, err
	}
	after, err := objects.readText(c.after)
	if err != nil || !lines.IsText(current) || !lines.IsText(before) || !lines.IsText(after) {
		return false, err
	}
	text, clean := lines.Merge(after, current, before)
	if !clean {
		d.conflict = "a later edit touches the same lines"
	}
	d.text = &text
	d.key, d.size, err = new(blobWriter).write(strings.NewReader(text), int64(len(text)))
	return true, err
}

func (d *draft) content() (string, error) {
	switch {
	case d.text != nil:
		return *d.text, nil
	case !d.onDisk:
		return d.plan.store.objects.readText(d.entry)
	}
	// A dry run has not stored the file, so the file itself is read.
	var content strings.Builder
	err := d.plan.store.tree.at(d.path, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		f := os.NewFile(uintptr(fd), d.path)
		defer f.Close()
		k, _, err := new(blobWriter).write(io.TeeReader(f, &content), d.size)
		if err == nil && k != d.key {
			return &os.PathError{Op: "merge", Path: d.path, Err: errChanged}
		}
		return err
	})
	return content.String(), err
}

func (o *objects) readText(e entry) (string, error) {
	var text strings.Builder
	err := o.readBlob(e, func(chunk []byte) error {
		_, err := text.Write(chunk)
		return err
	})
	return text.String(), err
}
