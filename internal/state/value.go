package state

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// ValueIDLen is the length of the ID in var://ID, which is made of A to Z and 2 to 7.
const ValueIDLen = 26

var valueShelf = shelf{
	name: "values", loss: "drops that value",
	maxCount: 256, maxEach: 16 << 20, maxBytes: 128 << 20, maxAge: 24 * time.Hour,
}

// A Value is a result that an agent may pass on but not read.
type Value struct {
	Agent string `json:"agent"`
	Label Label  `json:"label"`
	// JSON is any JSON value; for text, a string.
	JSON jsontext.Value `json:"value"`
}

type valueDoc struct {
	Value
	Time time.Time `json:"time"`
}

func (doc *valueDoc) live() bool { return time.Since(doc.Time) < valueShelf.maxAge }

// Put stores v, and returns the ID for var://ID.
func (s *Store) Put(v Value) (id string, err error) {
	if err := valueShelf.fits("cannot keep the result as a variable", v.JSON); err != nil {
		return "", hint.With(err, "ask the tool for less")
	}
	id = rand.Text()[:ValueIDLen]
	err = shelved[valueDoc](s, valueShelf, id).Update(func(doc *valueDoc) bool {
		*doc = valueDoc{v, now()}
		return true
	})
	if err != nil {
		return "", err
	}
	return id, s.trim(valueShelf, id)
}

// Get returns the agent's value with that ID. Another agent's value gets the
// same error as one that does not exist.
func (s *Store) Get(agent, id string) (Value, error) {
	// The ID is the agent's text, and is about to become a file name.
	if len(id) == ValueIDLen && strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == "" {
		doc, err := shelved[valueDoc](s, valueShelf, id).Read()
		if err != nil {
			return Value{}, err
		}
		if doc.live() && doc.Agent == agent {
			return doc.Value, nil
		}
	}
	return Value{}, hint.With(fmt.Errorf("var://%.40s is not a value of agent %s", id, agent),
		"values last a day, and only the newest %d are kept; call the tool that made it again", valueShelf.maxCount)
}

// Values returns how many values are stored, and the bytes that they take.
func (s *Store) Values() (count int, size int64, err error) {
	files, err := s.list(valueShelf.name)
	for _, f := range files {
		size += f.Size()
	}
	return len(files), size, err
}
