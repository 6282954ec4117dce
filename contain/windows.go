package contain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Under WSL a project may lie on NTFS, where a file also answers to a short
// name such as PRIVAT~1. Nothing tells grit what file system a server will see,
// so these readings apply everywhere.

// isDotName reports whether Windows could take a folded name for "."+word. It
// drops dots and spaces at the end, and reads what follows a colon as a stream.
func isDotName(name, word string) bool {
	if !strings.Contains(name, word) {
		return false
	}
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(name, ". ")
	stem, extension, short := splitShortName(name)
	return name == "."+word || short && stem == word && extension == ""
}

// splitShortName takes apart a name of the form STEM~N.EXT, in lower case.
func splitShortName(name string) (stem, extension string, ok bool) {
	base, extension, _ := strings.Cut(name, ".")
	tilde := strings.LastIndexByte(base, '~')
	if tilde < 1 || len(base) > 8 || len(extension) > 3 {
		return "", "", false
	}
	number := base[tilde+1:]
	ok = number != "" && number[0] != '0' && strings.Trim(number, "0123456789") == ""
	return strings.ToLower(base[:tilde]), strings.ToLower(extension), ok
}

// longNamesOf lists the entries of a folder for which name could be the short
// name. There are none if an entry has that very name.
func longNamesOf(folder, name string) ([]string, error) {
	stem, extension, ok := splitShortName(name)
	if !ok {
		return nil, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !isMissing(err) {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name }) {
		return nil, nil
	}
	// A file system that answers to the name shows which entry it means, even where the stem is a hash.
	if meant, err := os.Lstat(filepath.Join(folder, name)); err == nil {
		for _, e := range entries {
			if info, err := e.Info(); err == nil && os.SameFile(info, meant) {
				return []string{e.Name()}, nil
			}
		}
	}
	var names []string
	for _, e := range entries {
		longStem, longExtension := shortened(e.Name())
		if longExtension == extension && (longStem == stem || len(stem) >= 5 && strings.HasPrefix(longStem, stem)) {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

// shortened returns the stem and the extension that Windows gives a long name.
func shortened(name string) (stem, extension string) {
	stem = strings.TrimLeft(strings.ToLower(strings.ReplaceAll(name, " ", "")), ".")
	if dot := strings.LastIndexByte(stem, '.'); dot >= 0 {
		stem, extension = strings.ReplaceAll(stem[:dot], ".", ""), stem[dot+1:]
	}
	clip := func(s string, n int) string {
		s = strings.Map(func(r rune) rune {
			if r > '~' || strings.ContainsRune("+,;=[]", r) {
				return '_'
			}
			return r
		}, s)
		return s[:min(len(s), n)]
	}
	return clip(stem, 6), clip(extension, 3)
}
