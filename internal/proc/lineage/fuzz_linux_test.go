package lineage

import (
	"fmt"
	"strings"
	"testing"
)

// A process chooses its own name, which must not pass for its parent or its start.
func FuzzStat(f *testing.F) {
	f.Add("a) Z 1 (\n", 7, int64(900))
	f.Fuzz(func(t *testing.T, name string, parent int, started int64) {
		stat := fmt.Appendf(nil, "5 (%s) S %d %s%d 0\n", name, parent, strings.Repeat("0 ", 17), started)
		if got, err := parseStat(stat); err != nil || got != (facts{parent, started}) {
			t.Fatalf("%q is read as %+v, %v", stat, got, err)
		}
		if _, err := parseStat([]byte(name)); err == nil && len(strings.Fields(name)) < 20 {
			t.Fatalf("%q is taken for a whole status", name)
		}
	})
}
