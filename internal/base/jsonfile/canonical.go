package jsonfile

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical returns a copy of a JSON value in which white space, the order of
// keys and the choice of escapes make no difference.
//
// Values that some parser could tell apart stay apart. So numbers keep their
// spelling, and a value with duplicate keys or invalid Unicode loses only its white space.
func Canonical(value []byte) ([]byte, error) {
	v := jsontext.Value(bytes.Clone(value))
	if v.Format(jsontext.ReorderRawObjects(true)) == nil {
		return v, nil
	}
	err := v.Compact()
	return v, err
}

// Indented lays a JSON value out for a person to read, with every string and
// number spelt as it was. A very deep value is left as it is, since its
// indentation alone could take gigabytes.
func Indented(value []byte) string {
	const maxDepth = 32
	dec := jsontext.NewDecoder(bytes.NewReader(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for dec.StackDepth() <= maxDepth {
		if _, err := dec.ReadToken(); err != nil {
			break
		}
	}
	v := jsontext.Value(bytes.Clone(value))
	if dec.StackDepth() > maxDepth || v.Indent(jsontext.WithIndent("  ")) != nil {
		return string(value)
	}
	return string(v)
}
