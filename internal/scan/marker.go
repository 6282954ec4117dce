package scan

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

const (
	markerWord     = "grit:redacted"
	markerStart    = "[" + markerWord
	uriMarkerStart = "%5B" + markerWord
	maxRuleName    = 64
)

func (s *Scanner) marker(rule string) []byte {
	return []byte(markerStart + " " + rule + " " + s.tag() + "]")
}

// HoldsMarker reports whether text has a marker, whichever project issued it.
func HoldsMarker(text string) bool { return strings.Contains(text, markerStart) }

// ReplaceMarkers returns text with another in the place of each marker.
func ReplaceMarkers(text, with string) string {
	if !HoldsMarker(text) {
		return text
	}
	return regexp.MustCompile(`\[`+markerWord+` [^\s\]]+ \w*\]`).ReplaceAllLiteralString(text, with)
}

// escapedForURI spells a marker with the characters that every part of a URI may hold.
func escapedForURI(marker []byte) []byte {
	return []byte(urlEscaped(string(marker), ":-", "0123456789ABCDEF"))
}

// CarriesMarker reports whether any string of a valid JSON value, key or not,
// holds a marker that this project issued.
func (s *Scanner) CarriesMarker(doc []byte) bool {
	if !mayHoldMarker(doc) {
		return false
	}
	var text, tag []byte
	for str := range rawjson.Of(doc).Strings() {
		text = str.AppendText(text[:0])
		_, rest, found := bytes.Cut(text, []byte(markerWord))
		for ; found; _, rest, found = bytes.Cut(rest, []byte(markerWord)) {
			if tag == nil {
				tag = []byte(s.tag() + "]")
			}
			marker := ahead(rest, 0, maxRuleName+len("%20%20%5D")+len(tag))
			if bytes.Contains(marker, tag) || bytes.Contains(marker, escapedForURI(tag)) {
				return true
			}
		}
	}
	return false
}

// mayHoldMarker spares nearly every document its decoding. Only \u can spell a
// character of markerWord in another way.
func mayHoldMarker(doc []byte) bool {
	for _, rest, found := bytes.Cut(doc, []byte(`\u00`)); found && len(rest) >= 2; _, rest, found = bytes.Cut(rest, []byte(`\u00`)) {
		if strings.ContainsRune(markerWord, hex4(rest[:2])) {
			return true
		}
	}
	return bytes.Contains(doc, []byte(markerWord))
}

// edits are the changes that make one output from the input.
type edits struct {
	list    []rawjson.Edit
	keys    []int // the closing quotes of keys that hold a marker, old or new
	renamed bool  // some key was masked
}

// mask replaces a range with a marker. One that overlaps the last joins it.
func (e *edits) mask(start, end int, marker []byte) {
	if n := len(e.list); n > 0 && start >= e.list[n-1].Start && start < e.list[n-1].End {
		e.list[n-1].End = max(e.list[n-1].End, end)
		return
	}
	e.list = append(e.list, rawjson.Edit{Start: start, End: end, With: marker})
}

// key notes the key that closes at quote, given the length of list before it was screened.
func (e *edits) key(quote, before int, hadMarker bool) {
	masked := len(e.list) > before
	e.renamed = e.renamed || masked
	if masked || hadMarker {
		e.keys = append(e.keys, quote)
	}
}

// all returns the edits. Masking can make two keys equal, so then each key
// with a marker in it gets a number of its own.
func (e *edits) all() []rawjson.Edit {
	if e.renamed {
		for n, quote := range e.keys {
			e.list = append(e.list, rawjson.Edit{Start: quote, End: quote, With: fmt.Appendf(nil, "#%d", n+1)})
		}
	}
	return e.list
}
