package ledger

import "golang.org/x/sys/unix"

const (
	setLockWait = unix.F_OFD_SETLKW
	getLock     = unix.F_OFD_GETLK
)
