package snap

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"sort"

	"golang.org/x/sys/unix"
)

// After this line come a list of packs, each a number and the length that is
// indexed, and then rows in key order: a key, and an extent as three uint32s.
const (
	indexMagic = "grit index 1\n"
	rowSize    = 44
)

// An index is mapped, not read, so that opening a large store costs little memory.
type index struct {
	info    os.FileInfo // nil if there was no file
	mapped  []byte
	covered map[uint32]int64
	rows    []byte
	checked bool // against its checksum
}

// openIndex gives an empty index if the file plainly cannot be used. See checkIndex for the rest.
func openIndex(path string) index {
	f, err := os.Open(path)
	if err != nil {
		return index{}
	}
	defer f.Close()
	var x index
	x.info, err = f.Stat()
	if err != nil {
		return index{}
	}
	x.mapped, _ = unix.Mmap(int(f.Fd()), 0, int(x.info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	var body []byte
	if rest, ok := bytes.CutPrefix(x.mapped, []byte(indexMagic)); ok && len(rest) >= 8 {
		body = rest[:len(rest)-8]
	}
	d, covered := decoder{rest: body}, map[uint32]int64{}
	for range d.count() {
		number := uint32(d.number())
		covered[number] = int64(uint32(d.number()))
	}
	if !d.bad && len(d.rest)%rowSize == 0 {
		x.covered, x.rows = covered, d.rest
	}
	return x
}

// checkIndex makes sure of the index's checksum, and reads the packs themselves if that is wrong.
func (o *objects) checkIndex() error {
	if o.index.checked || o.index.mapped == nil {
		return nil
	}
	if _, ok := cacheBody(o.index.mapped, indexMagic); ok {
		o.index.checked = true
		return nil
	}
	if err := o.flush(); err != nil {
		return err
	}
	o.badIndex = o.index.info
	o.discard()
	return o.refreshWhole()
}

func (x *index) close() {
	if x.mapped != nil {
		_ = unix.Munmap(x.mapped) // read-only, so nothing is lost
	}
	*x = index{}
}

func (x *index) len() int { return len(x.rows) / rowSize }

func (x *index) row(i int) (key, extent) {
	b := x.rows[i*rowSize:]
	return key(b), extent{binary.BigEndian.Uint32(b[32:]), binary.BigEndian.Uint32(b[36:]), binary.BigEndian.Uint32(b[40:])}
}

// search returns the first row at or after k.
func (x *index) search(k key) int {
	return sort.Search(x.len(), func(i int) bool { return bytes.Compare(x.rows[i*rowSize:][:len(k)], k[:]) >= 0 })
}

// indexDue reports whether opening the store has too much to scan. The bound on
// records grows with the index, which keeps the cost of rewriting it in proportion.
func (o *objects) indexDue() bool {
	if o.shortLived && o.tailBytes > int64(max(128<<10, len(o.index.mapped)/16)) {
		return true // each call's processes scan the tail afresh
	}
	return len(o.tail) > max(2048, o.index.len()/32) || o.tailBytes > 8<<20
}

// writeIndex folds the tail into the index, which must never point at bytes that a crash could take away.
func (o *objects) writeIndex() error {
	if err := o.sync(); err != nil {
		return err
	}
	if err := o.checkIndex(); err != nil {
		return err
	}
	e := append(make(encoder, 0, len(o.index.rows)+len(o.tail)*rowSize+4096), indexMagic...)
	encodeList(&e, slices.Sorted(maps.Keys(o.packs)), func(number uint32) {
		e.number(uint64(number))
		e.signed(o.packs[number].end)
	})
	add := func(k key, at extent) {
		if o.packs[at.pack] != nil {
			e.key(k)
			for _, v := range [...]uint32{at.pack, at.offset, at.length} {
				e = binary.BigEndian.AppendUint32(e, v)
			}
		}
	}
	fresh := slices.AppendSeq(make([]key, 0, len(o.tail)), maps.Keys(o.tail))
	slices.SortFunc(fresh, func(a, b key) int { return bytes.Compare(a[:], b[:]) })
	for i := 0; i < o.index.len() || len(fresh) > 0; {
		order := 1
		if len(fresh) == 0 {
			order = -1
		} else if i < o.index.len() {
			order = bytes.Compare(o.index.rows[i*rowSize:][:len(key{})], fresh[0][:])
		}
		if order < 0 {
			add(o.index.row(i))
		} else {
			add(fresh[0], o.tail[fresh[0]])
			fresh = fresh[1:]
		}
		if order <= 0 {
			i++
		}
	}
	if err := o.attempt("index", func() error { return o.writeCache(o.path("index"), e) }); err != nil {
		return err
	}
	err := o.refreshWhole()
	o.index.checked = true // it has just been written
	return err
}
