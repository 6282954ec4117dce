package snap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// A file above this size is moved aside, not copied, unless the store may have it already.
const moveAbove = 256 << 20

// A step takes one path from what is there now to what is wanted.
type step struct {
	change
	stamp      stamp     // of what is there now
	index      int       // its place in the rollback's record
	inside     *step     // the highest new folder above it, in which it is staged under its own name
	link       *hardLink // nil unless the new file had other names
	unrecorded bool      // it removes a file of a database that holds none of its content
	begun      bool      // some part of it has been carried out
}

// A plan is every step of a rollback. Making it stores what the steps will replace, and touches nothing.
type plan struct {
	store      *Store
	ctx        context.Context
	target     *record
	how        Rollback
	blobs      blobWriter
	at         func(path string, do func(dir int, name string) error) error
	wanted     map[string]change   // all that could be undone
	histories  map[string]*history // only for AndLater
	unfinished map[string]change   // steps of interrupted rollbacks; nil until needed
	variants   variants

	steps     map[string]*step
	added     []*step // as they came, which is nearly in order; some may have been dropped since
	conflicts map[string]string
	inUse     map[string]string // the conflicts that Force does not override
	kept      map[string]bool   // created folders that have more in them, and databases that are not stored whole
	databases []database
	unchanged []change // their files that need no step, which an undo of this rollback must know too
	warnings  warnings
}

func newPlan(ctx context.Context, s *Store, target *record, how Rollback) *plan {
	p := &plan{
		store: s, ctx: ctx, target: target, how: how, at: s.tree.at,
		steps: map[string]*step{}, conflicts: map[string]string{}, inUse: map[string]string{}, kept: map[string]bool{},
	}
	if !how.DryRun {
		p.blobs.objects = s.objects
	}
	return p
}

// useCursor speeds up a pass over paths in order, until done is called.
func (p *plan) useCursor() (done func()) {
	c := &cursor{tree: p.store.tree}
	p.at = c.at
	return func() {
		c.close()
		p.at = p.store.tree.at
	}
}

func (p *plan) lstat(path string, st *unix.Stat_t) error {
	return p.at(path, func(dir int, name string) error { return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) })
}

func (p *plan) put(st *step) {
	p.steps[st.path] = st
	p.added = append(p.added, st)
}

// ordered returns the steps with each folder before what is in it.
func (p *plan) ordered() []*step {
	if len(p.added) != len(p.steps) {
		p.added = slices.DeleteFunc(p.added, func(st *step) bool { return p.steps[st.path] != st })
	}
	slices.SortFunc(p.added, func(a, b *step) int { return strings.Compare(a.path, b.path) })
	return slices.Clone(p.added)
}

// make plans to undo the chosen changes.
func (p *plan) make(chosen map[string]change) error {
	done := p.useCursor()
	defer done()
	p.variants = variantsOf(p.wanted)
	if err := p.addAll(chosen); err != nil {
		return err
	}
	if err := p.addFolders(); err != nil {
		return err
	}
	steps := p.ordered()
	p.doubt(p.findUsers(steps))
	return p.planHardLinks(steps)
}

func (p *plan) addAll(chosen map[string]change) error {
	inDatabase := map[string]bool{}
	for _, db := range p.findDatabases(chosen) {
		if err := p.addDatabase(db, chosen); err != nil {
			return err
		}
		for _, path := range db.chosen {
			inDatabase[path] = true
		}
	}
	progress := p.store.progress.meter("checking files", int64(len(chosen)))
	for _, path := range sortedKeys(chosen) {
		progress(1)
		if inDatabase[path] {
			continue
		}
		if err := p.add(chosen[path]); err != nil {
			return err
		}
	}
	return nil
}

// addFolders plans for the folders that the steps need, and for what is in those that have to go.
func (p *plan) addFolders() error {
	var last string
	for _, st := range p.ordered() {
		if dir := parentOf(st.path); st.after.kind != absent && dir != last {
			if err := p.needFolder(dir); err != nil {
				return err
			}
			last = dir
		}
	}
	var going []*step
	replaced := map[string]bool{} // a file or a link is to take the place of this folder, or of one above it
	for _, st := range p.ordered() {
		if st.before.isDir() && !st.after.isDir() {
			going = append(going, st)
			replaced[st.path] = st.after.kind != absent || replaced[parentOf(st.path)]
		}
	}
	for _, st := range backward(going) {
		if err := p.empty(st, replaced[st.path]); err != nil {
			return err
		}
	}
	return nil
}

// add plans to undo c, unless that is done already.
func (p *plan) add(c change) error {
	st, err := p.inspect(c.path, c.before, c.after)
	if err != nil || st.before.same(c.before) {
		return err
	}
	p.put(st)
	st.after = c.before
	st.after.attributes = attributesToRestore(c, st.before)
	found, reason := st.before, "changed since"
	if p.histories != nil {
		reason = "changed by no call"
		if p.histories[c.path] != nil {
			if s, _ := p.histories[c.path].find(found); !s.foreign {
				return nil
			}
		}
	} else if found.same(c.after) {
		return nil
	} else if found.kind == absent {
		reason = "deleted since"
	}
	if err := p.loadUnfinished(); err != nil {
		return err
	}
	if was, ok := p.unfinished[c.path]; !ok || !was.passesThrough(found) {
		p.conflicts[c.path] = reason
	}
	return nil
}

func (p *plan) loadUnfinished() error {
	if p.unfinished != nil {
		return nil
	}
	later, err := p.store.records.later(p.target.id - 1)
	p.unfinished = map[string]change{}
	for _, r := range later {
		if r.interrupted && r.undoes != 0 {
			for _, c := range r.overrides {
				p.unfinished[c.path] = c
			}
		}
	}
	return err
}

// needFolder makes sure that path will be a real folder, and not a link to one.
func (p *plan) needFolder(path string) error {
	if st := p.steps[path]; st != nil {
		if !st.after.isDir() {
			return fmt.Errorf("cannot put back both %s and what was in it; roll back the later calls one at a time", p.store.tree.relative(path))
		}
		return nil
	}
	var st unix.Stat_t
	if err := p.lstat(path, &st); err == nil && isDir(&st) {
		return nil
	}
	c, ok := p.wanted[path]
	if !ok || !c.before.isDir() {
		was, err := p.store.objects.lookup(p.target.before, path)
		if err != nil {
			return err
		}
		if !was.isDir() {
			was = entry{kind: folder, mode: 0o755, uid: uint32(os.Geteuid()), gid: uint32(os.Getegid())}
		}
		c = change{path: path, before: was.shallow()}
	}
	if err := p.add(c); err != nil {
		return err
	}
	return p.needFolder(parentOf(path))
}

// empty deals with what would be left in a folder that has to go. If nothing is
// to take its place, the folder stays. Otherwise those files are in conflict.
func (p *plan) empty(st *step, replaced bool) error {
	names, err := p.list(st.path)
	if err != nil && !denied(err) {
		return fmt.Errorf("cannot list %s: %w", p.store.tree.relative(st.path), err)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return p.steps[join(st.path, name)] != nil })
	if !replaced && (len(names) > 0 || err != nil) {
		delete(p.steps, st.path)
		delete(p.conflicts, st.path)
		p.kept[st.path] = true
		return nil
	}
	for _, name := range names {
		path := join(st.path, name)
		if p.store.tree.forbidden(path) {
			return hint.With(fmt.Errorf("%s is in the way, and is grit's own", p.store.tree.relative(path)), "move it elsewhere")
		}
		inner, err := p.inspect(path, entry{}, entry{})
		if err == nil {
			p.put(inner)
			p.conflicts[path] = "in a folder that has to go"
			if inner.before.isDir() {
				err = p.empty(inner, true)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) list(path string) (names []string, err error) {
	err = p.at(path, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		f := os.NewFile(uintptr(fd), path)
		defer f.Close()
		names, err = f.Readdirnames(-1)
		return err
	})
	return names, err
}

// inspect returns a step that starts from what is at path, which it stores.
// The two entries are what may well be there.
func (p *plan) inspect(path string, a, b entry) (*step, error) {
	found := &step{change: change{path: path}}
	if p.variants.misspelt(path) {
		return found, nil
	}
	err := p.at(path, func(dir int, name string) (err error) {
		var st unix.Stat_t
		if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		found.stamp = stampOf(&st)
		if isDir(&st) {
			found.before = entryOf(folder, &st)
			_ = withOpen(dir, name, func(fd int) error { // a folder that may not be read shows no attributes
				found.before.attributes = readAttributes(fd, &st)
				return nil
			})
			return nil
		}
		e := entryOf(kindOf(&st), &st)
		found.before = p.store.tree.fingerprint(e, path, found.stamp)
		if e.kind == special {
			return nil
		}
		familiar := a.kind == file && a.size == e.size || b.kind == file && b.size == e.size
		if key := found.before.key; key == a.key || key == b.key || e.size > moveAbove && !familiar {
			found.before.kind = large
			if p.store.objects.onStoreDevice(&st) || key == a.key || key == b.key {
				return nil
			}
		}
		return p.backUp(found, dir, name, e)
	})
	switch {
	case gone(err) && p.store.objects.healthy():
		*found = step{change: change{path: path}}
	case err != nil:
		return nil, fmt.Errorf("cannot look at %s: %w", p.store.tree.relative(path), err)
	}
	return found, nil
}

// backUp stores a file or link, and reads it back: a copy that the store had already may be corrupt.
func (p *plan) backUp(found *step, dir int, name string, e entry) error {
	for range e.size/chunkSize + 3 { // each failed check marks one object as corrupt
		stored, at, err := p.blobs.readAt(p.ctx, dir, name, e, found.stamp)
		if denied(err) && p.store.objects.healthy() {
			found.before.kind = unreadable
			return nil
		}
		if err == nil && p.blobs.objects != nil {
			err = p.store.objects.checkBlob(stored)
		}
		if !errors.Is(err, errDamaged) {
			found.before, found.stamp = stored, at
			return err
		}
	}
	return errDamaged
}

// check finds what would stop the steps part way.
func (p *plan) check() error {
	if len(p.inUse) > 0 {
		return p.refusal()
	}
	steps := p.ordered()
	progress := p.store.progress.meter("checking the store", int64(len(steps)))
	err := inBatches(steps, batchSize, func(batch []*step) error {
		defer progress(int64(len(batch)))
		return p.checkEach(batch, p.checkSource)
	})
	if err != nil {
		return err
	}
	done := p.useCursor()
	defer done()
	return p.checkEach(steps, p.checkDestination)
}

func (p *plan) checkEach(steps []*step, check func(*step) error) error {
	for _, st := range steps {
		if err := check(st); err != nil {
			return fmt.Errorf("nothing was rolled back: %s: %w", p.store.tree.relative(st.path), err)
		}
	}
	return p.ctx.Err()
}

func (p *plan) checkSource(st *step) error {
	objects := p.store.objects
	if st.after.opaque() {
		if _, err := objects.lstat(objects.movedPath(st.after)); err != nil {
			return hint.With(errors.New("the file that was moved aside is no longer in the store"), "an earlier rollback may have put it back already")
		}
	} else if st.writes() {
		return objects.checkBlob(st.after)
	}
	return nil
}

func (p *plan) checkDestination(st *step) error {
	var now unix.Stat_t
	if st.before.opaque() && p.lstat(st.path, &now) == nil && !p.store.objects.onStoreDevice(&now) {
		// It cannot be renamed into the store, so it is copied after all.
		err := p.at(st.path, func(dir int, name string) error {
			if st.before.kind != large {
				return nil
			}
			return p.backUp(st, dir, name, entryOf(file, &now))
		})
		if err != nil || st.before.opaque() {
			return hint.With(errors.Join(errors.New("it can be neither stored nor moved into the store"), err), "move it out of the way")
		}
	}
	return p.checkWritable(st)
}

func (p *plan) checkWritable(st *step) error {
	// An immutable file, or one on a read-only mount, is not merely a matter of its mode.
	if st.before.kind != absent && st.before.kind != link {
		if err := p.access(st.path, unix.W_OK); errors.Is(err, unix.EPERM) || errors.Is(err, unix.EROFS) {
			return hint.With(fmt.Errorf("it is not writable: %w", err), "make it writable, and roll back again")
		}
	}
	dir := parentOf(st.path)
	if st.modeOnly() || st.inPlace() || p.steps[dir] != nil { // a folder with a step of its own is opened up for the while
		return nil
	}
	if err := p.access(join(dir, "."), unix.W_OK|unix.X_OK); err != nil {
		return hint.With(fmt.Errorf("its folder is not writable: %w", err), "make %s writable, and roll back again", dir)
	}
	return nil
}

func (p *plan) access(path string, mode uint32) error {
	return p.at(path, func(dir int, name string) error { return unix.Faccessat(dir, name, mode, 0) })
}
