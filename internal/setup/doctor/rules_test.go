package doctor

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEveryProfileIsKnown(t *testing.T) {
	files, err := os.ReadDir("../../../policy/profiles")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, f := range files {
		want = append(want, strings.TrimSuffix(f.Name(), ".toml"))
	}
	slices.Sort(want)
	if got := slices.Sorted(slices.Values(profileNames())); !slices.Equal(got, want) {
		t.Errorf("doctor knows the profiles %v, and policy has %v", got, want)
	}
}
