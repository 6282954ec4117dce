package cli

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/snap"
)

const maxDiffed = 2 << 20 // bytes in each version of a file

// A fileDiff is one change, masked and ready to show.
type fileDiff struct {
	notes                 []string // what the lines cannot say
	beforeName, afterName string
	before, after         string
}

func (d fileDiff) String() string {
	return strings.Join(append(d.notes, udiff.Unified(d.beforeName, d.afterName, d.before, d.after)), "\n")
}

func (d fileDiff) print() {
	if d.notes != nil || d.before != d.after {
		fmt.Println()
	}
	for _, note := range d.notes {
		sayf("%s", note)
	}
	printDiff(d.beforeName, d.afterName, d.before, d.after)
}

func diffOf(store *snap.Store, c snap.Change, mask *history.Mask) (fileDiff, error) {
	path := text.Escape(mask.Text(c.Path))
	d := fileDiff{beforeName: "a/" + strings.TrimPrefix(path, "/"), afterName: "b/" + strings.TrimPrefix(path, "/")}
	note := func(format string, args ...any) { d.notes = append(d.notes, path+": "+fmt.Sprintf(format, args...)) }
	switch {
	case c.Kind == snap.Created:
		d.beforeName = os.DevNull
	case c.Kind == snap.Deleted:
		d.afterName = os.DevNull
	case c.Before.Mode != c.After.Mode:
		note("mode %v to %v", c.Before.Mode, c.After.Mode)
	}
	if (c.Before.Mode|c.After.Mode)&fs.ModeSymlink != 0 {
		note("a symbolic link, shown by its target")
	}
	var contents [2][]byte
	for i, v := range []snap.Version{c.Before, c.After} {
		if v.Mode.IsDir() || v.Size == 0 && !v.Stored() {
			continue
		}
		if v.Size > maxDiffed || !v.Stored() {
			note("too large to show, or not stored; %d to %d bytes", c.Before.Size, c.After.Size)
			return d, nil
		}
		var err error
		contents[i], err = io.ReadAll(store.Content(v))
		if err != nil {
			return d, fmt.Errorf("%s: %w", path, err)
		}
	}
	switch before, after := contents[0], contents[1]; {
	case bytes.Equal(before, after):
	case bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0:
		note("binary; %d to %d bytes", len(before), len(after))
	default:
		// Whole files are masked, since a hunk could hold only the middle of a key.
		d.before, d.after = mask.Content(c.Path, string(before)), mask.Content(c.Path, string(after))
		if d.before == d.after {
			note("only masked text changed")
		}
	}
	return d, nil
}
