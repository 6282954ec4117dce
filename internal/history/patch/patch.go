// Package patch compares two versions of a file, masks the secrets in them, and
// writes the difference in git's format.
package patch

import (
	"io/fs"
	"strings"

	"github.com/grit-mcp/grit/internal/base/lines"
)

// A Version is one state of a file or a symbolic link.
type Version struct {
	Exists  bool
	Mode    fs.FileMode
	Size    int64
	Content string // a file's bytes or a link's target, unless Missing
	Missing bool   // the content is too large to compare, or was never stored
}

func (v Version) isLink() bool { return v.Mode&fs.ModeSymlink != 0 }

// A File is the difference between two versions of one path.
type File struct {
	Path           string // masked
	Before, After  Version
	Added, Removed int  // lines
	Binary         bool // the content differs, and cannot be shown as lines
	Masked         bool // something that changed is masked, so this is not the exact change

	before, after shown
	edits         []lines.Edit
}

// A Mask hides secrets, in a name and in the content of the file at a path.
type Mask interface {
	Text(string) string
	Content(path, content string) string
}

// Compare returns the difference between two versions. As in git, a file that
// becomes a link, or the reverse, is a deletion and a creation.
func Compare(path string, before, after Version, mask Mask) []*File {
	if before.Exists && after.Exists && before.isLink() != after.isLink() {
		return append(Compare(path, before, Version{}, mask), Compare(path, Version{}, after, mask)...)
	}
	hide := func(content string) string { return mask.Content(path, content) }
	f := &File{Path: mask.Text(path), Before: before, After: after}
	f.Masked = f.Path != path
	switch {
	case before.Missing || after.Missing:
		f.Binary = true
	case before.Content == after.Content:
		if before.Exists == after.Exists && before.Mode == after.Mode {
			return nil
		}
	case !lines.IsText(before.Content) || !lines.IsText(after.Content):
		f.Binary = true
		f.Masked = f.Masked || hide(before.Content) != before.Content || hide(after.Content) != after.Content
	default:
		f.compareLines(hide)
	}
	return []*File{f}
}

func (f *File) compareLines(mask func(string) string) {
	before, after := lines.Split(f.Before.Content), lines.Split(f.After.Content)
	f.edits = lines.Diff(before, after)
	// Whole files are masked, since a hunk could hold only the middle of a key.
	f.before = show(f.Before.Content, before, mask)
	f.after = show(f.After.Content, after, mask)
	for _, e := range f.edits {
		f.Removed += e.End - e.Start
		f.Added += e.NewEnd - e.NewStart
		f.Masked = f.Masked || f.before.masksAny(e.Start, e.End) || f.after.masksAny(e.NewStart, e.NewEnd)
	}
}

// shown is a text as it may be shown, with as many lines as the real one.
type shown struct {
	lines  []string
	masked map[int]bool
}

// restOfSecret stands for the further lines of a secret that has several.
const restOfSecret = "[grit:redacted]\n"

func show(content string, plain []string, mask func(string) string) shown {
	hidden := mask(content)
	if hidden == content {
		return shown{lines: plain}
	}
	s := shown{append([]string(nil), plain...), map[int]bool{}}
	masked := lines.Split(hidden)
	for _, e := range lines.Diff(plain, masked) {
		for i := e.Start; i < e.End; i++ {
			s.lines[i], s.masked[i] = restOfSecret, true
			if j := e.NewStart + i - e.Start; j < e.NewEnd {
				s.lines[i] = masked[j]
			}
			// Each line keeps its own ending, or lack of one.
			s.lines[i] = strings.TrimSuffix(s.lines[i], "\n")
			if strings.HasSuffix(plain[i], "\n") {
				s.lines[i] += "\n"
			}
		}
	}
	return s
}

func (s shown) masksAny(from, to int) bool {
	for i := from; i < to && len(s.masked) > 0; i++ {
		if s.masked[i] {
			return true
		}
	}
	return false
}
