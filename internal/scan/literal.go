package scan

import (
	"bytes"
	"strings"
)

// maxLiteral is how much of a value is judged. A longer one is masked to its end all the same.
const maxLiteral = 512

// A literal is a value as it is written in some text, without its quotes.
type literal struct {
	start, end int
	quoted     bool
}

func (l literal) of(text []byte) []byte { return text[l.start:l.end] }

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }
func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// inBare reports whether c can be part of a value that has no quotes.
func inBare(c byte) bool { return c > ' ' && c != '\\' && !isQuote(c) }

func skipBlanks(text []byte, i int) int { return runEnd(text, i, 40, isBlank) }

// skipQuote returns the offset past a quote at i, which has backslashes before
// it if the text is itself inside a string. With no quote there, it returns i.
func skipQuote(text []byte, i int) int {
	quote := runEnd(text, i, 7, func(c byte) bool { return c == '\\' })
	if isQuote(byteAt(text, quote)) {
		return quote + 1
	}
	return i
}

// literalAt reads the value that starts at i: to its closing quote, or else to white space.
func literalAt(text []byte, i int) literal {
	start := skipQuote(text, i)
	if start > i {
		closing := text[i:start]
		for j := start; j < min(len(text), start+maxLiteral) && inLine(text[j]); j++ {
			if text[j] == closing[0] && bytes.HasPrefix(text[j:], closing) {
				return literal{start, j, true}
			}
			if text[j] == '\\' && len(closing) == 1 && byteAt(text, j+1) == closing[0] {
				j++
			}
		}
	}
	return literal{start, runEnd(text, start, maxLiteral, inBare), false}
}

// whole returns the end of a value that may have been too long to read.
func (l literal) whole(text []byte) int {
	if l.end-l.start < maxLiteral {
		return l.end
	}
	l.end, l.quoted = runEnd(text, l.end, len(text), inPlainToken), false
	return l.trimmed(text, ".").end
}

// cutAt ends a value that has no quotes at the first of some characters.
func (l literal) cutAt(text []byte, stops string) literal {
	if n := bytes.IndexAny(l.of(text), stops); n >= 0 && !l.quoted {
		l.end = l.start + n
	}
	return l
}

// withoutNextField ends a value that has no quotes before the likes of "&user=".
func (l literal) withoutNextField(text []byte) literal {
	for i := l.start; i < l.end && !l.quoted; i++ {
		if c := text[i]; c == '&' || c == ';' || c == ',' || c == '?' {
			end := runEnd(text, i+1, maxName, isName)
			if next := byteAt(text, end); (end > i+2 || end > i+1 && c == '?') && (next == '=' || next == ':') && !some(text[i+1:end], isDigit) {
				l.end = i
			}
		}
	}
	return l
}

// trimmed leaves out the punctuation that follows a value in a sentence or in code.
func (l literal) trimmed(text []byte, punctuation string) literal {
	for !l.quoted && l.end > l.start && strings.IndexByte(punctuation, text[l.end-1]) >= 0 {
		l.end--
	}
	return l
}

// closers is what can follow a value in the middle of a line.
const closers = ",;.)]}>"

// endsLine reports whether only blanks and a comment follow i on its line.
func endsLine(text []byte, i int) bool {
	next := skipBlanks(text, i)
	c := byteAt(text, next)
	return next == len(text) || !inLine(c) || c == '#' && next > i || c == '\\' && byteAt(text, next+1) == 'n'
}

// wordBefore returns the run of characters that ends before the white space before i, and its start.
func wordBefore(text []byte, i int) (word []byte, start int) {
	end := runStart(text, i, 40, isSpace)
	start = runStart(text, end, 2*maxName, func(c byte) bool { return c > ' ' })
	return text[start:end], start
}

// startsWord reports whether a word can start at i. In text that is inside a
// string, a line begins after the two characters \n.
func startsWord(text []byte, i int) bool {
	c := byteAt(text, i-1)
	return !isWord(c) || byteAt(text, i-2) == '\\' && (c == 'n' || c == 'r' || c == 't')
}
