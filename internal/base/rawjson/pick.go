package rawjson

import (
	"bytes"
	"fmt"
)

// A Field names a member that grit decides on, and where Pick puts it.
type Field struct {
	key string
	to  *Value
}

// Key returns the field that puts the member called key in to.
func Key(key string, to *Value) Field { return Field{key, to} }

// Pick finds fields in an object, in one pass. It refuses a key that differs
// from a field's only by letter case, since some parsers would take it for it.
func Pick(object Value, fields ...Field) error {
	var small [64]byte
	for key, value := range object.Members() {
		name := key.AppendText(small[:0])
		for _, f := range fields {
			if string(name) == f.key {
				*f.to = value
			} else if bytes.EqualFold(name, []byte(f.key)) {
				return fmt.Errorf("the key %q could be read as %q", string(name), f.key)
			}
		}
	}
	return nil
}

// Present reports whether v exists and is not null.
func (v Value) Present() bool { return v.Kind() != Absent && v.Kind() != Null }

// With returns a copy of a JSON object in which key has this value.
func With(object []byte, key string, value []byte) []byte {
	return Splice(object, []Edit{Of(object).Set(key, value)})
}
