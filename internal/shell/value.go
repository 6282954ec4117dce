package shell

import (
	"strings"

	"github.com/grit-mcp/grit/internal/base/text"
)

// unknown stands in a text for a part that the command does not show. It is a
// private-use character, so that it survives a second parse under sh -c.
const unknown = "\uE000"

// maxWord is how much of a word the facts keep.
const maxWord = 256

// A value is an expanded word, or what flows through a pipe.
type value struct {
	text string

	// files and downloads say where the content came from: absolute paths,
	// and indexes of commands.
	files     []string
	downloads []int

	// pipe is what a reader of the word would get, if it is a <(...).
	pipe *value
}

func unknownValue() value { return value{text: unknown} }

func (v value) known() bool { return !strings.Contains(v.text, unknown) }

// with returns a value of the same origin that has another text.
func (v value) with(text string) value {
	v.text = text
	return v
}

func (v value) size() int { return len(v.text) + 32*(len(v.files)+len(v.downloads)) }

// join puts values end to end. The result has the origins of them all.
func (r *reader) join(values []value, separator string) value {
	if len(values) == 1 {
		return values[0]
	}
	var joined value
	var all strings.Builder
	for i, v := range values {
		if !r.spend(v.size()) {
			return unknownValue()
		}
		if i > 0 {
			all.WriteString(separator)
		}
		all.WriteString(v.text)
		joined.files = append(joined.files, v.files...)
		joined.downloads = append(joined.downloads, v.downloads...)
	}
	return joined.with(all.String())
}

// shown returns a word as the facts hold it.
func shown(word string) string { return spelt(text.Clip(word, maxWord)) }

// spelt makes a text fit for JSON, and for a person to read.
func spelt(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, unknown, "…"), "\uFFFD")
}

// oneOf reports whether word is in a list of words with spaces between them.
// Tables are written as such lists, because they cost nothing at start-up.
func oneOf(word, list string) bool {
	if !strings.Contains(list, word) {
		return false
	}
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}
