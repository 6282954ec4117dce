// Package oldpolicy keeps the text of a policy file that changed while a
// mutating call was open, until a person accepts the change or the text returns.
//
// It lives in the key folder, where no checkout can reach it, and goes by a
// file's path, since one file may be the policy of many projects:
//
//	old-policies.json   the texts that still hold
//	open-calls/NAME     for each open call, the texts that it started with
//
// A call's file is all that its two halves share, so they may run in different
// processes. It also makes a change count at once, and after a crash.
package oldpolicy

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/smallfile"
)

// maxVersions bounds the old texts of one file. The first is always kept.
const maxVersions = 8

// A Version is what a file held when a call began.
type Version struct {
	Text    []byte    `json:"text"`
	Absent  bool      `json:"absent,omitzero"`
	Project string    `json:"project"`
	Call    string    `json:"call"`
	Began   time.Time `json:"began"`
}

// Content returns the text as [smallfile.Read] would.
func (v Version) Content() []byte {
	if v.Absent {
		return nil
	}
	return append([]byte{}, v.Text...)
}

// Files has the old versions of files, by path and oldest first.
type Files map[string][]Version

// MarshalJSON keeps every byte of a path.
func (f Files) MarshalJSON() ([]byte, error) { return byPath[[]Version](f).MarshalJSON() }

// UnmarshalJSON reads what MarshalJSON wrote.
func (f *Files) UnmarshalJSON(data []byte) error { return (*byPath[[]Version])(f).UnmarshalJSON(data) }

// Texts returns the content of each version.
func (f Files) Texts() map[string][][]byte {
	texts := map[string][][]byte{}
	for path, versions := range f {
		for _, v := range versions {
			texts[path] = append(texts[path], v.Content())
		}
	}
	return texts
}

// Differ reports whether any of these files, with their present texts, has another that holds.
func (f Files) Differ(texts map[string][]byte) bool {
	for path, text := range texts {
		if len(f[path]) > 0 && !smallfile.Same(f[path][0].Content(), text) {
			return true
		}
	}
	return false
}

func (f Files) add(path string, v Version) {
	known := func(old Version) bool { return smallfile.Same(old.Content(), v.Content()) }
	if slices.ContainsFunc(f[path], known) {
		return
	}
	f[path] = append(slices.Clip(f[path]), v)
	if len(f[path]) > maxVersions {
		f[path] = slices.Delete(f[path], 1, 2)
	}
}

// dropReturned forgets each file that has its first text again, and reports whether there was one.
// It keeps a file that an open call began with another text of, which would otherwise become the first.
func (f Files) dropReturned(open []call) bool {
	before := len(f)
	maps.DeleteFunc(f, func(path string, versions []Version) bool {
		beganWithAnother := func(c call) bool {
			text, watched := c.Files[path]
			return watched && !smallfile.Same(text, versions[0].Content())
		}
		return len(versions) == 0 || onDisk(path, versions[0]) && !slices.ContainsFunc(open, beganWithAnother)
	})
	return len(f) < before
}

func onDisk(path string, v Version) bool {
	text, _ := smallfile.Read(path) // A file that cannot be read is a change like any other.
	return smallfile.Same(text, v.Content())
}

type document struct {
	Files Files `json:"files"`
	// Accepted counts the changes that a person has accepted, so that a running wrapper can notice one.
	Accepted int `json:"accepted"`
}

// A Store is the old policies of one user. It is safe for concurrent use.
type Store struct {
	calls string
	file  jsonfile.File[document]
	cache jsonfile.Cache[document]
}

// Open returns the store in a key folder. It touches no file.
func Open(keys string) *Store {
	return &Store{
		calls: filepath.Join(keys, "open-calls"),
		file:  jsonfile.File[document]{Path: filepath.Join(keys, "old-policies.json"), Loss: "accepts every change that a call has made to a policy"},
	}
}

// Read returns the versions that may hold. Among them are those that open calls
// began with, which are usually what is on disk, and then hold nothing.
func (s *Store) Read() (Files, error) {
	// A call that ends meanwhile is saved before its file goes, so this order misses none.
	calls, err := s.openCalls()
	if err != nil {
		return nil, err
	}
	doc, err := s.cache.Read(s.file)
	if err != nil {
		return nil, err
	}
	files := Files{}
	maps.Copy(files, doc.Files)
	for _, c := range calls {
		for path, v := range c.versions() {
			files.add(path, v)
		}
	}
	return files, nil
}

// Accepted returns a number that changes whenever Accept is called.
func (s *Store) Accepted() (int, error) {
	doc, err := s.cache.Read(s.file)
	return doc.Accepted, err
}

// Accept makes text, which a person has been shown, the only version of a file.
// If the file has changed again since, that text now holds as the old one.
func (s *Store) Accept(path string, text []byte) error {
	if err := s.restartCalls(path, text); err != nil {
		return err
	}
	return s.file.Update(func(doc *document) bool {
		if doc.Files == nil {
			doc.Files = Files{}
		}
		doc.Files[path] = []Version{{Text: text, Absent: text == nil, Began: time.Now()}}
		doc.Files.dropReturned(nil)
		doc.Accepted++
		return true
	})
}

// Tidy ends the calls whose process has gone, and forgets the texts that have
// returned. Either would otherwise be held against a person's next edit.
func (s *Store) Tidy() error {
	calls, err := s.openCalls()
	if err != nil {
		return err
	}
	var open []call
	for _, c := range calls {
		if !c.abandoned() {
			open = append(open, c)
		} else if err := s.end(c); err != nil {
			return err
		}
	}
	doc, err := s.cache.Read(s.file)
	if err != nil || !maps.Clone(doc.Files).dropReturned(open) {
		return err
	}
	return s.file.Update(func(doc *document) bool { return doc.Files.dropReturned(open) })
}

// save adds the versions of files that have changed.
func (s *Store) save(changed map[string]Version) error {
	return s.file.Update(func(doc *document) bool {
		if doc.Files == nil {
			doc.Files = Files{}
		}
		for path, v := range changed {
			doc.Files.add(path, v)
		}
		return true
	})
}
