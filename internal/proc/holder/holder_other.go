//go:build !linux

package holder

// Writers cannot tell on this system.
func Writers(paths []string) []Use {
	uses := make([]Use, len(paths))
	for i := range uses {
		uses[i].Unknown = true
	}
	return uses
}

// Open reports whether a file is surely open for writing, which only Linux shows.
func Open(string) bool { return false }

// Flock cannot tell on this system.
func Flock(string) Process { return Process{} }

func describe(pid int) Process { return Process{PID: max(pid, 0)} }
