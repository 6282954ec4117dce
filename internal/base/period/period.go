// Package period reads a length of time, in the same way for the policy and the command line.
package period

import (
	"math"
	"strings"
	"time"
)

// Parse adds days to Go's units. It reports whether s is a length above zero.
func Parse(s string) (time.Duration, bool) {
	if number, ok := strings.CutSuffix(s, "d"); ok {
		hours, _ := time.ParseDuration(number + "h")
		return hours * 24, hours > 0 && hours <= math.MaxInt64/24 && !strings.ContainsAny(number, "hms")
	}
	length, _ := time.ParseDuration(s)
	return length, length > 0
}
