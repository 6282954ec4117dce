package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf16"
)

// values is the set of values handed out. It only grows, and readers take no lock.
type values struct {
	mu      sync.Mutex
	known   map[string]bool
	current atomic.Pointer[forms]
}

// forms holds every spelling of the values. It never changes once published.
type forms struct {
	rule    *rule
	byFirst [256][]form
	starts  [1 << 16]bool // the pairs of bytes that can begin a form
}

type form struct {
	text    string
	wrapped bool // base64 or hex, which tools break into lines
}

// An encoded form shorter than this would turn up by chance in any encoded text.
const minEncoded = 6

// HandOut adds a value to those that are always masked. Call it before the
// value leaves.
func (s *Scanner) HandOut(value string) {
	v := &s.values
	v.mu.Lock()
	defer v.mu.Unlock()
	if value == "" || v.known[value] {
		return
	}
	next := &forms{rule: &rule{name: VaultRule, kind: Secret, rank: rankVault}}
	if old := v.current.Load(); old != nil {
		*next = *old
	} else {
		v.known = map[string]bool{}
	}
	v.known[value] = true
	for _, f := range slices.Concat(formsOf(value), formsOf(strings.TrimSpace(value))) {
		next.add(f)
	}
	v.current.Store(next)
}

func (fs *forms) add(f form) {
	if f.text == "" || f.wrapped && len(f.text) < minEncoded || slices.Contains(fs.byFirst[f.text[0]], f) {
		return
	}
	first := f.text[0]
	fs.byFirst[first] = append(slices.Clip(fs.byFirst[first]), f)
	for second := range 256 {
		if len(f.text) == 1 || byte(second) == f.text[1] || !inLine(byte(second)) {
			fs.starts[second<<8|int(first)] = true
		}
	}
}

func formsOf(value string) []form {
	list := []form{{text: value}}
	for _, digits := range []string{"%04x", "%04X"} {
		for _, also := range []string{"", "/", "<>&", "<>&'+=`"} {
			list = append(list, form{text: jsonEscaped(value, also, digits, false)}, form{text: jsonEscaped(value, also, digits, true)})
		}
	}
	// Each library leaves its own choice of punctuation as it is.
	for _, kept := range []string{"", "-_.", "-_.~", "-_.*", "-_.~/", "-_.~!*'()", "-_.~$&+=:@", "-_.~!*'();/?:@&=+$,#"} {
		for _, digits := range []string{"%%%02X", "%%%02x"} {
			escaped := urlEscaped(value, kept, digits)
			list = append(list, form{text: escaped}, form{text: strings.ReplaceAll(escaped, "%20", "+")})
		}
	}
	lower := hex.EncodeToString([]byte(value))
	list = append(list, form{lower, true}, form{strings.ToUpper(lower), true})
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := alphabet.EncodeToString([]byte(value))
		list = append(list, form{whole, true}, form{strings.TrimRight(whole, "="), true})
		// Inside a longer blob, these are the characters that the value alone decides.
		for shift := range 3 {
			shifted := alphabet.EncodeToString(append(make([]byte, shift), value...))
			from, to := (8*shift+5)/6, 8*(shift+len(value))/6
			list = append(list, form{shifted[min(from, to):to], true})
		}
	}
	return list
}

// jsonEscaped spells value as an encoder would that escapes the characters in
// also, and if ascii is set, all that are not ASCII.
func jsonEscaped(value, also, digits string, ascii bool) string {
	var out []byte
	for _, r := range value {
		short := strings.IndexRune("\"\\\b\f\n\r\t", r)
		switch {
		case short >= 0:
			out = append(out, '\\', `"\bfnrt`[short])
		case r == '/' && also == "/":
			out = append(out, `\/`...)
		case r < ' ' || ascii && r > '~' || strings.ContainsRune(also, r):
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u`+digits, unit)
			}
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out)
}

func urlEscaped(value, kept, digits string) string {
	var out []byte
	for _, c := range []byte(value) {
		if isAlnum(c) || strings.IndexByte(kept, c) >= 0 {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, digits, c)
		}
	}
	return string(out)
}

// read compares f with the start of text, and returns how much of each agreed.
// A terminal puts CR before LF, and an encoder breaks lines: both are passed over.
func (f form) read(text []byte) (ofText, ofForm int) {
	for breaks := 0; ofText < len(text) && ofForm < len(f.text); ofText++ {
		switch c := text[ofText]; {
		case c == f.text[ofForm]:
			ofForm, breaks = ofForm+1, 0
		case breaks < 2 && (f.wrapped && !inLine(c) || c == '\r' && f.text[ofForm] == '\n'):
			breaks++
		default:
			return ofText, ofForm
		}
	}
	return ofText, ofForm
}

// find returns the forms that start in text[from:to], ordered by start. If
// unfinished is not nil, it is lowered to the first offset from which the text
// could still grow into one.
func (fs *forms) find(text []byte, from, to int, unfinished *int) []span {
	var spans []span
	for i := fs.next(text, from, to); i < to; i = fs.next(text, i+1, to) {
		end := 0
		for _, f := range fs.byFirst[text[i]] {
			switch ofText, ofForm := f.read(text[i:]); {
			case ofForm == len(f.text):
				end = max(end, i+ofText)
			case unfinished != nil && i+ofText == len(text):
				// Many a line of a log ends with the first character or two of
				// some encoded form, and must not wait for the next.
				if !f.wrapped || ofForm >= minEncoded/2 || inLine(text[len(text)-1]) {
					*unfinished = min(*unfinished, i)
				}
			}
		}
		if n := len(spans); n > 0 && i < spans[n-1].end {
			spans[n-1].end = max(spans[n-1].end, end)
		} else if end > 0 {
			spans = append(spans, span{i, end, fs.rule})
		}
	}
	return spans
}

// next returns the first offset from i, short of to, at which a form could start.
func (fs *forms) next(text []byte, i, to int) int {
	for to = min(to, len(text)-1); i < to; i++ {
		if pair := text[i : i+2]; fs.starts[uint16(pair[0])|uint16(pair[1])<<8] {
			break
		}
	}
	return i
}

// has reports whether text is one of the forms.
func (fs *forms) has(text []byte) bool {
	return slices.ContainsFunc(fs.byFirst[text[0]], func(f form) bool { return bytes.Equal(text, []byte(f.text)) })
}
