package rawjson

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An Edit replaces the bytes from Start to End of a document.
type Edit struct {
	Start, End int
	With       []byte
}

// Splice returns doc with edits made, which must not overlap. It sorts edits,
// and leaves doc as it was; with no edit, the result is doc itself.
func Splice(doc []byte, edits []Edit) []byte {
	if len(edits) == 0 {
		return doc
	}
	size := len(doc)
	for _, e := range edits {
		size += len(e.With) - (e.End - e.Start)
	}
	out := make([]byte, 0, size+1) // with room for a line ending
	for _, piece := range Pieces(doc, edits) {
		out = append(out, piece...)
	}
	return out
}

// Pieces is Splice without the copy: the result is these, one after another.
func Pieces(doc []byte, edits []Edit) [][]byte {
	slices.SortStableFunc(edits, func(a, b Edit) int { return a.Start - b.Start })
	pieces, at := make([][]byte, 0, 2*len(edits)+1), 0
	for _, e := range edits {
		pieces, at = append(pieces, doc[at:e.Start], e.With), e.End
	}
	return append(pieces, doc[at:])
}

// Quote returns s as a JSON string.
func Quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s) // it fails only to report a U+FFFD
	return quoted
}

// Replace returns the edit that puts with in v's place.
func (v Value) Replace(with []byte) Edit { return Edit{v.Start, v.End, with} }

// Append returns the edit that adds item, an element or a `"key":value` pair,
// at the end of the array or object v.
func (v Value) Append(item []byte) Edit {
	if skipSpace(v.doc, v.Start+1) < v.End-1 {
		item = append([]byte{','}, item...)
	}
	return Edit{v.End - 1, v.End - 1, item}
}

// Set returns the edit that gives the object v this member.
func (v Value) Set(key string, value []byte) Edit {
	if old := v.Get(key); old.Kind() != Absent {
		return old.Replace(value)
	}
	return v.Append(slices.Concat(Quote(key), []byte{':'}, value))
}

// Without returns the edit that removes these members from the object v.
func (v Value) Without(keys ...string) Edit {
	out := []byte{'{'}
	for key, value := range v.Members() {
		if slices.ContainsFunc(keys, key.Is) {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(out, v.doc[key.Start:value.End]...)
	}
	return v.Replace(append(out, '}'))
}
