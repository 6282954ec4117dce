// Package distinct keeps short lists free of repeats, in the order that their items came.
package distinct

import "slices"

// Append adds to a list each of the items that it does not have yet.
func Append[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
