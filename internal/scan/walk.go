package scan

import (
	"bytes"
	"slices"
	"sync"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

const (
	// A value up to this long is scanned behind its key, as `key="value`: many
	// rules know a secret only by the name that it is given.
	maxNamedValue = 256
	maxName       = 64

	maxPooled = 1 << 20 // the pool would keep a larger buffer for each core
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// A walker screens a valid JSON document, reading each byte once. Descending
// with rawjson would read a large text again for each level above it.
type walker struct {
	pass
	doc    []byte
	buffer *[]byte

	// The last long string and its spans: servers often send a text twice.
	last      []byte
	lastSpans []span
}

func (s *Scanner) walk(doc []byte, levels Levels, top place) Result {
	w := walker{pass: s.begin(levels), doc: doc, buffer: buffers.Get().(*[]byte)}
	if len(doc) <= maxPooled {
		defer buffers.Put(w.buffer)
	}
	if v := rawjson.Of(doc); v.Kind() != rawjson.Absent {
		w.value(v.Start, top, nil)
	}
	return w.finish(doc)
}

// skip returns the offset of the next key, value or closing bracket.
func (w *walker) skip(i int) int {
	for w.doc[i] <= ' ' || w.doc[i] == ',' || w.doc[i] == ':' {
		i++
	}
	return i
}

// value screens the value at i, which has this name if any, and returns its end.
func (w *walker) value(i int, where place, name []byte) int {
	switch w.doc[i] {
	case '{':
		return w.object(i, where)
	case '[':
		for i = w.skip(i + 1); w.doc[i] != ']'; {
			i = w.skip(w.value(i, where, nil))
		}
		return i + 1
	case '"':
		if w.last != nil && where == inData && bytes.HasPrefix(w.doc[i:], w.last) {
			w.apply(w.lastSpans, i+1)
			return i + len(w.last)
		}
		end := stringEnd(w.doc, i)
		w.str(i, end, where, name)
		return end
	}
	end := i
	for end < len(w.doc) && w.doc[end] > ' ' && w.doc[end] != ',' && w.doc[end] != ']' && w.doc[end] != '}' {
		end++
	}
	if w.handed != nil && w.doc[i] <= '9' && w.handed.has(w.doc[i:end]) {
		w.number(i, end, where)
	}
	return end
}

func (w *walker) object(i int, where place) int {
	var data, dataEnd int
	media := false
	for i = w.skip(i + 1); w.doc[i] != '}'; {
		keyEnd := stringEnd(w.doc, i)
		key := w.doc[i+1 : keyEnd-1]
		if bytes.IndexByte(key, '\\') >= 0 {
			key = unescape(make([]byte, len(key)), key)
		}
		inner, reserved := where.member(key)
		w.key(i, keyEnd, key, reserved)

		start := w.skip(keyEnd)
		if inner == inMedia && w.doc[start] == '"' {
			data, dataEnd = start, stringEnd(w.doc, start)
			i = w.skip(dataEnd)
			continue
		}
		if (inner == inState || inner == inBinary || inner == inMedia) && (w.doc[start] == '[' || w.doc[start] == '{') {
			inner = inData
		}
		end := w.value(start, inner, key)
		if where == inBlock && string(key) == "type" {
			kind := rawjson.Of(w.doc[start:end])
			media = kind.Is("image") || kind.Is("audio")
		}
		i = w.skip(end)
	}
	if media && data > 0 {
		w.str(data, dataEnd, inBinary, nil)
	} else if data > 0 {
		w.str(data, dataEnd, inData, nil)
	}
	return i + 1
}

func (w *walker) key(start, end int, text []byte, reserved bool) {
	forward, ledger := len(w.forward.list), len(w.ledger.list)
	if reserved {
		w.str(start, end, inState, nil)
	} else {
		w.str(start, end, inData, nil)
	}
	hadMarker := bytes.Contains(text, []byte(markerStart))
	w.forward.key(end-1, forward, hadMarker && !reserved)
	w.ledger.key(end-1, ledger, hadMarker)
}

// str screens the string from start to end, quotes included.
func (w *walker) str(start, end int, where place, name []byte) {
	raw := w.doc[start+1 : end-1]
	switch {
	case where == inState || where == inBinary:
		w.unscanned(raw, start+1, where)
	case len(raw) > maxNamedValue:
		w.last, w.lastSpans = w.doc[start:end], toRaw(raw, w.find(w.decode(nil, raw)))
		w.apply(w.lastSpans, start+1)
	case len(name) == 0:
		w.apply(toRaw(raw, w.find(w.decode(nil, raw))), start+1)
	default:
		name = name[max(0, len(name)-maxName):]
		before := len(name) + len(`="`)
		spans := slices.DeleteFunc(w.find(w.decode(name, raw)), func(s span) bool { return s.end <= before })
		for i := range spans {
			spans[i].start, spans[i].end = max(0, spans[i].start-before), spans[i].end-before
		}
		w.apply(toRaw(raw, spans), start+1)
	}
}

// unscanned keeps handed-out values out of what no rule reads. The protocol's
// state is masked only in the ledger. Base64 is blanked, and so stays valid.
func (w *walker) unscanned(raw []byte, base int, where place) {
	if w.handed == nil {
		return
	}
	text := w.decode(nil, raw)
	found := w.handed.find(text, 0, len(text), nil)
	for i, s := range toRaw(raw, slices.Clone(found)) {
		w.ledger.mask(base+s.start, base+s.end, w.markerFor(s.rule))
		if where == inBinary {
			w.note(s.rule, Redact)
			w.forward.mask(base+s.start, base+s.end, blanked(text[found[i].start:found[i].end]))
		}
	}
}

// blanked returns base64 for zeros, as long as encoded is without its line ends.
func blanked(encoded []byte) []byte {
	blank := make([]byte, 0, len(encoded))
	for _, c := range encoded {
		if c == '=' {
			blank = append(blank, c)
		} else if c != '\r' && c != '\n' {
			blank = append(blank, 'A')
		}
	}
	return blank
}

// number masks a number that is, digit for digit, a handed-out value.
func (w *walker) number(start, end int, where place) {
	marker := rawjson.Quote(string(w.markerFor(w.handed.rule)))
	w.ledger.mask(start, end, marker)
	if where != inState {
		w.note(w.handed.rule, Redact)
		w.forward.mask(start, end, marker)
	}
}

// decode returns the text of raw, after `name="` if there is a name. It is
// good until the next call.
func (w *walker) decode(name, raw []byte) []byte {
	if len(name) == 0 && bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	text := (*w.buffer)[:0]
	if len(name) > 0 {
		text = append(append(text, name...), `="`...)
	}
	n := len(text)
	text = slices.Grow(text, len(raw))
	*w.buffer = text
	return text[:n+len(unescapeLarge(text[n:n+len(raw)], raw))]
}

// stringEnd returns the offset past the string that opens at i.
func stringEnd(doc []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(doc[i+1:], '"')
		slashes := 0
		for doc[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i + 1
		}
	}
}
