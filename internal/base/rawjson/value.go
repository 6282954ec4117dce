// Package rawjson reads and edits JSON where it lies. Nothing is decoded that
// is not asked for, and an edit keeps every other byte: large numbers, key
// order, lone surrogates and invalid UTF-8 all survive.
package rawjson

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// A Kind is the type of a value.
type Kind byte

// The kinds. The zero Value is Absent.
const (
	Absent Kind = 0
	Null   Kind = 'n'
	False  Kind = 'f'
	True   Kind = 't'
	Number Kind = '0'
	String Kind = '"'
	Object Kind = '{'
	Array  Kind = '['
)

// A Value is one JSON value inside a valid document. Every method works on a
// value of any kind, and finds nothing where the kind is wrong.
type Value struct {
	doc        []byte
	Start, End int // offsets in the document
}

// Of returns the value in doc, which must be empty or valid JSON.
func Of(doc []byte) Value {
	start := skipSpace(doc, 0)
	return Value{doc, start, start + len(bytes.TrimRight(doc[start:], " \t\r\n"))}
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v.Start == v.End {
		return Absent
	}
	if c := v.doc[v.Start]; c != '-' && (c < '0' || c > '9') {
		return Kind(c)
	}
	return Number
}

// Bytes returns v as it is written, without a copy.
func (v Value) Bytes() []byte { return v.doc[v.Start:v.End:v.End] }

// Text returns the decoded text of a string. Invalid UTF-8 and lone surrogates
// become U+FFFD.
func (v Value) Text() string {
	var small [128]byte
	return string(v.AppendText(small[:0]))
}

// AppendText appends what Text returns to dst.
func (v Value) AppendText(dst []byte) []byte {
	if v.Kind() == String {
		dst, _ = jsontext.AppendUnquote(dst, v.Bytes()) // it fails only to report a U+FFFD
	}
	return dst
}

// Exact reports whether v is a string that Text gives without loss. Parsers
// disagree on what the others mean.
func (v Value) Exact() bool { return v.Kind() == String && jsontext.Value(v.Bytes()).IsValid() }

// In returns the same value in doc, a copy of its document.
func (v Value) In(doc []byte) Value { return Value{doc, v.Start, v.End} }

// Is reports whether v is a string that decodes to the valid UTF-8 text s.
func (v Value) Is(s string) bool {
	if v.Kind() != String {
		return false
	}
	inner := v.doc[v.Start+1 : v.End-1]
	if bytes.IndexByte(inner, '\\') < 0 {
		return string(inner) == s
	}
	return len(inner) <= 6*len(s) && v.Text() == s
}

// Get returns the member of an object with exactly this key.
func (v Value) Get(key string) Value {
	for k, member := range v.Members() {
		if k.Is(key) {
			return member
		}
	}
	return Value{}
}

// Members yields the keys and values of an object.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if v.Kind() != Object {
			return
		}
		for i := skipSpace(v.doc, v.Start+1); v.doc[i] == '"'; {
			key := v.at(i)
			value := v.at(v.after(key))
			if !yield(key, value) {
				return
			}
			i = v.after(value)
		}
	}
}

// Elements yields the values in an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i := skipSpace(v.doc, v.Start+1); v.doc[i] != ']'; {
			element := v.at(i)
			if !yield(element) {
				return
			}
			i = v.after(element)
		}
	}
}

// Strings yields every string at or below v, keys included, in one pass.
// Descending through Members and Elements instead reads a byte once for each
// level above it.
func (v Value) Strings() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := v.Start; ; {
			n := bytes.IndexByte(v.doc[i:v.End], '"')
			if n < 0 {
				return
			}
			s := v.at(i + n)
			if !yield(s) {
				return
			}
			i = s.End
		}
	}
}

// IsKey reports whether a string that Strings yielded is a member's key.
func (v Value) IsKey() bool {
	i := skipSpace(v.doc, v.End)
	return i < len(v.doc) && v.doc[i] == ':'
}

// at returns the value that starts at offset i.
func (v Value) at(i int) Value {
	end, _ := skipValue(v.doc, i)
	return Value{v.doc, i, end}
}

// after returns the offset of the next key, value or closing bracket.
func (v Value) after(inner Value) int {
	i := skipSpace(v.doc, inner.End)
	if c := v.doc[i]; c == ',' || c == ':' {
		return skipSpace(v.doc, i+1)
	}
	return i
}

func skipSpace(doc []byte, i int) int {
	for i < len(doc) && doc[i] <= ' ' {
		i++
	}
	return i
}

// skipValue returns the end of the value at i, and how deeply it nests.
func skipValue(doc []byte, i int) (end, deepest int) {
	for depth := 0; i < len(doc); i++ {
		switch c := doc[i]; {
		case c == '"':
			i = closingQuote(doc, i)
			if depth == 0 {
				return i + 1, 0
			}
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case depth == 0 && (c == '}' || c == ']' || c == ',' || c <= ' '):
			return i, 0
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return i + 1, deepest
			}
		}
	}
	return i, deepest
}

// closingQuote returns the offset of the quote that ends the string opened at i.
func closingQuote(doc []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(doc[i+1:], '"')
		before := i - 1
		for doc[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i
		}
	}
}
