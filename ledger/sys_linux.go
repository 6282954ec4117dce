package ledger

import "golang.org/x/sys/unix"

const (
	setLockWait = unix.F_OFD_SETLKW
	getLock     = unix.F_OFD_GETLK
)

// probe asks for no times: once they have been read, the kernel makes the next
// write store a fine-grained one, which doubles its cost.
func probe(path string) (inode uint64, size int64, err error) {
	var st unix.Statx_t
	err = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_SIZE, &st)
	return st.Ino, int64(st.Size), err
}
