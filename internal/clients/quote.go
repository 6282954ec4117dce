package clients

import (
	"fmt"
	"strings"
	"unicode"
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
