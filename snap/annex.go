package snap

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
)

// An annex is what a record holds beyond the fields of format 1, in this order.
// It is stored in hex after a zero byte, as the last of the record's globs. No
// path has that byte, so an older grit finds a glob that matches nothing, and
// keeps the window whole. Fields may be added at the end.
type annex struct {
	outside   bool     // no call made its changes, which are its overrides
	uncertain bool     // another call overlapped it, or its end never came
	detached  int64    // when a detached window began, in nanoseconds since 1970
	extended  int64    // when EndNamed last added to it
	overlaps  []uint64 // the windows that were open when it began
	live      []liveFile
	omitted   omission

	// All that this rollback replaced was plainly a call's work. Any other may hold the only copy of a person's.
	onlyCallsWork bool
}

const annexPrefix = "\x00"

// appendAnnex leaves the globs of a record that needs no annex as they are.
func (w *workTree) appendAnnex(globs []string, a annex) []string {
	var e encoder
	e.flag(a.outside)
	e.flag(a.uncertain)
	e.signed(a.detached)
	e.signed(a.extended)
	encodeList(&e, a.overlaps, e.number)
	encodeList(&e, a.live, func(f liveFile) {
		e.string(w.relative(f.path))
		e.number(f.inode)
		for _, v := range [...]int64{f.size, f.mtime, f.copied, f.active} {
			e.signed(v)
		}
		e.number(f.ending)
	})
	encodeList(&e, a.omitted.paths, func(path string) { e.string(w.relative(path)) })
	e.signed(a.omitted.chosen)
	e.signed(a.omitted.maxFiles)
	e.signed(a.omitted.maxBytes)
	e.flag(a.onlyCallsWork)
	if len(bytes.Trim(e, "\x00")) == 0 {
		return globs
	}
	return append(slices.Clip(globs), annexPrefix+hex.EncodeToString(e))
}

// cutAnnex divides a record's stored globs into the real ones and its annex.
func (w *workTree) cutAnnex(stored []string) (globs []string, a annex, err error) {
	i := slices.IndexFunc(stored, func(glob string) bool { return strings.HasPrefix(glob, annexPrefix) })
	if i < 0 {
		return stored, annex{}, nil
	}
	data, err := hex.DecodeString(stored[i][len(annexPrefix):])
	d := &decoder{rest: data}
	a = annex{
		outside: d.flag(), uncertain: d.flag(), detached: d.signed(), extended: d.signed(), overlaps: decodeList(d, d.number),
		live: decodeList(d, func() liveFile {
			return liveFile{w.decodePath(d), d.number(), d.signed(), d.signed(), d.signed(), d.signed(), d.number()}
		}),
		omitted: omission{decodeList(d, func() string { return w.decodePath(d) }), d.signed(), d.signed(), d.signed()},
	}
	a.onlyCallsWork = len(d.rest) > 0 && d.flag()
	if err != nil || d.bad {
		return nil, annex{}, errDamaged
	}
	return append(globs, stored[:i]...), a, nil
}

// decodePath distrusts a stored path: a relative one may not lead out of the project.
func (w *workTree) decodePath(d *decoder) string {
	path := d.string()
	d.require(path == filepath.Clean(path) && (filepath.IsAbs(path) || filepath.IsLocal(path)))
	return w.absolute(path)
}
