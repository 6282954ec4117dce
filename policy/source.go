package policy

import (
	"errors"
	"slices"

	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/base/stamp"
)

var errEdited = errors.New("edited")

// A source is a file that a policy was read from, or would have been.
type source struct {
	path  string
	text  []byte // It is nil if the file is absent.
	err   error
	proof stamp.Proof
}

// sources are the files that have been read, each once, so that the old and the
// new policy see the same text of a file that they share.
type sources []*source

func (all *sources) open(path string) *source {
	for _, s := range *all {
		if s.path == path {
			return s
		}
	}
	s := &source{path: path}
	s.text, s.err = smallfile.Read(path)
	*all = append(*all, s)
	return s
}

func (s *source) edited() bool {
	if s.text == nil {
		return !smallfile.Absent(s.path)
	}
	if s.err != nil {
		return s.compare() != nil
	}
	return s.proof.Check(s.path, s.compare) != nil
}

func (s *source) compare() error {
	text, _ := smallfile.Read(s.path) // A failure shows in the text.
	if !smallfile.Same(text, s.text) {
		return errEdited
	}
	return nil
}

// Edited reports whether a policy or Cedar file now differs from what was
// loaded. Once the files are a few seconds old it costs one stat for each.
func (p *Policy) Edited() bool {
	return slices.ContainsFunc(*p.sources, (*source).edited)
}

// Texts returns what was on disk when p was loaded, by path, for each policy
// and Cedar file that it looked for. The text of an absent file is nil, and that
// of one that could not be read is empty.
func (p *Policy) Texts() map[string][]byte {
	texts := map[string][]byte{}
	for _, s := range *p.sources {
		texts[s.path] = s.text
	}
	return texts
}
