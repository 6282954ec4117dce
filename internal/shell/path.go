package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// maxPath is the length of the longest path that a system call takes.
const maxPath = 4096

// noCommand is the index that a redirection has.
const noCommand = -1

// abs returns the clean absolute form of a local path, or "" if the text does
// not show where it starts.
func (s *scope) abs(path string) string {
	switch {
	case s.remote || path == "" || len(path) > maxPath || strings.HasPrefix(path, unknown):
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case s.dir == "" || len(s.dir) > maxPath:
		return ""
	}
	return filepath.Join(s.dir, path)
}

// isStream reports whether writing to a path changes no file and no device.
func isStream(path string) bool {
	name, ok := strings.CutPrefix(path, "/dev/")
	if !ok {
		return strings.HasPrefix(path, "/proc/self/fd/")
	}
	name, _, _ = strings.Cut(name, "/")
	return oneOf(name, "null zero full stdin stdout stderr fd tty pts tcp udp")
}

// content returns what a program gets by reading the file that a word names.
func (r *reader) content(s *scope, word value) value {
	if word.pipe != nil {
		return *word.pipe
	}
	content := unknownValue()
	if path := s.abs(word.text); path != "" && !isStream(path) {
		content.files = []string{path}
	}
	return content
}

// print records that a value reaches the command's own output.
func (r *reader) print(v value) {
	for _, file := range v.files {
		r.record(r.resolve(file, followLink), Print, noCommand)
	}
}

// A linkRule says whether a program acts on a link or on what it leads to.
type linkRule bool

const (
	followLink linkRule = true
	keepLink   linkRule = false
)

// resolve looks at a path on disk. Its result is empty past the budget.
func (r *reader) resolve(path string, rule linkRule) Path {
	if !r.spend(pathCost + nodeCost*strings.Count(path, "/")) {
		return Path{}
	}
	var p Path
	if rule == followLink {
		p.Path = pathglob.Real(path)
	} else {
		p.Path = filepath.Join(pathglob.Real(filepath.Dir(path)), filepath.Base(path))
	}
	if p.Path != path {
		p.Alias = path
	}
	info, err := os.Lstat(p.Path)
	p.Missing, p.Folder = err != nil, err == nil && info.IsDir()
	return p
}

func (r *reader) record(p Path, effect Effect, command int) {
	p.Effect, p.Command = effect, command
	if p.Path == "" || r.recorded[p] {
		return
	}
	r.recorded[p] = true
	if effect != Change && strings.Contains(p.Path, unknown) {
		p.Missing = false
	}
	if r.at.Committed != nil && effect != Change && !p.Missing {
		p.Committed = r.at.Committed(p.Path)
	}
	p.Path, p.Alias = spelt(p.Path), spelt(p.Alias)
	r.facts.Paths = append(r.facts.Paths, p)
}

// changed resolves a path that the call writes to. The result is empty if that
// is a stream, or cannot be told.
func (c call) changed(word value, rule linkRule) Path {
	path := c.scope.abs(word.text)
	if isStream(path) {
		return Path{}
	}
	c.mayWrite()
	if path == "" {
		return Path{}
	}
	if strings.HasSuffix(word.text, "/") {
		rule = followLink
	}
	p := c.resolve(path, rule)
	if isStream(p.Path) {
		return Path{}
	}
	return p
}

// change records that the call creates or adds to paths, and loses no content.
func (c call) change(words ...value) {
	for _, word := range words {
		c.create(c.changed(word, followLink))
	}
}

func (c call) create(p Path) {
	if p.Missing && !strings.Contains(p.Path, unknown) {
		c.made[p.Path] = true
	}
	c.record(p, Change, c.index)
}

// write records that the call writes files from their start.
func (c call) write(words ...value) {
	for _, word := range words {
		c.replace(word, followLink)
	}
}

func (c call) replace(word value, rule linkRule) {
	p := c.changed(word, rule)
	if p.Missing || slices.Contains(c.scope.absent, c.scope.abs(word.text)) {
		c.create(p)
	} else {
		c.record(p, Overwrite, c.index)
	}
}

// edit records that the call rewrites files in place. Such a file exists, even
// if its name is not known.
func (c call) edit(words ...value) {
	for _, word := range words {
		if word.known() {
			c.write(word)
		} else {
			c.record(c.changed(word, followLink), Overwrite, c.index)
		}
	}
}

// remove records that the call deletes paths and all below them.
func (c call) remove(words ...value) {
	for _, word := range words {
		p := c.changed(word, keepLink)
		if p.Path != "" && !p.Missing {
			p.Unpushed = spelt(c.unpushedUnder(p.Path))
		}
		c.recordDeletion(p)
	}
}

// recordDeletion records that a path goes. Nothing is lost if the command made it.
func (c call) recordDeletion(p Path) {
	effect := Delete
	for path := p.Path; p.Missing && len(path) > 1; path = filepath.Dir(path) {
		if c.made[path] {
			effect = Change
		}
	}
	c.record(p, effect, c.index)
}

// isFolder reports whether a word names a folder, or a link to one, on disk.
func (c call) isFolder(word value) bool {
	path := c.scope.abs(word.text)
	if path == "" || !c.spend(pathCost) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// inside returns a path below a folder, whose name is not known.
func inside(folder value) value { return value{text: folder.text + "/" + unknown} }
