package holder

import (
	"fmt"
	"strings"
	"testing"
)

// A process chooses its own name, which must not pass for its state or its use of the processor.
func FuzzStat(f *testing.F) {
	f.Add("a) T 1 (\n", uint32(7), uint32(2))
	f.Fuzz(func(t *testing.T, name string, user, system uint32) {
		stat := fmt.Sprintf("5 (%s) S %s%d %d 0\n", name, strings.Repeat("0 ", 10), user, system)
		if got := parseStat(5, stat); got != (Process{PID: 5, Name: name, CPU: uint64(user) + uint64(system)}) {
			t.Fatalf("%q is read as %+v", stat, got)
		}
		if got := parseStat(5, name); got.PID != 5 || !strings.Contains(name, got.Name) {
			t.Fatalf("%q is read as %+v", name, got)
		}
	})
}
