package rawjson

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is the deepest nesting that Parse accepts.
const maxDepth = 1000

// Parse returns the value in doc, if doc is exactly one JSON value with no
// duplicate key, nested no deeper than maxDepth. Invalid UTF-8 is allowed.
func Parse(doc []byte) (Value, error) {
	if !jsontext.Value(doc).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return Value{}, fault(doc)
	}
	v := Of(doc)
	if len(doc) > 2*maxDepth {
		if _, depth := skipValue(doc, v.Start); depth > maxDepth {
			return Value{}, errors.New("JSON is nested more than 1,000 levels deep")
		}
	}
	return v, nil
}

// fault says why doc is not valid, in a bounded number of bytes.
func fault(doc []byte) error {
	_, err := jsontext.NewDecoder(bytes.NewBuffer(doc), jsontext.AllowInvalidUTF8(true)).ReadValue()
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return errors.New("more text follows the JSON value")
	case !ok:
		return errors.New("there is no JSON value")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %.60q appears twice", syntax.JSONPointer.LastToken())
	}
	return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
}
