package clients

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// These edits add to a JSON file, and take the additions out again, leaving
// every other byte. No record of the original is kept, so the layout says what
// was there before: what is put in a list or an object that was empty follows
// its bracket with no space, and one that grit makes always has space there.

func (f *File) edit(start, end int, with string) {
	f.edits = append(f.edits, udiff.Edit{Start: start, End: end, New: with})
}

// add puts items at the end of a list or an object. Each may have several
// lines, with a tab for each level of indentation.
func (f *File) add(container *node, items ...string) {
	if len(container.children) == 0 {
		f.edit(container.start+1, container.start+1, f.indent(strings.Join(items, ",\n"), container.start))
		return
	}
	last := container.children[len(container.children)-1]
	text := ""
	for _, item := range items {
		text += separator(f.data, last.from) + f.indent(item, last.from)
	}
	f.edit(last.end, last.end, text)
}

// indent lays text out with the file's line endings, and below the line that holds offset.
func (f *File) indent(text string, offset int) string {
	line := f.data[bytes.LastIndexByte(f.data[:offset], '\n')+1:]
	margin := string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
	ending, level := "\n", "  "
	if bytes.Contains(f.data, []byte("\r\n")) {
		ending = "\r\n"
	}
	if first := regexp.MustCompile(`\n([ \t]+)"`).FindSubmatch(f.data); first != nil {
		level = string(first[1])
	}
	return strings.NewReplacer("\n", ending+margin, "\t", level).Replace(text)
}

// wasMade reports whether a list or an object that holds only grit's additions is one itself.
func (f *File) wasMade(container *node) bool {
	return len(container.children) > 0 && container.children[0].from > container.start+1
}

// remove takes some children out of a list or an object, with their commas. Comments between them stay.
func (f *File) remove(container *node, unwanted []*node) {
	children := container.children
	keptBefore := false
	for i, child := range children {
		switch {
		case !slices.Contains(unwanted, child):
			keptBefore = true
		case keptBefore:
			f.edit(children[i-1].end, child.end, f.commentsIn(children[i-1].end, child.from))
		case i+1 < len(children):
			f.edit(child.from, children[i+1].from, f.commentsIn(child.end, children[i+1].from))
		default: // a trailing comma would be left with nothing before it
			f.edit(child.from, container.end-1, withoutComma(string(f.data[child.end:container.end-1])))
		}
	}
}

// commentsIn returns what must stay of the text between two items.
func (f *File) commentsIn(start, end int) string {
	gap := withoutComma(string(f.data[start:end]))
	if strings.TrimSpace(gap) == "" {
		return ""
	}
	return gap
}

func withoutComma(gap string) string {
	return regexp.MustCompile(`^((?:\s|(?://|#).*\n|/\*(?s:.*?)\*/)*),`).ReplaceAllString(gap, "$1")
}
