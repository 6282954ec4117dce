package backup

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mountOf identifies the mount that holds a path, or would. No link can cross from one to another.
func mountOf(path string) [3]uint64 {
	var st unix.Statx_t
	for unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &st) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return [3]uint64{st.Mnt_id, uint64(st.Dev_major), uint64(st.Dev_minor)}
}
