package scan

import (
	"bytes"
	"sort"
)

// escapeSpellings are how a terminal's escape character stands in a text: as
// itself, and as a JSON log has it.
var escapeSpellings = [][]byte{[]byte("\x1b"), []byte(`\u001b`)}

// An uncoloured is a text as a terminal shows it, without the control
// sequences that git, grep and loggers put around, and even inside, a secret.
type uncoloured struct {
	text []byte
	cuts []cut
}

// A cut says that from this offset on, so many bytes in all have been left out.
type cut struct{ at, removed int }

// uncolour returns nil if text has no control sequence.
func uncolour(text, escape []byte) *uncoloured {
	var u *uncoloured
	copied := 0
	for i := 0; ; {
		n := bytes.Index(text[i:], escape)
		if n < 0 {
			break
		}
		start := i + n
		i = start + len(escape)
		end, moves := sequenceEnd(text, i)
		if end == i {
			continue
		}
		if u == nil {
			u = &uncoloured{text: make([]byte, 0, len(text))}
		}
		u.text = append(u.text, text[copied:start]...)
		if moves {
			u.text = append(u.text, ' ')
		}
		u.cuts = append(u.cuts, cut{len(u.text), end - len(u.text)})
		copied, i = end, end
	}
	if u != nil {
		u.text = append(u.text, text[copied:]...)
	}
	return u
}

// sequenceEnd returns the end of the sequence whose escape ends at i, or i. One
// that moves the cursor parts the words at its sides.
func sequenceEnd(text []byte, i int) (end int, moves bool) {
	switch byteAt(text, i) {
	case '[':
		final := runEnd(text, i+1, 64, func(c byte) bool { return c >= '0' && c <= '?' })
		if c := byteAt(text, final); isLetter(c) {
			return final + 1, c != 'm' && c != 'K'
		}
	case '(': // tput ends a colour by choosing the character set
		if isAlnum(byteAt(text, i+1)) {
			return i + 2, false
		}
	}
	return i, false
}

// restore moves spans to their offsets in the coloured text. Sequences at the
// edge of a span stay outside it, so that a colour still ends.
func (u *uncoloured) restore(spans []span) []span {
	original := func(offset int) int {
		n := sort.Search(len(u.cuts), func(i int) bool { return u.cuts[i].at > offset })
		if n == 0 {
			return offset
		}
		return offset + u.cuts[n-1].removed
	}
	for i, s := range spans {
		spans[i].start, spans[i].end = original(s.start), original(s.end-1)+1
	}
	return spans
}
