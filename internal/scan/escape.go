package scan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// unescape decodes the inside of a valid JSON string into dst, which is as long
// as raw. It keeps invalid UTF-8 as it is, so that toRaw need only count escapes.
func unescape(dst, raw []byte) []byte {
	const ones = 0x0101010101010101
	n := 0
	for i := 0; i < len(raw); {
		if i+8 <= len(raw) {
			word := binary.LittleEndian.Uint64(raw[i:])
			binary.LittleEndian.PutUint64(dst[n:], word)
			word ^= '\\' * ones
			slashes := (word - ones) &^ word & (0x80 * ones)
			if slashes == 0 {
				i, n = i+8, n+8
				continue
			}
			plain := bits.TrailingZeros64(slashes) / 8
			i, n = i+plain, n+plain
		} else if raw[i] != '\\' {
			dst[n] = raw[i]
			i, n = i+1, n+1
			continue
		}
		for i < len(raw) && raw[i] == '\\' {
			if c := raw[i+1]; c != 'u' {
				dst[n] = shortEscapes[c]
				i, n = i+2, n+1
			} else {
				r, size := unicodeEscape(raw[i:])
				i, n = i+size, n+utf8.EncodeRune(dst[n:], r)
			}
		}
	}
	return dst[:n]
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unicodeEscape reads the \u escape, or the pair of them, that raw starts with.
func unicodeEscape(raw []byte) (r rune, size int) {
	if r = hex4(raw[2:6]); !utf16.IsSurrogate(r) {
		return r, 6
	}
	if len(raw) >= 12 && raw[6] == '\\' && raw[7] == 'u' {
		if r = utf16.DecodeRune(r, hex4(raw[8:12])); r != utf8.RuneError {
			return r, 12
		}
	}
	return utf8.RuneError, 6
}

func hex4(digits []byte) (r rune) {
	for _, c := range digits {
		r = r<<4 | rune(c&0xf+9*(c>>6))
	}
	return r
}

// unescapeLarge is unescape, spread over the cores if raw is long.
func unescapeLarge(dst, raw []byte) []byte {
	n := shares(len(raw))
	if n == 1 {
		return unescape(dst, raw)
	}
	// No escape spans a point that has no backslash in the six bytes before it.
	cuts := make([]int, n+1)
	for i := 1; i <= n; i++ {
		at := max(cuts[i-1], i*len(raw)/n)
		for at < len(raw) && bytes.IndexByte(raw[at-6:at], '\\') >= 0 {
			at++
		}
		cuts[i] = at
	}
	parts := make([][]byte, n)
	spread(n, func(i int) { parts[i] = unescape(dst[cuts[i]:cuts[i+1]], raw[cuts[i]:cuts[i+1]]) })
	text := parts[0]
	for _, part := range parts[1:] {
		text = append(text, part...)
	}
	return text
}

// toRaw turns the offsets of spans from those of the text into those of raw,
// in place. An offset inside an escaped character moves to its end.
func toRaw(raw []byte, spans []span) []span {
	if len(spans) == 0 {
		return nil
	}
	offsets := make([]*int, 0, 2*len(spans))
	for i := range spans {
		offsets = append(offsets, &spans[i].start, &spans[i].end)
	}
	slices.SortFunc(offsets, func(a, b *int) int { return *a - *b })
	i, n := 0, 0
	for _, offset := range offsets {
		for n < *offset {
			switch {
			case raw[i] != '\\':
				plain := bytes.IndexByte(raw[i:i+*offset-n], '\\')
				if plain < 0 {
					plain = *offset - n
				}
				i, n = i+plain, n+plain
			case raw[i+1] != 'u':
				i, n = i+2, n+1
			default:
				r, size := unicodeEscape(raw[i:])
				i, n = i+size, n+utf8.RuneLen(r)
			}
		}
		*offset = i
	}
	return spans
}
