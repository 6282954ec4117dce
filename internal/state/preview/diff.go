package preview

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/aymanbagabas/go-udiff"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
)

const (
	maxSize  = 2 << 20 // bytes in each version of a file
	maxEdits = 200
)

// The names that the file tools of servers and clients give their arguments.
var (
	pathKeys    = []string{"path", "file_path", "filePath", "filename", "file", "relative_path"}
	contentKeys = []string{"content", "contents", "file_text", "text"}
	oldKeys     = []string{"oldText", "old_string", "old_str", "old_text"}
	newKeys     = []string{"newText", "new_string", "new_str", "new_text"}
)

// diff returns the lines of the change that c would make, and the arguments
// that they show in full. It returns neither if it cannot tell the change.
func (c Call) diff(arguments rawjson.Value) (lines, shown []string) {
	path := c.target(arguments)
	if path == "" {
		return nil, nil
	}
	before, err := readText(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return nil, nil
	}
	after, shown := c.apply(arguments, before)
	if shown == nil || len(after) > maxSize {
		return nil, nil
	}

	name := strings.TrimPrefix(path, "/")
	if relative, err := filepath.Rel(c.Root, path); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	name = text.Escape(name)
	from := "a/" + name
	if isNew {
		from = os.DevNull
	}
	// Whole files are masked, since a hunk could hold only the middle of a key.
	// That may hide some of the call's own text too, so its arguments are then listed.
	if masked := c.Mask(before); masked != before {
		before, after, shown = masked, c.Mask(after), nil
	}
	for line := range strings.Lines(udiff.Unified(from, "b/"+name, before, after)) {
		lines = append(lines, text.Escape(strings.TrimSuffix(line, "\n")))
	}
	if lines == nil {
		return nil, nil
	}
	return lines, shown
}

// target returns the file that the call names, if the gate has let it change that file.
func (c Call) target(arguments rawjson.Value) string {
	_, path := firstText(arguments, pathKeys)
	switch {
	case filepath.IsAbs(path):
		path = pathglob.Real(path)
	case path != "" && len(c.Paths) == 1:
		path = c.Paths[0] // the gate has worked out where a relative path starts
	}
	// A link that has taken the file's place since the check may lead anywhere.
	if !slices.Contains(c.Paths, path) || pathglob.Real(path) != path {
		return ""
	}
	return path
}

func readText(path string) (string, error) {
	// Without O_NONBLOCK, a pipe in the file's place would stall the question.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if len(data) > maxSize || slices.Contains(data, 0) {
		return "", errors.New("not a small text file")
	}
	return string(data), err
}

// apply returns the text that the call would leave, and the arguments that say so, or nil if none do.
func (c Call) apply(arguments rawjson.Value, before string) (after string, used []string) {
	if edits := arguments.Get("edits"); edits.Kind() == rawjson.Array {
		after, count := before, 0
		for edit := range edits.Elements() {
			var keys []string
			after, keys = replace(edit, after)
			count++
			// A member that was not understood would not be shown.
			if keys == nil || count > maxEdits || hasMembers(rawjson.Of(edit.Without(append(keys, "replace_all")...).With)) {
				return "", nil
			}
		}
		return after, []string{"edits"}
	}
	if after, keys := replace(arguments, before); keys != nil {
		return after, keys
	}

	key, content := firstText(arguments, contentKeys)
	named := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(c.Tool), word) })
	}
	switch {
	case key == "":
	case named("append"), arguments.Get("mode").Is("append"), arguments.Get("append").Kind() == rawjson.True:
		return before + content, []string{key}
	case named("write", "create", "save"):
		return content, []string{key}
	}
	return "", nil
}

// replace makes one edit. It gives no keys if there is none, or if its old text
// is not there exactly: servers differ in what they do then.
func replace(edit rawjson.Value, before string) (after string, keys []string) {
	oldKey, old := firstText(edit, oldKeys)
	newKey, with := firstText(edit, newKeys)
	if old == "" || newKey == "" {
		return "", nil
	}
	// Servers match an edit against a file with CRLF as if it had LF.
	if !strings.Contains(before, old) {
		old, with = strings.ReplaceAll(old, "\n", "\r\n"), strings.ReplaceAll(with, "\n", "\r\n")
	}
	count := strings.Count(before, old)
	if edit.Get("replace_all").Kind() != rawjson.True && edit.Get("expected_replacements").Kind() != rawjson.Number {
		count = min(count, 1)
	}
	if count == 0 || len(before)+count*(len(with)-len(old)) > maxSize {
		return "", nil
	}
	return strings.Replace(before, old, with, count), []string{oldKey, newKey}
}
