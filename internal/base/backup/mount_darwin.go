package backup

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mountOf identifies the mount that holds a path, or would. No link can cross from one to another.
func mountOf(path string) int32 {
	var st unix.Stat_t
	for unix.Stat(path, &st) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return st.Dev
}
