// Package smallfile reads a short file that a person or a tool may have made
// into anything.
package smallfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Max is the size of the largest file that Read takes.
const Max = 1 << 20

// Read returns a regular file's text. That is nil only if the file is absent,
// and empty if it is there but cannot be read.
func Read(path string) ([]byte, error) {
	if Absent(path) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: unix.ENOENT}
	}
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return []byte{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return []byte{}, fmt.Errorf("%s is not a regular file", path)
	}
	text, err := io.ReadAll(io.LimitReader(f, Max+1))
	if err != nil {
		return []byte{}, err
	}
	if len(text) > Max {
		return []byte{}, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return text, nil
}

// Absent tells a file that is not there from a link that leads nowhere, which
// is more likely a file on a disk that is not mounted.
func Absent(path string) bool {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return err == unix.ENOENT || err == unix.ENOTDIR
}

// Same reports whether two results of Read are the same.
func Same(a, b []byte) bool { return (a == nil) == (b == nil) && string(a) == string(b) }
