package vault

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestValuesReturnsWhatOpens(t *testing.T) {
	v, err := Open(t.TempDir(), t.TempDir(), "")
	if values, valuesErr := v.Values(); err != nil || valuesErr != nil || len(values) != 0 {
		t.Fatal(values, err, valuesErr)
	}
	if err := errors.Join(v.Set("first", "one"), v.Set("second", "two")); err != nil {
		t.Fatal(err)
	}
	values, err := v.Values()
	if slices.Sort(values); err != nil || !slices.Equal(values, []string{"one", "two"}) {
		t.Errorf("got %q, %v", values, err)
	}

	// A value opens only under its own name.
	sealed, _ := os.ReadFile(v.path())
	os.WriteFile(v.path(), []byte(strings.Replace(string(sealed), "first", "other", 1)), 0o600)
	if values, err := v.Values(); !errors.Is(err, ErrDecrypt) || !slices.Equal(values, []string{"two"}) {
		t.Errorf("got %q, %v", values, err)
	}
}
