//go:build !linux

package holder

// Open reports whether a file is surely open for writing, which only Linux shows.
func Open(string) bool { return false }
