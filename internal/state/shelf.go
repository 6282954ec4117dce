package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

// A shelf is a folder of documents that agents can add to, so it is bounded.
// The oldest give way: nothing on a shelf denies a call by being there.
type shelf struct {
	name     string
	loss     string
	maxCount int
	maxEach  int
	maxBytes int64
	maxAge   time.Duration
}

func shelved[T any](s *Store, sh shelf, id string) jsonfile.File[T] {
	f := file[T](s, filepath.Join(sh.name, id+".json"), sh.loss)
	f.Lock = s.path(sh.name + ".lock")
	return f
}

func (sh shelf) fits(what string, data []byte) error {
	if len(data) > sh.maxEach {
		return fmt.Errorf("%s: %d bytes is over the limit of %d MiB", what, len(data), sh.maxEach>>20)
	}
	return nil
}

// list returns the JSON files in a folder of the store, newest first.
func (s *Store) list(folder string) (files []fs.FileInfo, err error) {
	err = s.backup.Steady(func() (err error) {
		files, err = listJSON(s.path(folder))
		return err
	})
	return files, err
}

func listJSON(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if err := ignoreMissing(err); err != nil {
		return nil, err
	}
	var files []fs.FileInfo
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), ".json") {
			continue
		}
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		} else if err := ignoreMissing(err); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files, nil
}

// trim brings a shelf back within its bounds. What was just added stays, whatever the clock says.
func (s *Store) trim(sh shelf, added string) error {
	if s.dry {
		return nil
	}
	files, err := s.list(sh.name)
	if err != nil {
		return err
	}
	var total int64
	for i, f := range files {
		total += f.Size()
		if f.Name() == added+".json" {
			continue
		}
		if i >= sh.maxCount || total > sh.maxBytes || time.Since(f.ModTime()) > sh.maxAge {
			if err := ignoreMissing(os.Remove(filepath.Join(s.dir, sh.name, f.Name()))); err != nil {
				return err
			}
		}
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return jsonfile.Inaccessible(err)
}
