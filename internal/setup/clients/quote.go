package clients

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/grit-mcp/grit/internal/base/text"
)

// Quote returns s as a string that JSON and TOML both read, on one line and
// with nothing in it that a terminal or an editor would act on.
func Quote(s string) string {
	quoted := []byte{'"'}
	for _, r := range s {
		switch {
		case strings.ContainsRune(`"\`, r):
			quoted = append(quoted, '\\', byte(r))
		case r <= 0xFFFF && !unicode.IsPrint(r):
			quoted = fmt.Appendf(quoted, `\u%04x`, r)
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(append(quoted, '"'))
}

// Shell returns words as a command that a shell reads back as those words.
func Shell(words ...string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.ContainsFunc(word, special) {
			quoted[i] = text.ShellQuote(word)
		}
	}
	return strings.Join(quoted, " ")
}
