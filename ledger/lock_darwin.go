package ledger

// F_OFD_SETLKW and F_OFD_GETLK in <sys/fcntl.h>, which x/sys does not name.
const (
	setLockWait = 91
	getLock     = 92
)
