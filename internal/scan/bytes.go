package scan

import (
	"bytes"
	"slices"
)

// byteAt returns text[i], or 0 outside the text.
func byteAt(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// ahead returns at most n bytes of text from at.
func ahead(text []byte, at, n int) []byte { return text[at:min(len(text), at+n)] }

// runEnd returns the end of the run of at most limit bytes from i that satisfy in.
func runEnd(text []byte, i, limit int, in func(byte) bool) int {
	for end := min(len(text), i+limit); i < end && in(text[i]); {
		i++
	}
	return i
}

// runStart is runEnd, backwards.
func runStart(text []byte, i, limit int, in func(byte) bool) int {
	for start := max(0, i-limit); i > start && in(text[i-1]); {
		i--
	}
	return i
}

func every(text []byte, in func(byte) bool) bool { return runEnd(text, 0, len(text), in) == len(text) }
func some(text []byte, in func(byte) bool) bool  { return slices.ContainsFunc(text, in) }

func lowerCase(c byte) byte {
	if isUpper(c) {
		c |= 0x20
	}
	return c
}

func isLower(c byte) bool  { return c-'a' < 26 }
func isHex(c byte) bool    { return isDigit(c) || c|0x20-'a' < 6 }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' }
func isName(c byte) bool   { return isWord(c) || c == '.' || c == '-' }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' < 5 }
func inLine(c byte) bool   { return c != '\n' && c != '\r' }

// is reports whether text is word, in either case.
func is(text []byte, word string) bool { return len(text) == len(word) && hasPrefixFold(text, word) }

func hasPrefixFold(text []byte, word string) bool {
	return len(text) >= len(word) && bytes.EqualFold(text[:len(word)], []byte(word))
}

func hasSuffixFold(text []byte, word string) bool {
	return len(text) >= len(word) && hasPrefixFold(text[len(text)-len(word):], word)
}
