package text

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// NameCharacter mends the message of a parser that names only the first byte of
// the character at a line and column of doc, such as a pasted no-break space.
func NameCharacter(message string, doc []byte, line, column int) string {
	if lines := bytes.Split(doc, []byte("\n")); line <= len(lines) && column <= len(lines[line-1]) {
		rest := lines[line-1][column-1:]
		if r, size := utf8.DecodeRune(rest); size > 1 {
			return strings.Replace(message, fmt.Sprintf("%#U", rest[0]), fmt.Sprintf("%U %q", r, r), 1)
		}
	}
	return message
}
