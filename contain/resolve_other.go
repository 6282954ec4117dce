//go:build !linux

package contain

// hasNoLinks has no shortcut here, so every path is walked.
func hasNoLinks(string) bool { return false }
