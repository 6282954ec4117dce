package snap

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// A call may name ten thousand paths, each of which may be a root of its own.
// So both lists are kept sorted, and a path is looked up by its few ancestors.

// A pathSet is clean absolute paths, sorted, each once.
type pathSet []string

func newPathSet(lists ...[]string) pathSet {
	paths := slices.Concat(lists...)
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (s pathSet) has(path string) bool {
	_, found := slices.BinarySearch(s, path)
	return found
}

// covers reports whether path is in the set, or below a path that is.
func (s pathSet) covers(path string) bool {
	for above := range upFrom(path) {
		if s.has(above) {
			return true
		}
	}
	return false
}

// reachesInto reports whether dir is in the set, or a path below it is.
func (s pathSet) reachesInto(dir string) bool {
	i, _ := slices.BinarySearch(s, join(dir, ""))
	return s.has(dir) || i < len(s) && within(s[i], dir)
}

// upFrom yields a path, and then each folder above it.
func upFrom(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := path; yield(at) && len(at) > 1; {
			at = at[:max(strings.LastIndexByte(at, '/'), 1)]
		}
	}
}

// fewRoots is how many can be searched one by one faster than by the ancestors of a deep path.
const fewRoots = 8

func sortRoots(roots []root) []root {
	slices.SortStableFunc(roots, func(a, b root) int { return cmp.Compare(a.path, b.path) })
	return roots
}

func searchRoots(roots []root, path string) (int, bool) {
	return slices.BinarySearchFunc(roots, path, func(r root, path string) int { return cmp.Compare(r.path, path) })
}

// nearestRoot returns the deepest of some sorted roots that holds path.
func nearestRoot(roots []root, path string) (nearest root, found bool) {
	if len(roots) <= fewRoots {
		for _, r := range roots {
			if within(path, r.path) && len(r.path) > len(nearest.path) {
				nearest, found = r, true
			}
		}
		return nearest, found
	}
	for above := range upFrom(path) {
		if i, found := searchRoots(roots, above); found {
			return roots[i], true
		}
	}
	return root{}, false
}

// touches reports whether one of some sorted roots is at path, above it or below it.
func touches(roots []root, path string) bool {
	_, above := nearestRoot(roots, path)
	i, _ := searchRoots(roots, join(path, ""))
	return above || i < len(roots) && within(roots[i].path, path)
}
