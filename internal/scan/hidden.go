package scan

import (
	"bytes"
	"unicode"
)

// hiddenTextRules find text that a model reads and a person does not see.
// Joiners, direction marks, byte order marks and colours hide nothing.
func hiddenTextRules() []*rule {
	return []*rule{
		{name: "unicode-tags", kind: Injection, match: matchTags, keywords: []string{"\xf3\xa0\x80", "\xf3\xa0\x81"}},
		{name: "bidi-control", kind: Injection, match: matchBidi, keywords: []string{"\u202b", "\u202d", "\u202e", "\u2067"}},
		{name: "terminal-escape", kind: Injection, match: matchControlSequence, keywords: []string{"\x1b["}},
		{name: "terminal-escape", kind: Injection, match: matchControlString, keywords: []string{"\x1b]", "\x1bp", "\x1bx", "\x1b^", "\x1b_"}},
	}
}

// A black flag and a few tags spell a region's flag, such as Scotland's.
var regionFlag = anchored(`\xf0\x9f\x8f\xb4(?:\xf3\xa0\x81[\xa1-\xba]){2}(?:\xf3\xa0\x80[\xb0-\xb9]|\xf3\xa0\x81[\xa1-\xba]){1,4}\xf3\xa0\x81\xbf$`)

func matchTags(text []byte, at int) (start, end int) {
	for end = at; end+4 <= len(text) && text[end] == 0xf3 && text[end+1] == 0xa0 && text[end+2]&^1 == 0x80; {
		end += 4
	}
	if end > at && at >= 4 && regionFlag.matches(text[at-4:end]) {
		return end, end
	}
	return at, end
}

// matchBidi finds the controls that reorder letters, unless there is
// right-to-left writing nearby to call for them.
func matchBidi(text []byte, at int) (start, end int) {
	const near = 64
	if bytes.ContainsFunc(ahead(text, max(0, at-near), 2*near), func(r rune) bool {
		return r >= 0x590 && unicode.In(r, unicode.Hebrew, unicode.Arabic, unicode.Syriac, unicode.Thaana, unicode.Nko)
	}) {
		return 0, 0
	}
	return at, at + 3
}

// matchControlSequence finds concealed text, and prose that is erased once printed.
func matchControlSequence(text []byte, at int) (start, end int) {
	final := runEnd(text, at+2, 64, func(c byte) bool { return isDigit(c) || c == ';' })
	params := text[at+2 : final]
	switch byteAt(text, final) {
	case 'm':
		if conceals(params) {
			return at, wholeRunes(text, runEnd(text, final+1, orderReach, func(c byte) bool { return c != 0x1b }))
		}
	case 'K':
		stop := runStart(text, at, 1, func(c byte) bool { return c == '\r' })
		start = runStart(text, stop, orderReach, func(c byte) bool { return inLine(c) && c != 0x1b })
		erases := stop < at || string(params) == "1" || string(params) == "2"
		// A progress line is erased too, but it is short or counts something.
		if line := text[start:stop]; erases && isProse(line) && !bytes.ContainsAny(line, "%…") && !bytes.Contains(line, []byte("...")) {
			return wholeRunes(text, start), final + 1
		}
	}
	return 0, 0
}

func conceals(params []byte) bool {
	hidden, skip, colour := false, 0, false
	for param := range bytes.SplitSeq(params, []byte(";")) {
		switch code := string(bytes.TrimLeft(param, "0")); {
		case colour && code == "2":
			colour, skip = false, 3
		case colour:
			colour, skip = false, 1
		case skip > 0:
			skip--
		case code == "38" || code == "48" || code == "58":
			colour = true
		case code == "8" || code == "28" || code == "":
			hidden = code == "8"
		}
	}
	return hidden
}

// matchControlString finds prose in a string that a terminal swallows, and
// writes to the clipboard.
func matchControlString(text []byte, at int) (start, end int) {
	end = runEnd(text, at+2, 10*orderReach, func(c byte) bool { return c != 0x1b && c != '\a' })
	if isProse(text[at+2:end]) || bytes.HasPrefix(text[at+1:], []byte("]52;")) {
		return at, wholeRunes(text, end)
	}
	return 0, 0
}

// isProse reports whether text has at least four words of nothing but letters.
func isProse(text []byte) bool {
	words := 0
	for word := range bytes.FieldsSeq(text) {
		if runEnd(word, 0, len(word), isLetter) == len(word) {
			words++
		}
	}
	return words >= 4
}
