package contain

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPath is Linux's PATH_MAX.
const maxPath = 4096

// read resolves every reading of a path argument, and returns the form to
// forward if it is to be rewritten.
func (w *walk) read(q Request, home string) (forward string, err error) {
	if err := checkText(q.Path); err != nil {
		return "", err
	}
	if q.Rewrite && !isFileURI(strings.TrimSpace(q.Path)) && (!filepath.IsAbs(q.Path) || hasDotDot(q.Path)) {
		forward, err = w.absolute(q, home)
		if err != nil {
			return "", err
		}
		q.Path = forward
	}
	// Some servers trim spaces and quotes, and some take \ for a separator.
	trimmed := strings.Trim(strings.TrimSpace(q.Path), `"'`)
	// A URL parser drops control characters, even from the scheme.
	if !isFileURI(trimmed) && strings.ContainsFunc(trimmed, unicode.IsControl) &&
		isFileURI(strings.Join(strings.FieldsFunc(trimmed, func(r rune) bool { return r <= ' ' }), "")) {
		return "", errors.New("it is not a valid URI")
	}
	texts := []string{q.Path, trimmed, strings.ReplaceAll(trimmed, `\`, "/")}
	for _, text := range slices.Compact(texts) {
		if isFileURI(text) {
			err = w.readURI(text, q.Bases)
		} else if err = w.readHome(text, home); err == nil {
			err = w.readPlain(text, q.Bases)
		}
		if err != nil {
			break
		}
	}
	return forward, err
}

// absolute resolves a path that will be rewritten, and returns its new form.
func (w *walk) absolute(q Request, home string) (string, error) {
	path := q.Path
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = home + path[1:]
	}
	if err := w.readPlain(path, q.Bases); err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		path = q.Bases[0] + "/" + path
	}
	forward := w.paths[0]
	if len(w.aliases) > 0 || hasDotDot(path) {
		folder, last := filepath.Split(strings.TrimRight(path, "/"))
		var parent walk
		if err := parent.resolve("/" + folder); err != nil {
			return "", err
		}
		forward = filepath.Join(parent.paths[0], last)
	}
	if strings.HasSuffix(q.Path, "/") && forward != "/" {
		forward += "/"
	}
	return forward, checkText(forward)
}

// readPlain resolves a path from each base: as the kernel does, where ".."
// leaves a link's target, and as Node and Go do, who cancel it first.
func (w *walk) readPlain(path string, bases []string) error {
	if !filepath.IsAbs(path) {
		if len(bases) == 0 || slices.ContainsFunc(bases, func(b string) bool { return !filepath.IsAbs(b) }) {
			return errors.New("it is relative, and has no folder to start from")
		}
		for _, base := range bases {
			if err := w.readPlain(base+"/"+path, nil); err != nil {
				return err
			}
		}
		return nil
	}
	if hasDotDot(path) {
		if err := w.resolve(path); err != nil {
			return err
		}
	}
	return w.resolve(filepath.Clean(path))
}

// readHome resolves a path as a server that expands its first word would.
func (w *walk) readHome(path, home string) error {
	first, rest, _ := strings.Cut(path, "/")
	switch {
	case first == "~" || first == "$HOME" || first == "${HOME}":
	case strings.HasPrefix(first, "~"):
		u, err := user.Lookup(first[1:])
		if err != nil {
			return nil
		}
		home = u.HomeDir
	default:
		return nil
	}
	return w.readPlain(home+"/"+rest, nil)
}

// readURI resolves a file: URI as a parser would, and as a server would that
// only cuts off the scheme, with and without decoding what is left.
func (w *walk) readURI(uri string, bases []string) error {
	u, err := url.Parse(uri)
	if err != nil {
		return errors.New("it is not a valid URI")
	}
	if u.User != nil || u.Host != "" && !strings.EqualFold(u.Host, "localhost") || !filepath.IsAbs(u.Path) {
		return errors.New("a file URI must start with file:///")
	}
	raw := strings.TrimPrefix(uri[len("file:"):], "//"+u.Host)
	paths := []string{u.Path, raw}
	if decoded, err := url.PathUnescape(raw); err == nil {
		paths = append(paths, decoded)
	}
	if i := strings.IndexAny(raw, "?#"); i >= 0 {
		paths = append(paths, raw[:i])
	}
	for i, path := range paths {
		if err := checkText(path); err != nil {
			return err
		}
		// Left encoded, the project's own name would seem to be another folder.
		if i > 0 && strings.Contains(path, "%") && !hasDotDot(path) && !encodedExists(path) {
			continue
		}
		if err := w.readPlain(path, nil); err != nil {
			return err
		}
	}
	// A server that knows no URIs sees a folder named "file:".
	for _, base := range bases {
		if _, err := os.Lstat(base + "/" + uri[:len("file:")]); err == nil || hasDotDot(uri) {
			if err := w.readPlain(uri, []string{base}); err != nil {
				return err
			}
		}
	}
	return nil
}

// encodedExists reports whether the first component of path that has a percent
// sign in it exists under that very name.
func encodedExists(path string) bool {
	i := strings.IndexByte(path, '%')
	name, _, _ := strings.Cut(path[i:], "/")
	_, err := os.Lstat(path[:i] + name)
	return !isMissing(err)
}

func isFileURI(s string) bool {
	return len(s) >= len("file:") && strings.EqualFold(s[:len("file:")], "file:")
}

func hasDotDot(path string) bool {
	return strings.Contains(path, "..") && strings.Contains("/"+path+"/", "/../")
}

// checkText refuses what servers would turn into different bytes. U+FFFD is
// what a lone surrogate decodes to here, while Python makes it a raw byte.
func checkText(path string) error {
	switch {
	case len(path) > maxPath:
		return fmt.Errorf("it is longer than %d bytes", maxPath)
	case strings.IndexByte(path, 0) >= 0:
		return errors.New("it holds a NUL")
	case strings.ContainsRune(path, utf8.RuneError):
		return errors.New("it is not valid Unicode")
	}
	return nil
}
