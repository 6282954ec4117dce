package snap

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The names sort on both sides of the slash.
func TestSortedSearchesAgreeWithPlainOnes(t *testing.T) {
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "a-", "a0", "b"}), 0, 4), func(names []string) string {
		return "/" + strings.Join(names, "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		paths, asked := rapid.SliceOfN(path, 0, 40).Draw(t, "paths"), path.Draw(t, "asked")
		set := newPathSet(paths)
		var roots []root
		deepest := ""
		for _, p := range paths {
			roots = append(roots, root{path: p})
			if within(asked, p) && len(p) > len(deepest) {
				deepest = p
			}
		}
		nearest, _ := nearestRoot(sortRoots(roots), asked)
		above, below := withinAny(asked, paths), holdsAny(asked, paths)
		if set.has(asked) != slices.Contains(paths, asked) || set.covers(asked) != above || set.reachesInto(asked) != below ||
			nearest.path != deepest || touches(roots, asked) != (above || below) {
			t.Fatal("they differ")
		}
	})
}
