package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// discardTyped drops what has been typed at a terminal and not yet read. If that fails, the text stays.
func discardTyped(terminal *os.File) {
	_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH)
}
