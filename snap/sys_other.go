//go:build !linux

package snap

import (
	"errors"
	"os"
)

const searchOnly = os.O_RDONLY

func startWriteback(*os.File, int64, int64) {}

// There is no watcher here, so every capture walks.
type watcher struct{}

func newWatcher(string) *watcher                          { return nil }
func (*watcher) add(string) (int32, error)                { return 0, errors.ErrUnsupported }
func (*watcher) remove(int32)                             {}
func (*watcher) close()                                   {}
func (*watcher) read(func(int32, string, eventMask)) bool { return false }
