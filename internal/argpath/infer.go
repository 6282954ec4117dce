package argpath

import (
	"strings"
	"unicode"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// Infer returns the strings, at any depth in args, whose key says that they
// are paths, and every file: URI. None is to be rewritten.
func Infer(args rawjson.Value) ([]Value, error) {
	var f finder
	if err := f.infer(args, place{}, false); err != nil {
		return nil, err
	}
	return f.found, nil
}

func (f *finder) infer(v rawjson.Value, p place, named bool) error {
	if err := f.enter(v); err != nil {
		return err
	}
	switch v.Kind() {
	case rawjson.Object:
		for key, member := range v.Members() {
			p.name = key.Text()
			if err := f.infer(member, p, NamesPath(p.name)); err != nil {
				return err
			}
		}
	case rawjson.Array:
		for element := range v.Elements() {
			if err := f.infer(element, p, named); err != nil {
				return err
			}
		}
	case rawjson.Number:
		// Python opens a number as a descriptor. But max_files and a graph's
		// source are rightly numbers, so only the plainest names are held to this.
		if word := lastWord(p.name); word == "path" || word == "filepath" || word == "filename" || word == "file" {
			return notText(p.name)
		}
	case rawjson.String:
		if !named && !mayBeURI(v.Bytes()) {
			return nil
		}
		text := v.Text()
		if text == "" || !named && !isFileURI(text) {
			return nil
		}
		inner, held, err := p.open(v, text)
		if err == nil {
			err = f.add(v, p, text, false)
		}
		if err != nil {
			return err
		}
		return f.infer(inner, held, named)
	}
	return nil
}

// NamesPath reports whether an argument's name says that it holds a path.
func NamesPath(name string) bool {
	// Go servers match keys without case, so "paTh" is one word as well as two.
	return isPathName(words(name)) || isPathName(words(strings.ToLower(name)))
}

// NamesWorkdir reports whether an argument's name says that it is the folder to
// work in, and not one to change.
func NamesWorkdir(name string) bool {
	switch words(name) {
	case "cwd", "workdir", "work_dir", "working_dir", "working_directory", "root", "project_root", "repo_root", "workspace_root",
		"repo_path", "repo_dir", "repository_path", "project_path", "project_dir", "workspace_path":
		return true
	}
	return false
}

func isPathName(name string) bool {
	switch name {
	case "root", "project_root", "repo_root", "workspace_root":
		return true
	}
	name = strings.TrimSuffix(strings.TrimSuffix(name, "s"), "_name")
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "path", "filepath", "pathname", "file", "filename", "dir", "dirname", "dirpath", "directory", "directorie",
		"folder", "cwd", "workdir", "outfile", "infile", "outdir", "source", "src", "destination", "dest", "dst":
		return true
	}
	return false
}

// words spells filePath, file-path and FILE_PATH all as file_path.
func words(name string) string {
	var b strings.Builder
	previous := '_'
	for _, r := range name {
		switch {
		case !unicode.IsLetter(r):
			r = '_'
		case unicode.IsUpper(r) && unicode.IsLower(previous):
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(unicode.ToUpper(r)))
		previous = r
	}
	return strings.Trim(b.String(), "_")
}

func lastWord(name string) string {
	name = words(name)
	return name[strings.LastIndexByte(name, '_')+1:]
}

// mayBeURI spares decoding a long text whose first character rules a URI out.
func mayBeURI(quoted []byte) bool {
	return strings.IndexByte(`fF \`, quoted[1]) >= 0
}

func isFileURI(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) >= len("file:/") && strings.EqualFold(text[:len("file:/")], "file:/")
}

// IsLocal reports whether a server could take a resource's URI for a file: it
// has the file scheme, or none. URL parsers drop spaces and control characters,
// so a scheme with one in it counts as none.
func IsLocal(uri string) bool {
	scheme, _, ok := strings.Cut(strings.ToLower(uri), ":")
	return !ok || scheme == "" || scheme == "file" || scheme[0] < 'a' ||
		strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-._") != ""
}
