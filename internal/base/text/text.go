// Package text keeps words from users, agents and servers inert on a terminal, and in a shell command.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Escape returns s as one line, with control characters, invisible formatting
// and invalid UTF-8 spelt as Go escapes. Tabs stay, and so do the joiners that
// emoji and some scripts need.
func Escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		invalid := r == utf8.RuneError && n == 1
		if !invalid && inert(r) {
			b.WriteString(s[:n])
		} else {
			quoted := strconv.QuoteToASCII(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[n:]
	}
	return b.String()
}

// EscapeJSON is Escape for one line of JSON, which keeps its meaning.
func EscapeJSON(s string) string {
	var b strings.Builder
	for _, r := range s {
		if inert(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

func inert(r rune) bool { return unicode.IsGraphic(r) || r == '\t' || r == '\u200c' || r == '\u200d' }

// Clip returns s cut to at most n bytes and an ellipsis, at a character's edge.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "…"
}

// ShellQuote returns s as one word that a POSIX shell takes literally.
func ShellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
