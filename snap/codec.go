package snap

import (
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// A key names an object, by its SHA-256, or a window.
type key [32]byte

var errDamaged = errors.New("the snapshot store is damaged")

type encoder []byte

func (e *encoder) number(v uint64) { *e = binary.AppendUvarint(*e, v) }
func (e *encoder) count(n int)     { e.number(uint64(n)) }
func (e *encoder) signed(v int64)  { e.number(uint64(v)) }
func (e *encoder) key(k key)       { *e = append(*e, k[:]...) }

func (e *encoder) string(s string) {
	e.count(len(s))
	*e = append(*e, s...)
}

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

// A decoder gives zero values once its input has proved bad; finish says so.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.bad = nil, true
	}
}

func (d *decoder) number() uint64 {
	v, n := binary.Uvarint(d.rest)
	d.require(n > 0)
	if d.bad {
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// count reads a length, which cannot be more than the bytes that are left.
func (d *decoder) count() int {
	n := d.number()
	d.require(n <= uint64(len(d.rest)))
	if d.bad {
		return 0
	}
	return int(n)
}

func (d *decoder) take(n int) []byte {
	d.require(n <= len(d.rest))
	if d.bad {
		return make([]byte, n)
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) signed() int64  { return int64(d.number()) }
func (d *decoder) flag() bool     { return d.number() != 0 }
func (d *decoder) key() key       { return key(d.take(len(key{}))) }
func (d *decoder) string() string { return string(d.take(d.count())) }

func (d *decoder) finish() error {
	if d.bad || len(d.rest) > 0 {
		return errDamaged
	}
	return nil
}

func encodeList[T any](e *encoder, list []T, item func(T)) {
	e.count(len(list))
	for _, v := range list {
		item(v)
	}
}

func decodeList[T any](d *decoder, item func() T) (list []T) {
	for n := d.count(); n > 0 && !d.bad; n-- {
		list = append(list, item())
	}
	return list
}

// writeCache replaces a file that can be rebuilt. The checksum stands in for a
// sync, and the store's lock lets every writer use the same temporary name.
func writeCache(path string, data []byte) error {
	return durable.File{Path: path, Temp: path + ".tmp", Sync: durable.SyncNone}.Replace(binary.BigEndian.AppendUint64(data, xxhash.Sum64(data)))
}

// cacheBody returns what follows magic in a file from writeCache, if it is intact.
func cacheBody(data []byte, magic string) ([]byte, bool) {
	end := len(data) - 8
	if end < len(magic) || string(data[:len(magic)]) != magic || xxhash.Sum64(data[:end]) != binary.BigEndian.Uint64(data[end:]) {
		return nil, false
	}
	return data[len(magic):end], true
}
