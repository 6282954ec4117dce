package snap

import "golang.org/x/sys/unix"

const canSyncFileSystem = true

// syncFileSystem makes everything durable on the file system of an open file.
func syncFileSystem(fd int) error { return unix.Syncfs(fd) }

func syncEverything() error {
	unix.Sync()
	return nil
}
