package ledger

import "golang.org/x/sys/unix"

// F_OFD_SETLKW and F_OFD_GETLK in <sys/fcntl.h>, which x/sys does not name.
const (
	setLockWait = 91
	getLock     = 92
)

func probe(path string) (inode uint64, size int64, err error) {
	var st unix.Stat_t
	err = unix.Stat(path, &st)
	return st.Ino, st.Size, err
}
