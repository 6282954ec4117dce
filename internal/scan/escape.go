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
	i, n := 0, 0
	// Source code has an escape every few bytes. Listing a block's at once, and
	// copying too much in place of measuring, leaves few branches to mispredict.
	for i+2*block <= len(raw) {
		base := i
		for slashes := positions((*[block]byte)(raw[i:]), '\\'); slashes != 0; slashes &= ^uint64(0) << uint(i-base) {
			at := base + bits.TrailingZeros64(slashes)
			copyBlock((*[block]byte)(dst[n:]), (*[block]byte)(raw[i:]))
			n += at - i
			if raw[at+1] != 'u' {
				dst[n] = shortEscapes[raw[at+1]]
				i, n = at+2, n+1
			} else {
				r, size := unicodeEscape(raw[at:])
				i, n = at+size, n+utf8.EncodeRune(dst[n:], r)
			}
		}
		if rest := base + block - i; rest > 0 {
			copyBlock((*[block]byte)(dst[n:]), (*[block]byte)(raw[i:]))
			i, n = i+rest, n+rest
		}
	}
	for i < len(raw) {
		switch {
		case raw[i] != '\\':
			dst[n] = raw[i]
			i, n = i+1, n+1
		case raw[i+1] != 'u':
			dst[n] = shortEscapes[raw[i+1]]
			i, n = i+2, n+1
		default:
			r, size := unicodeEscape(raw[i:])
			i, n = i+size, n+utf8.EncodeRune(dst[n:], r)
		}
	}
	return dst[:n]
}

const block = 64

// positions returns a bit for each c in b.
func positions(b *[block]byte, c byte) uint64 {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	wanted := uint64(c) * ones
	in := func(eight []byte) uint64 {
		word := binary.LittleEndian.Uint64(eight) ^ wanted
		return ^(word&low + low | word | low) * 0x0002040810204081 >> 56 // the top bit of each zero byte, gathered
	}
	return in(b[0:]) | in(b[8:])<<8 | in(b[16:])<<16 | in(b[24:])<<24 |
		in(b[32:])<<32 | in(b[40:])<<40 | in(b[48:])<<48 | in(b[56:])<<56
}

// copyBlock copies in pieces that the compiler moves without a call.
func copyBlock(dst, src *[block]byte) {
	*(*[16]byte)(dst[0:]) = [16]byte(src[0:])
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
	*(*[16]byte)(dst[32:]) = [16]byte(src[32:])
	*(*[16]byte)(dst[48:]) = [16]byte(src[48:])
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unicodeEscape reads the \u escape, or the pair of them, that raw starts with.
func unicodeEscape(raw []byte) (r rune, size int) {
	r = hex4(raw[2:6])
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if len(raw) >= 12 && raw[6] == '\\' && raw[7] == 'u' {
		r = utf16.DecodeRune(r, hex4(raw[8:12]))
		if r != utf8.RuneError {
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
