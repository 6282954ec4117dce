package snap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// Usage is the extent of a scope.
type Usage struct {
	Files int
	Bytes int64
}

// Check measures a scope from metadata, and returns the error that Begin would
// give if it is past its bounds. It writes nothing, and waits for nothing.
func (s *Store) Check(ctx context.Context, scope Scope) (Usage, error) {
	c, _, err := newScanner(s.records, &amendments{}, s.progress).scanOmitting(ctx, scope, false, omission{})
	if c == nil {
		return Usage{}, err
	}
	return c.usage(), err
}

// Size returns the bytes that the store takes up.
func (s *Store) Size() (size int64, err error) {
	err = s.objects.backup.Steady(func() (err error) {
		size, err = s.objects.diskUsage()
		return err
	})
	return size, err
}

func (o *objects) diskUsage() (total int64, err error) {
	err = filepath.WalkDir(o.dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			var info fs.FileInfo
			info, err = d.Info()
			if err == nil {
				total += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // there is no store yet, or a prune is running
			return nil
		}
		return err
	})
	return total, err
}

func (c *capture) usage() (u Usage) {
	for _, t := range c.trackers {
		u.Files += t.files
		u.Bytes += t.bytes
	}
	return u
}

// tooBig names the three heaviest things at the top of the roots.
func (c *capture) tooBig(amount, setting string, byFiles bool) error {
	type share struct {
		path   string
		weight int64
	}
	var shares []share
	for _, t := range c.trackers {
		nodes := []*node{t.top}
		if t.top.dir != nil {
			nodes = t.top.dir.children
		}
		for _, n := range nodes {
			if w := n.weigh(byFiles); w > 0 {
				shares = append(shares, share{c.scanner.tree.relative(n.path()), w})
			}
		}
	}
	slices.SortFunc(shares, func(a, b share) int { return cmp.Or(cmp.Compare(b.weight, a.weight), strings.Compare(a.path, b.path)) })
	var largest []string
	for _, s := range shares[:min(len(shares), 3)] {
		if byFiles {
			largest = append(largest, fmt.Sprintf("%s (%d)", s.path, s.weight))
		} else {
			largest = append(largest, fmt.Sprintf("%s (%s)", s.path, byteSize(s.weight)))
		}
	}
	return hint.With(fmt.Errorf("the snapshot would hold %s (%s); largest: %s", amount, setting, strings.Join(largest, ", ")),
		"under [snapshot] in the policy, add what needs no undo to exclude, or raise %s", setting)
}

func (n *node) weigh(byFiles bool) int64 {
	files, total := n.weight()
	if byFiles {
		total = int64(files)
	}
	if n.dir != nil {
		for _, c := range n.dir.children {
			total += c.weigh(byFiles)
		}
	}
	return total
}

func byteSize(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}
