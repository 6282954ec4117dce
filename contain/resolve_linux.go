package contain

import "golang.org/x/sys/unix"

// hasNoLinks asks the kernel, in one lookup, whether the part of path that
// exists is free of symbolic links. False only means that it must be walked.
func hasNoLinks(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return err == unix.ENOENT
	}
	_ = unix.Close(fd)
	return true
}
