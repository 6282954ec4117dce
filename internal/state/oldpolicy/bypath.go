package oldpolicy

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// byPath is a map that JSON keeps whole. A path may hold bytes that are not
// UTF-8, which JSON would replace, so its keys are written with Go's escapes.
type byPath[T any] map[string]T

func (m byPath[T]) MarshalJSON() ([]byte, error) {
	escaped := map[string]T{}
	for path, value := range m {
		quoted := strconv.Quote(path)
		escaped[quoted[1:len(quoted)-1]] = value
	}
	return json.Marshal(escaped, json.FormatNilSliceAsNull(true), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func (m *byPath[T]) UnmarshalJSON(data []byte) error {
	var escaped map[string]T
	if err := json.Unmarshal(data, &escaped); err != nil {
		return err
	}
	*m = byPath[T]{}
	for key, value := range escaped {
		path, err := strconv.Unquote(`"` + key + `"`)
		if err != nil {
			return err
		}
		(*m)[path] = value
	}
	return nil
}
