package lines

import (
	"slices"
	"strings"
	"testing"
)

// Each character of the input is a line, so that lines often repeat.
func FuzzDiffAndMerge(f *testing.F) {
	f.Add("abcde", "aXbcde", "abcdYe")
	f.Add("aaba", "aba", "aabaa")
	f.Add("", "a", "b")
	f.Fuzz(func(t *testing.T, base, current, wanted string) {
		spread := func(s string) string { return strings.Join(strings.Split(s[:min(len(s), 200)], ""), "\n") }
		base, current, wanted = spread(base), spread(current), spread(wanted)
		b, c, w := Split(base), Split(current), Split(wanted)
		got, removed := applied(b, c, Diff(b, c))
		if !slices.Equal(got, c) || len(b)-removed != longestCommon(b, c) {
			t.Fatalf("%q to %q: the edits %v give %q", b, c, Diff(b, c), got)
		}
		for _, sides := range [][2]string{{base, wanted}, {wanted, base}, {wanted, wanted}} {
			if merged, clean := Merge(base, sides[0], sides[1]); merged != wanted || !clean {
				t.Fatalf("%q on %q gave %q, clean: %v", sides, base, merged, clean)
			}
		}

		merged, clean := Merge(base, current, wanted)
		if swapped, swappedClean := Merge(base, wanted, current); clean != swappedClean || clean && swapped != merged {
			t.Fatalf("%q and %q on %q gave %q, but swapped %q", current, wanted, base, merged, swapped)
		}
		m := Split(merged)
		for _, line := range slices.Concat(b, c, w, m) {
			in := func(lines []string) bool { return slices.Contains(lines, line) }
			added := !in(b) && (in(w) || clean && in(c))
			if added && !in(m) || in(m) && !in(c) && !in(w) {
				t.Fatalf("%q and %q on %q gave %q, which is wrong about %q", current, wanted, base, merged, line)
			}
		}
	})
}
