//go:build !linux

package snap

import (
	"errors"

	"golang.org/x/sys/unix"
)

const canSyncFileSystem = false

func syncFileSystem(int) error { return errors.ErrUnsupported }

func syncEverything() error { return unix.Sync() }
