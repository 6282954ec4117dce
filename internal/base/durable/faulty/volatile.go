package faulty

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A Volatile is a disk that knows what a power cut could leave of a tree: each
// file's content, and each folder's names, either as last synced or as they are
// now. It is for one goroutine, and does not really sync.
type Volatile struct {
	// BeforeWrite and BeforeSync, if set, are called before each such operation.
	BeforeWrite, BeforeSync func()

	root   uint64
	open   map[uint64]*os.File // by inode, which keeps the numbers from being used again
	synced map[uint64]node
}

// A node is a file, or a folder if it has a map of names.
type node struct {
	content string
	names   map[string]uint64
}

// An Image is a tree as it could be found after a power cut. A folder's path ends in a slash.
type Image map[string]string

// NewVolatile takes all that is now under dir to be on disk.
func NewVolatile(dir string) (*Volatile, error) {
	d := &Volatile{open: map[uint64]*os.File{}, synced: map[uint64]node{}}
	var err error
	d.root, err = d.read(dir, d.synced)
	return d, err
}

// Close closes the files that the disk has seen.
func (d *Volatile) Close() (err error) {
	for _, f := range d.open {
		err = errors.Join(err, f.Close())
	}
	return err
}

func (d *Volatile) Write(f *os.File, p []byte) (int, error) {
	if d.BeforeWrite != nil {
		d.BeforeWrite()
	}
	return f.Write(p)
}

func (d *Volatile) Sync(f *os.File) error {
	if d.BeforeSync != nil {
		d.BeforeSync()
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	now, err := d.current()
	d.synced[inode(info)] = now[inode(info)]
	return err
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (d *Volatile) current() (map[uint64]node, error) {
	nodes := map[uint64]node{}
	_, err := d.read(d.open[d.root].Name(), nodes)
	return nodes, err
}

// read adds path and all below it to nodes, and returns its inode.
func (d *Volatile) read(path string, nodes map[uint64]node) (uint64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	id := inode(info)
	if d.open[id] == nil {
		d.open[id], err = os.Open(path)
		if err != nil {
			return 0, err
		}
		if info.IsDir() {
			d.synced[id] = node{names: map[string]uint64{}}
		}
	}
	if !info.IsDir() {
		content, err := io.ReadAll(io.NewSectionReader(d.open[id], 0, info.Size()))
		nodes[id] = node{content: string(content)}
		return id, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return 0, err
	}
	names := map[string]uint64{}
	for _, e := range entries {
		names[e.Name()], err = d.read(filepath.Join(path, e.Name()), nodes)
		if err != nil {
			return 0, err
		}
	}
	nodes[id] = node{names: names}
	return id, nil
}

// Images yields each different tree that a power cut could leave at this instant.
func (d *Volatile) Images() iter.Seq2[Image, error] {
	return func(yield func(Image, error) bool) {
		now, err := d.current()
		if err != nil {
			yield(nil, err)
			return
		}
		var unsynced []uint64
		for _, id := range slices.Sorted(maps.Keys(now)) {
			if now[id].content != d.synced[id].content || !maps.Equal(now[id].names, d.synced[id].names) {
				unsynced = append(unsynced, id)
			}
		}
		seen := map[string]bool{}
		for choice := range 1 << len(unsynced) {
			nodes := maps.Clone(d.synced)
			for i, id := range unsynced {
				if choice&(1<<i) != 0 {
					nodes[id] = now[id]
				}
			}
			image := Image{}
			image.add(".", d.root, nodes)
			key := fmt.Sprint(image)
			if !seen[key] && !yield(image, nil) {
				return
			}
			seen[key] = true
		}
	}
}

func (m Image) add(path string, id uint64, nodes map[uint64]node) {
	if nodes[id].names == nil {
		m[path] = nodes[id].content
		return
	}
	m[path+"/"] = ""
	for name, child := range nodes[id].names {
		m.add(filepath.Join(path, name), child, nodes)
	}
}

// Unpack makes the tree under dir.
func (m Image) Unpack(dir string) error {
	for path, content := range m {
		folder, name := filepath.Split(path)
		err := os.MkdirAll(filepath.Join(dir, folder), 0o700)
		if err == nil && name != "" {
			err = os.WriteFile(filepath.Join(dir, path), []byte(content), 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
