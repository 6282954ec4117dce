package state

import (
	"cmp"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/text"
)

// maxCause bounds an explanation, which may quote an agent or a hook.
const maxCause = 1 << 10

// A Label says what an agent, or a value, has been exposed to. Each part is ""
// or a short description of what first raised it, such as "call 12, web/fetch".
type Label struct {
	Untrusted string `json:"untrusted,omitempty"`
	Secret    string `json:"secret,omitempty"`
}

// Join returns the least label that is as high as both. Where both are raised, l's cause is kept.
func (l Label) Join(other Label) Label {
	return Label{cmp.Or(l.Untrusted, other.Untrusted), cmp.Or(l.Secret, other.Secret)}
}

type labelsDoc struct {
	Agents map[string]Label `json:"agents"`
}

func (s *Store) labelsFile() jsonfile.File[labelsDoc] {
	return file[labelsDoc](s, "labels.json", "clears every agent's label")
}

// Labels returns the label of each agent that has one.
func (s *Store) Labels() (map[string]Label, error) {
	doc, err := s.labelsFile().Read()
	return doc.Agents, err
}

// Label returns one agent's label.
func (s *Store) Label(agent string) (Label, error) {
	labels, err := s.Labels()
	return labels[agent], err
}

// Raise joins by into the agent's label. It writes only if the label rises,
// and for the zero Label touches no file.
func (s *Store) Raise(agent string, by Label) error {
	if by == (Label{}) {
		return nil
	}
	by = Label{text.Clip(by.Untrusted, maxCause), text.Clip(by.Secret, maxCause)}
	return s.labelsFile().Update(func(doc *labelsDoc) bool {
		if doc.Agents == nil {
			doc.Agents = map[string]Label{}
		}
		was := doc.Agents[agent]
		doc.Agents[agent] = was.Join(by)
		return doc.Agents[agent] != was
	})
}

// Clear drops the agent's label, and returns what it was.
func (s *Store) Clear(agent string) (was Label, err error) {
	err = s.labelsFile().Update(func(doc *labelsDoc) bool {
		was = doc.Agents[agent]
		delete(doc.Agents, agent)
		return was != Label{}
	})
	return was, err
}
