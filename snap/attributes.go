package snap

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"golang.org/x/sys/unix"
)

// attributes are what few files have: extended attributes, which on Linux include
// the ACL, and other names. They go back with a file, but a difference in them
// alone is no change. They are stored as these fields in order.
type attributes struct {
	inode, links uint64 // zero unless the file has other names
	omitted      bool   // some extended attribute was too large, or could not be read
	extended     map[string]string
}

// packedAttributes keep an entry small and comparable. They are zero if there are none.
type packedAttributes struct{ encoded unique.Handle[string] }

// maxAttributes bounds the bytes of one file's extended attributes, which its folder's listing holds.
const maxAttributes = 64 << 10

func (a attributes) pack() packedAttributes {
	if a.links == 0 && !a.omitted && len(a.extended) == 0 {
		return packedAttributes{}
	}
	var e encoder
	e.number(a.inode)
	e.number(a.links)
	e.flag(a.omitted)
	encodeList(&e, slices.Sorted(maps.Keys(a.extended)), func(name string) {
		e.string(name)
		e.string(a.extended[name])
	})
	return packedAttributes{unique.Make(string(e))}
}

func (d *decoder) attributes() attributes {
	a := attributes{inode: d.number(), links: d.number(), omitted: d.flag(), extended: map[string]string{}}
	for n := d.count(); n > 0 && !d.bad; n-- {
		name := d.string()
		a.extended[name] = d.string()
	}
	return a
}

func (p packedAttributes) present() bool { return p != packedAttributes{} }

func (p packedAttributes) unpack() attributes {
	if !p.present() {
		return attributes{}
	}
	d := decoder{rest: []byte(p.encoded.Value())}
	return d.attributes()
}

// readAttributes returns those of an open file or folder.
func readAttributes(fd int, st *unix.Stat_t) packedAttributes {
	var a attributes
	if !isDir(st) && st.Nlink > 1 {
		a.inode, a.links = st.Ino, uint64(st.Nlink) //nolint:unconvert // its size depends on the system
	}
	a.extended, a.omitted = readExtended(fd)
	return a.pack()
}

// systemAttribute reports whether the system gives every file this attribute by itself.
func systemAttribute(name string) bool {
	return name == "security.selinux" || name == "security.ima" || name == "security.evm" || name == "com.apple.provenance"
}

func readExtended(fd int) (values map[string]string, omitted bool) {
	// A file system that has no such attributes may answer with any error.
	size, err := unix.Flistxattr(fd, nil)
	if err != nil || size == 0 {
		return nil, false
	}
	names := make([]byte, size)
	size, err = unix.Flistxattr(fd, names)
	if err != nil {
		return nil, true
	}
	values = map[string]string{}
	room := maxAttributes
	for name := range strings.SplitSeq(string(names[:size]), "\x00") {
		if name == "" || systemAttribute(name) {
			continue
		}
		value, ok := readValue(fd, name, room)
		if ok {
			values[name] = value
			room -= len(value)
		}
		omitted = omitted || !ok
	}
	return values, omitted
}

func readValue(fd int, name string, limit int) (string, bool) {
	size, err := unix.Fgetxattr(fd, name, nil)
	if err != nil || size > limit {
		return "", false
	}
	value := make([]byte, size+1) // an empty buffer would only ask for the size again
	size, err = unix.Fgetxattr(fd, name, value)
	if err != nil {
		return "", false
	}
	return string(value[:size]), true
}

// attributesToRestore returns those from before c, and any that found has and c
// knows nothing of: they were added since, or c is from a store that kept none.
func attributesToRestore(c change, found entry) packedAttributes {
	if !found.attributes.present() || found.kind != c.before.kind {
		return c.before.attributes
	}
	wanted, left := c.before.attributes.unpack(), c.after.attributes.unpack()
	extended := found.attributes.unpack().extended
	maps.DeleteFunc(extended, func(name, value string) bool {
		callsValue, known := left.extended[name]
		return known && callsValue == value
	})
	maps.Copy(extended, wanted.extended)
	wanted.extended = extended
	return wanted.pack()
}

// writeAttributes gives an open file or folder these extended attributes and no
// others, such as an ACL from its folder. It does all that it can.
func writeAttributes(fd int, packed packedAttributes) (failures []string) {
	wanted := packed.unpack()
	if wanted.omitted {
		failures = append(failures, "an extended attribute was too large to store, or not readable")
	}
	present, _ := readExtended(fd)
	for _, name := range slices.Sorted(maps.Keys(present)) {
		if _, ok := wanted.extended[name]; ok {
			continue
		}
		if err := unix.Fremovexattr(fd, name); err != nil {
			failures = append(failures, fmt.Sprintf("its attribute %s could not be removed: %v", name, err))
		}
	}
	// This order puts user.* before the ACL, which may take away the right to write them.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(wanted.extended))) {
		if value, ok := present[name]; ok && value == wanted.extended[name] {
			continue
		}
		if err := unix.Fsetxattr(fd, name, []byte(wanted.extended[name]), 0); err != nil {
			failures = append(failures, fmt.Sprintf("its attribute %s could not be put back: %v", name, err))
		}
	}
	return failures
}
