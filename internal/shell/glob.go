package shell

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// maxEntries is how many names are listed on disk for one command.
const maxEntries = 50_000

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }

func escapeGlob(text string) string {
	for _, special := range []string{`\`, "*", "?", "["} {
		text = strings.ReplaceAll(text, special, `\`+special)
	}
	return text
}

// glob returns the paths that a pattern matches, spelt as the pattern is. If
// there are too many to list, one path with an unknown name stands for them.
func (r *reader) glob(s *scope, pattern string) []string {
	_, err := path.Match(pattern, "")
	if err != nil || len(pattern) > maxPath || s.abs(pattern) == "" {
		return nil
	}
	matches := []string{""}
	for component := range strings.SplitAfterSeq(pattern, "/") {
		var next []string
		for _, folder := range matches {
			next = append(next, r.match(s, folder, component)...)
			if len(next) > maxFields || r.entries > maxEntries {
				fixed := pattern[:strings.IndexAny(pattern, "*?[")]
				return []string{unknownIn(unescape(fixed, `\*?[`))}
			}
		}
		matches = next
	}
	return slices.DeleteFunc(matches, func(match string) bool {
		_, err := os.Lstat(s.abs(match))
		return err != nil
	})
}

// unknownIn returns an unknown path that starts with prefix.
func unknownIn(prefix string) string {
	if prefix == "" {
		prefix = "./"
	}
	return prefix + unknown
}

// match extends folder by each name that one component of a pattern matches.
func (r *reader) match(s *scope, folder, component string) []string {
	if !hasWildcard(component) {
		r.entries++
		return []string{folder + unescape(component, `\`)}
	}
	pattern, isFolder := strings.CutSuffix(strings.ReplaceAll(component, "[!", "[^"), "/")
	var matches []string
	for _, entry := range r.list(s.abs(folder + ".")) {
		name := entry.Name()
		if !r.spend(len(pattern)) {
			return nil
		}
		if name[0] == '.' && pattern[0] != '.' || isFolder && entry.Type().IsRegular() {
			continue
		}
		matched, _ := path.Match(pattern, name)
		if matched {
			matches = append(matches, folder+name+component[len(strings.TrimSuffix(component, "/")):])
		}
	}
	slices.Sort(matches)
	return matches
}

// list returns a folder's entries, as far as maxEntries allows.
func (r *reader) list(folder string) []os.DirEntry {
	const openCost = 10 // in entries
	r.entries += openCost
	if r.entries > maxEntries {
		return nil
	}
	// Without O_DIRECTORY, opening a named pipe would wait for a writer.
	f, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(maxEntries - r.entries + 1)
	r.entries += len(entries)
	return entries
}
