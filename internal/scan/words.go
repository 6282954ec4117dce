package scan

import (
	"iter"
	"strings"
	"sync"
)

// words yields the runs of letters and of digits in text. A capital starts a new word.
func words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < len(text); {
			end := wordEnd(text, i)
			if isAlnum(text[i]) && !yield(text[i:end]) {
				return
			}
			i = end
		}
	}
}

func wordEnd(text []byte, i int) int {
	switch c := text[i]; {
	case isDigit(c):
		return runEnd(text, i, len(text), isDigit)
	case !isLetter(c):
		return i + 1
	case isLower(byteAt(text, i+1)) || isLower(c):
		return runEnd(text, i+1, len(text), isLower)
	}
	end := runEnd(text, i, len(text), isUpper)
	if isLower(byteAt(text, end)) {
		end-- // the last capital of HTTPServer is the next word's
	}
	return end
}

// A vocabulary is a set of words, in either case.
type vocabulary struct{ words func() map[string]bool }

// vocabularyOf takes words in lower case, with spaces between them. The set is built when first used.
func vocabularyOf(list string) vocabulary {
	return vocabulary{sync.OnceValue(func() map[string]bool {
		set := make(map[string]bool, len(list)/5)
		for word := range strings.FieldsSeq(list) {
			set[word] = true
		}
		return set
	})}
}

func (v vocabulary) has(word []byte) bool {
	var lower [24]byte
	if len(word) == 0 || len(word) > len(lower) {
		return false
	}
	for i, c := range word {
		lower[i] = lowerCase(c)
	}
	return v.words()[string(lower[:len(word)])]
}
