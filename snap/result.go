package snap

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Result is what a window changed.
type Result struct {
	Changes   []Change // by path, folders included
	Uncovered []Note   // special and unreadable files, and excluded ones that were seen to change
	Shared    bool     // people or other calls may have made some of the changes
}

// Kind says what happened to a path.
type Kind string

// The kinds of change.
const (
	Created  Kind = "created"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
)

// A Change is one path that differs.
type Change struct {
	Path          string // from the project, or else absolute
	Kind          Kind
	Stray         bool // the call named some paths, and this is under none of them
	Uncertain     bool // the call did not name it, and overlapped another or was never seen to end
	Before, After Version

	// Copied is set for a file that something else keeps writing, and says when its
	// earlier state was stored. What was written to it after that is not in the store.
	Copied time.Time
}

// A Version is one state of a path. That of a path that did not exist is zero.
type Version struct {
	Mode fs.FileMode // permissions, and ModeDir, ModeSymlink or ModeIrregular
	Size int64
	e    entry
}

// Stored reports whether Store.Content can read this version: a file's bytes, or a link's target.
func (v Version) Stored() bool { return v.e.stored() }

// A Note gives the reason why a path was left out or left alone.
type Note struct {
	Path   string // from the project, or else absolute
	Reason string
}

func versionOf(e entry) Version {
	mode := fs.FileMode(e.mode) & fs.ModePerm
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if e.mode&bit != 0 {
			mode |= flag
		}
	}
	switch {
	case e.isDir():
		mode |= fs.ModeDir
	case e.kind == link:
		mode = fs.ModeSymlink | fs.ModePerm
	case e.kind == special:
		mode |= fs.ModeIrregular
	}
	return Version{mode, e.size, e}
}

func (w *workTree) export(c change, r *record) Change {
	k := Modified
	if c.before.kind == absent {
		k = Created
	} else if c.after.kind == absent {
		k = Deleted
	}
	return Change{w.relative(c.path), k, r.stray(c), r.doubts(c), versionOf(c.before), versionOf(c.after), r.copiedAt(c.path)}
}

func (w *workTree) result(r *record, d *delta) Result {
	result := Result{Uncovered: w.uncovered(r, d), Shared: r.shared}
	for _, c := range byPath(d.changes) {
		result.Changes = append(result.Changes, w.export(c, r))
	}
	return result
}

func (w *workTree) uncovered(r *record, d *delta) (notes []Note) {
	kinds := map[string]kind{}
	for _, g := range r.gaps {
		kinds[g.path] = g.kind
	}
	for path, c := range d.unknown {
		kinds[path] = c.before.kind
		if c.before.covered() {
			kinds[path] = c.after.kind
		}
	}
	for _, f := range r.live {
		if _, changed := d.changes[f.path]; !changed {
			kinds[f.path] = file
		}
	}
	for _, path := range slices.Sorted(maps.Keys(kinds)) {
		reason := "not readable"
		switch kinds[path] {
		case file:
			reason = "something else keeps writing it"
		case special:
			reason = "a special file"
		case excluded:
			reason = "excluded from snapshots"
		case large:
			reason = "too large"
		default:
		}
		notes = append(notes, Note{w.relative(path), reason})
	}
	return notes
}

// Changes returns what a window changed. For one that is still running, that is what has changed so far.
func (s *Store) Changes(ctx context.Context, id string) (result Result, err error) {
	err = s.locked(ctx, func() error {
		r, d, err := s.recovery.measured(ctx, id)
		if err == nil {
			result = s.tree.result(r, d)
		}
		return err
	})
	return result, err
}

// Content returns a reader of a stored version. Each part is checked against its
// hash as it is read, and the store is not kept locked between reads.
func (s *Store) Content(v Version) io.Reader { return &content{store: s, entry: v.e} }

type content struct {
	store  *Store
	entry  entry
	chunks []key // nil until the first read
	data   []byte
}

func (c *content) Read(p []byte) (int, error) {
	if !c.entry.stored() {
		return 0, errors.New("the content is not stored")
	}
	for len(c.data) == 0 {
		if c.chunks != nil && len(c.chunks) == 0 {
			return 0, io.EOF
		}
		if err := c.store.locked(context.Background(), c.next); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}

func (c *content) next() (err error) {
	if c.chunks == nil {
		c.chunks, err = c.store.objects.chunks(c.entry)
		if err != nil {
			return err
		}
	}
	c.data, err = c.store.objects.get(c.chunks[0])
	if err == nil {
		c.chunks = c.chunks[1:]
	}
	return err
}
