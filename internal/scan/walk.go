package scan

import (
	"bytes"
	"slices"
	"sync"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

const (
	// A value up to this long is scanned behind its key, as `key="value"`: many
	// rules know a secret only by the name that it is given.
	maxNamedValue = 256
	maxNamedToken = 8 << 10 // the same, for a value with no space in it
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

	inSecret bool // the values at hand are the data of a Kubernetes Secret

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
		return w.array(i, where, name)
	case '"':
		if w.last != nil && (where == inData || where == inStructured && !w.levels.KeepURIs) && bytes.HasPrefix(w.doc[i:], w.last) {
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
	if w.doc[i] <= '9' {
		w.number(i, end, where)
	}
	return end
}

// array gives a first string the array's name, as a map of headers has it, and
// an argument the name of the flag before it.
func (w *walker) array(i int, where place, name []byte) int {
	if len(name) > 0 && name[len(name)-1] == 's' {
		name = nil // keys and tokens are lists of things, not secrets
	}
	for i = w.skip(i + 1); w.doc[i] != ']'; {
		end := w.value(i, where, name)
		name = nil
		if bytes.HasPrefix(w.doc[i:], []byte(`"--`)) && every(w.doc[i+1:end-1], isName) {
			name = w.doc[i+1 : end-1]
		}
		i = w.skip(end)
	}
	return i + 1
}

func (w *walker) object(i int, where place) int {
	var data, dataEnd int
	var pairName []byte  // of {"name": NAME, "value": VALUE}
	var secretData []int // where flat objects named data or stringData open
	media, isSecret := false, false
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
		if end := w.flatObjectEnd(start, key); end > 0 {
			secretData = append(secretData, start)
			i = w.skip(end)
			continue
		}
		name := key
		if pairName != nil && is(key, "value") {
			name = pairName
		}
		end := w.value(start, inner, name)
		if w.doc[start] == '"' && (is(key, "name") || is(key, "key")) {
			pairName = w.doc[start+1 : end-1]
		}
		isSecret = isSecret || string(key) == "kind" && string(w.doc[start:end]) == `"Secret"`
		if where == inBlock && string(key) == "type" {
			kind := rawjson.Of(w.doc[start:end])
			media = kind.Is("image") || kind.Is("audio")
		}
		i = w.skip(end)
	}
	for _, start := range secretData {
		w.inSecret = isSecret && w.levels.Secrets.on() && !slices.Contains(w.levels.Ignore, secretObject.name)
		inner, _ := where.member(nil)
		w.object(start, inner)
		w.inSecret = false
	}
	if media && data > 0 {
		w.str(data, dataEnd, inBinary, nil)
	} else if data > 0 {
		w.str(data, dataEnd, inData, nil)
	}
	return i + 1
}

// flatObjectEnd returns the end of the value at i if it could be the data of a
// Kubernetes Secret, or 0. Its screening then waits for the kind, which may follow.
func (w *walker) flatObjectEnd(i int, key []byte) int {
	if w.doc[i] != '{' || !holdsSecretData(key) {
		return 0
	}
	for i = w.skip(i + 1); w.doc[i] == '"'; {
		i = w.skip(stringEnd(w.doc, i))
	}
	if w.doc[i] != '}' {
		return 0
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
	w.inURI = (where == inURI || where == inStructured && w.levels.KeepURIs) && wholeURI.matches(raw)
	switch {
	case where == inState || where == inBinary:
		w.unscanned(raw, start+1, where)
	case w.inSecret && name != nil && isSecretData(name, raw):
		w.apply(w.secretData(raw), start+1)
	case len(raw) > maxNamedToken || len(raw) > maxNamedValue && bytes.IndexByte(raw, ' ') >= 0:
		w.last, w.lastSpans = w.doc[start:end], toRaw(raw, w.find(w.decode(nil, raw)))
		w.apply(w.lastSpans, start+1)
	case len(raw) < minPassword || !w.levels.Secrets.on() || !namesSecret(name):
		w.apply(toRaw(raw, w.find(w.decode(nil, raw))), start+1)
	default:
		w.apply(toRaw(raw, w.findNamed(name[max(0, len(name)-maxName):], raw)), start+1)
	}
	w.inURI = false
}

var wholeURI = anchored(`[a-zA-Z][a-zA-Z0-9+.-]*:[^ ]*$`)

// namesSecret reports whether some rule for secrets has a keyword in name.
func namesSecret(name []byte) (found bool) {
	if len(name) >= minMatch {
		catalogue().filter.each(name, 0, len(name), func(r *rule, _ int) { found = found || r.kind == Secret })
	}
	return found
}

// findNamed returns what the rules match in raw: as it is, and when they read it as name="text".
func (w *walker) findNamed(name, raw []byte) []span {
	text, before := w.decode(name, raw), len(name)+len(`="`)
	size := len(text) - before
	if bytes.IndexByte(text[before:], '"') >= 0 {
		text[before-1] = '\''
	}
	spans := w.searchUncoloured(text[before:], w.levels, escapeSpellings)
	for _, s := range w.searchUncoloured(append(text, text[before-1]), Levels{Secrets: w.levels.Secrets}, escapeSpellings) {
		if s.end > before && s.start < before+size {
			spans = append(spans, span{max(0, s.start-before), min(size, s.end-before), s.rule})
		}
	}
	return w.ordered(spans)
}

// secretData returns all of raw as a span, after those of any rule that says more.
func (w *walker) secretData(raw []byte) []span {
	spans := toRaw(raw, w.find(w.decode(nil, raw)))
	if len(spans) > 0 && spans[0].start == 0 && spans[0].end == len(raw) {
		return spans
	}
	return append([]span{{0, len(raw), secretObject}}, spans...)
}

// unscanned keeps the vault's and known values out of what no rule reads. The
// protocol's state is masked only in the ledger. Base64 is blanked, and so stays valid.
func (w *walker) unscanned(raw []byte, base int, where place) {
	if w.dictionaries == [2]*dictionary{} {
		return
	}
	text := w.decode(nil, raw)
	found := searchShared(text, Levels{}, w.dictionaries)
	slices.SortStableFunc(found, func(a, b span) int { return a.start - b.start })
	covered := 0
	for i := range found { // each is blanked apart, so none may overlap another
		found[i].start, found[i].end = max(found[i].start, covered), max(found[i].end, covered)
		covered = found[i].end
	}
	found = slices.DeleteFunc(found, func(s span) bool { return s.start == s.end })
	for i, s := range toRaw(raw, slices.Clone(found)) {
		w.ledger.mask(base+s.start, base+s.end, w.markerFor(s.rule))
		if where != inBinary {
			continue
		}
		level := w.noteValue(s.rule)
		if level.masks() {
			w.forward.mask(base+s.start, base+s.end, blanked(text[found[i].start:found[i].end]))
		}
	}
}

// noteValue notes a finding of a dictionary's rule, and returns its level.
func (w *walker) noteValue(r *rule) Level {
	level := w.levels.at(r)
	w.note(r, level)
	w.result.Exposed = w.result.Exposed || !level.masks()
	return level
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

// number masks a number that is, digit for digit, a value of the vault or a known one.
func (w *walker) number(start, end int, where place) {
	for _, d := range w.dictionaries {
		if d == nil || !d.has(w.doc[start:end]) {
			continue
		}
		marker := rawjson.Quote(string(w.markerFor(d.rule)))
		w.ledger.mask(start, end, marker)
		if where == inState {
			return
		}
		level := w.noteValue(d.rule)
		if level.masks() {
			w.forward.mask(start, end, marker)
		}
		return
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
	text = slices.Grow(text, len(raw)+len(`"`))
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
