package patch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/grit-mcp/grit/internal/base/text"
)

const noNewline = `\ No newline at end of file`

// Whole reports whether Patch has all of the change.
func (f *File) Whole() bool { return !f.Masked && !f.Before.Missing && !f.After.Missing }

// Patch returns the difference as `git apply` takes it, with each byte as it is.
// That of a file outside the project is a comment, as git would refuse the whole patch for it.
func (f *File) Patch() string {
	var b strings.Builder
	for _, line := range f.header() {
		b.WriteString(line + "\n")
	}
	switch {
	case f.Binary && f.Whole():
		fmt.Fprintf(&b, "index %s..%s\nGIT binary patch\n", f.Before.blobID(), f.After.blobID())
		writeLiteral(&b, f.After.Content)
		writeLiteral(&b, f.Before.Content)
	case f.Binary:
		b.WriteString(f.binaryLine() + "\n")
	}
	for h := range f.hunks(true) {
		b.WriteString(h.Header() + "\n")
		for _, line := range h.Lines {
			b.WriteByte(line.Sign)
			b.WriteString(line.Text)
			if !strings.HasSuffix(line.Text, "\n") {
				b.WriteString("\n" + noNewline + "\n")
			}
		}
	}
	switch {
	case f.onlyPermissions():
		return "# " + f.permissionsLine() + "\n"
	case filepath.IsAbs(f.Path):
		return "# " + strings.ReplaceAll(strings.TrimSuffix(b.String(), "\n"), "\n", "\n# ") + "\n"
	}
	return b.String()
}

// Display returns the difference for a terminal: coloured, and with nothing in it that a terminal would act on.
func (f *File) Display() string {
	var b strings.Builder
	put := func(paint *color.Color, line string) { b.WriteString(paint.Sprint(text.Escape(line)) + "\n") }
	bold, cyan, plain := color.New(color.Bold), color.New(color.FgCyan), color.New(color.Reset)
	paints := map[byte]*color.Color{'-': color.New(color.FgRed), '+': color.New(color.FgGreen), ' ': plain, '\\': plain}
	if f.onlyPermissions() {
		put(bold, f.permissionsLine())
		return b.String()
	}
	for _, line := range f.header() {
		put(bold, line)
	}
	if f.Binary {
		put(plain, f.binaryLine())
	}
	for h := range f.Hunks() {
		put(cyan, h.Header())
		for _, line := range h.Readable() {
			b.WriteString(paints[line.Sign].Sprint(string(line.Sign)+line.Text) + "\n")
		}
	}
	return b.String()
}

// onlyPermissions reports whether nothing changed but bits of the mode that git does not know.
func (f *File) onlyPermissions() bool {
	return f.Before.Exists && f.After.Exists && !f.Binary && len(f.edits) == 0 && f.Before.gitMode() == f.After.gitMode()
}

func (f *File) permissionsLine() string {
	return fmt.Sprintf("%s: mode %v to %v", quote(f.Path), f.Before.Mode, f.After.Mode)
}

func (f *File) binaryLine() string {
	return fmt.Sprintf("Binary files %s and %s differ", f.name("a/", f.Before), f.name("b/", f.After))
}

func (f *File) name(prefix string, v Version) string {
	if !v.Exists {
		return "/dev/null"
	}
	return quote(prefix + strings.TrimPrefix(f.Path, "/"))
}

func (f *File) header() []string {
	either := Version{Exists: true}
	header := []string{"diff --git " + f.name("a/", either) + " " + f.name("b/", either)}
	switch before, after := f.Before.gitMode(), f.After.gitMode(); {
	case !f.Before.Exists:
		header = append(header, "new file mode "+after)
	case !f.After.Exists:
		header = append(header, "deleted file mode "+before)
	case before != after || f.After.isLink(): // without a mode, git would take a link for a file
		header = append(header, "old mode "+before, "new mode "+after)
	}
	if len(f.edits) == 0 {
		return header
	}
	end := ""
	if strings.Contains(f.Path, " ") { // the tab shows where such a name ends
		end = "\t"
	}
	return append(header, "--- "+f.name("a/", f.Before)+end, "+++ "+f.name("b/", f.After)+end)
}

func (v Version) gitMode() string {
	switch {
	case v.isLink():
		return "120000"
	case v.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// quote spells a name as git does, if it has anything in it but plain text.
func quote(name string) string {
	if text.Escape(name) == name && !strings.ContainsAny(name, "\"\\\t") {
		return name
	}
	quoted := []byte{'"'}
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}

// blobID is git's name for the content. git applies a binary patch only to the content that it names.
func (v Version) blobID() string {
	if !v.Exists {
		return strings.Repeat("0", 2*sha1.Size)
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(v.Content), v.Content)))
}

// writeLiteral writes one half of a binary patch: the deflated content, in git's base 85.
func writeLiteral(b *strings.Builder, content string) {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = io.WriteString(z, content) // a buffer takes every write
	_ = z.Close()
	fmt.Fprintf(b, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		b.WriteByte(lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var value uint32
			for i, c := range group {
				value |= uint32(c) << (24 - 8*i)
			}
			var spelt [5]byte
			for i := len(spelt) - 1; i >= 0; i-- {
				spelt[i], value = digits[value%85], value/85
			}
			b.Write(spelt[:])
		}
		b.WriteByte('\n')
	}
	b.WriteByte('\n')
}
