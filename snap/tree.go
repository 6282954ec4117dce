package snap

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A kind says what is at a path. The numbers are stored.
type kind uint8

const (
	absent     kind = iota
	file            // the key is that of the content
	link            // the key is that of the target
	folder          // the key is that of the listing, or zero if only the folder itself is meant
	large           // a file past the bounds; for this and the kinds below, the key is a fingerprint
	unreadable      // a file that the user may not read
	special         // a socket, pipe or device
	unlistable      // a folder that the user may not list
	excluded
)

type entry struct {
	kind           kind
	mode, uid, gid uint32
	size           int64
	key            key
	attributes     packedAttributes
}

func (e entry) stored() bool { return e.kind == file || e.kind == link }
func (e entry) isDir() bool  { return e.kind == folder || e.kind == unlistable }
func (e entry) listed() bool { return e.kind == folder && e.key != key{} }

// opaque entries have no content in the store, and can only be moved.
func (e entry) opaque() bool { return e.kind == large || e.kind == unreadable || e.kind == special }

// covered reports whether the store has enough to put e back.
func (e entry) covered() bool { return e.kind <= folder }

// shallow drops what e says about the paths below it.
func (e entry) shallow() entry {
	if e.isDir() {
		e.key = key{}
	}
	return e
}

// same compares one path's states. A new owner alone is no change, since only root could undo it.
func (e entry) same(other entry) bool {
	if e.isDir() && other.isDir() {
		return e.mode == other.mode
	}
	return (e.kind == other.kind || e.opaque() && other.opaque()) && e.mode == other.mode && e.key == other.key
}

// withAttributes is added to the stored kind of an entry that has attributes. Only format 2 has it.
const withAttributes = 16

func (e *encoder) entry(v entry) {
	if v.attributes.present() {
		e.number(uint64(v.kind) + withAttributes)
		*e = append(*e, v.attributes.encoded.Value()...)
	} else {
		e.number(uint64(v.kind))
	}
	if v.kind != absent {
		e.number(uint64(v.mode))
		e.number(uint64(v.uid))
		e.number(uint64(v.gid))
		e.signed(v.size)
		e.key(v.key)
	}
}

func (d *decoder) entry() entry {
	k := d.number()
	var attributes packedAttributes
	if k > withAttributes {
		k, attributes = k-withAttributes, d.attributes().pack()
	}
	d.require(k <= uint64(excluded))
	if d.bad || kind(k) == absent {
		return entry{}
	}
	e := entry{kind(k), uint32(d.number()), uint32(d.number()), uint32(d.number()), d.signed(), d.key(), attributes}
	d.require(e.mode <= 0o7777 && e.size >= 0)
	return e
}

// name reads one component. Stored names are distrusted: none may lead out of its folder, or into grit's.
func (d *decoder) name() string {
	name := d.string()
	d.require(name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00") && !isOwn(name))
	return name
}

const (
	leafSize = 16
	fanBits  = 3
	fanOut   = 1 << fanBits
	maxDepth = 64 / fanBits // names whose hashes agree this far share a leaf of any size
)

// A hashedName is a name with the hash that orders it in its folder.
type hashedName struct {
	hash uint64
	name string
}

func hashName(name string) hashedName { return hashedName{xxhash.Sum64String(name), name} }

func (l hashedName) compare(other hashedName) int {
	if c := cmp.Compare(l.hash, other.hash); c != 0 {
		return c
	}
	return strings.Compare(l.name, other.name)
}

// branch returns the part that holds l, in a listing that is split at depth.
func (l hashedName) branch(depth int) int { return int(l.hash>>(64-fanBits*(depth+1))) % fanOut }

type child struct {
	hashedName
	entry
}

// A listing is one object of a folder: its children, or else its parts.
type listing struct {
	children []child
	parts    []key // a zero key is an empty part
}

func (l listing) encode() []byte {
	e := make(encoder, 0, 2+len(l.children)*72+len(l.parts)*len(key{}))
	e.flag(l.parts != nil)
	if l.parts == nil {
		encodeList(&e, l.children, func(c child) {
			e.string(c.name)
			e.entry(c.entry)
		})
	}
	for _, k := range l.parts {
		e.key(k)
	}
	return e
}

func (o *objects) putListing(l listing) (key, error) {
	if slices.ContainsFunc(l.children, func(c child) bool { return c.attributes.present() }) {
		if err := o.startFormat2(); err != nil {
			return key{}, err
		}
	}
	return o.put(l.encode(), nil)
}

func parseListing(data []byte) (l listing, err error) {
	d := decoder{rest: data}
	if d.flag() {
		for range fanOut {
			l.parts = append(l.parts, d.key())
		}
		return l, d.finish()
	}
	l.children = decodeList(&d, func() child { return child{hashName(d.name()), d.entry()} })
	for i, c := range l.children {
		d.require(c.kind != absent && (i == 0 || l.children[i-1].compare(c.hashedName) < 0))
	}
	return l, d.finish()
}

func (o *objects) listing(k key, depth int) (listing, error) {
	if k == (key{}) {
		return listing{}, nil
	}
	data, err := o.get(k)
	if err != nil {
		return listing{}, err
	}
	l, err := parseListing(data)
	if l.parts != nil && depth >= maxDepth {
		return l, errDamaged
	}
	return l, err
}

// flatten returns all the children under a listing, in order.
func (o *objects) flatten(l listing, depth int) ([]child, error) {
	for _, k := range l.parts {
		part, err := o.listing(k, depth+1)
		if err == nil {
			part.children, err = o.flatten(part, depth+1)
		}
		if err != nil {
			return nil, err
		}
		l.children = append(l.children, part.children...)
	}
	return l.children, nil
}

func (o *objects) child(k key, name hashedName) (entry, error) {
	for depth := 0; ; depth++ {
		l, err := o.listing(k, depth)
		if err != nil {
			return entry{}, err
		}
		if l.parts != nil {
			k = l.parts[name.branch(depth)]
		} else if i := slices.IndexFunc(l.children, func(c child) bool { return c.hashedName == name }); i >= 0 {
			return l.children[i].entry, nil
		} else {
			return entry{}, nil
		}
	}
}

// A root is one captured tree, or one file.
type root struct {
	path       string
	unfiltered bool // exclusions do not apply
	persistent bool // a root of the scope, and so worth watching and caching
	entry
}

// lookup returns what a capture had at path. What it did not look at counts as excluded.
func (o *objects) lookup(roots []root, path string) (entry, error) {
	top, found := nearestRoot(roots, path)
	if !found {
		return entry{kind: excluded}, nil
	}
	e := top.entry
	for _, name := range components(path, top.path) {
		if e.kind == unlistable || e.kind == excluded {
			return entry{kind: excluded}, nil
		} else if !e.listed() {
			return entry{}, nil
		}
		var err error
		e, err = o.child(e.key, hashName(name))
		if err != nil {
			return entry{}, err
		}
	}
	return e, nil
}

// within reports whether path is dir, or below it. Both are clean and absolute.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// holdsAny reports whether one of paths is dir, or below it.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

// components returns the names that lead from dir down to path.
func components(path, dir string) []string {
	return strings.FieldsFunc(path[len(dir):], func(r rune) bool { return r == filepath.Separator })
}

// join is filepath.Join for a clean folder and one name, without the cost of cleaning.
func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }
