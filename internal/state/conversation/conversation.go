// Package conversation keeps what a coding client's hooks must remember between
// one short-lived process and the next. It is in the key folder, because a
// conversation outlasts a change of directory, and a call may delete its project:
//
//	projects.json                    the projects in which the hooks act
//	conversations/ID.json            a conversation's project, prompts and label
//	conversations/calls/PROJECT/*    a call whose end has not been recorded
//	conversations/links/ID.json      whose MCP call a wrapper is about to get
//
// ID and PROJECT are hashes.
package conversation

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state"
)

// maxIdle is how long a conversation is kept after its last prompt. One that
// is resumed later starts afresh, with the agent's label.
const maxIdle = 30 * 24 * time.Hour

// A Store is one person's conversations. It is safe for many processes.
type Store struct{ keys string }

// Open returns the store in a key folder. It touches no file.
func Open(keys string) Store { return Store{keys} }

func (s Store) path(elem ...string) string {
	return filepath.Join(s.keys, "conversations", filepath.Join(elem...))
}

// hash makes a file name of text that a client chose.
func hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// A Conversation is one session of a coding client.
type Conversation struct {
	Client string `json:"client"`
	ID     string `json:"id"`
	// Continues is set, and nothing below it, if the client has only given an earlier conversation a new ID.
	Continues string `json:"continues,omitzero"`

	Project string          `json:"project,omitzero"`
	Main    string          `json:"main,omitzero"` // the main worktree, if Project is a linked one
	Process lineage.Process `json:"process,omitzero"`
	Agent   string          `json:"agent,omitzero"`
	Label   state.Label     `json:"label,omitzero"`
	Clean   bool            `json:"clean,omitzero"` // it did not start with the agent's label

	Prompts   []Prompt   `json:"prompts,omitzero"` // the latest few, oldest first
	Subagents []Subagent `json:"subagents,omitzero"`
	Idle      bool       `json:"idle,omitzero"` // the agent has finished with the last prompt

	Saved time.Time `json:"saved"`
}

// A Prompt joins the client's name for a prompt, if it has one, to its id in the ledger.
type Prompt struct {
	Name string `json:"name"`
	ID   uint64 `json:"id"`
}

// A Subagent's calls belong to the prompt that started it.
type Subagent struct {
	Name   string `json:"name"`
	Prompt uint64 `json:"prompt"`
}

func (s Store) file(name string) jsonfile.File[Conversation] {
	return jsonfile.File[Conversation]{
		Path: s.path(name), Lock: s.path("lock"),
		Loss: "gives that conversation the agent's label, and the project that it is next heard from",
	}
}

func fileName(client, id string) string { return hash(client, id) + ".json" }

// Get returns a conversation under the ID that it first had. Its Project is empty if it is not known.
func (s Store) Get(client, id string) (Conversation, error) {
	c, err := s.file(fileName(client, id)).Read()
	if err != nil || c.Continues == "" {
		return c, err
	}
	return s.file(fileName(client, c.Continues)).Read()
}

// Update lets edit change a conversation, and stores it if edit returns true.
// edit may run twice. It returns the conversation as it then is.
func (s Store) Update(client, id string, edit func(*Conversation) bool) (Conversation, error) {
	var now Conversation
	err := s.file(fileName(client, id)).Update(func(c *Conversation) bool {
		changed := edit(c)
		c.Client, c.ID, c.Saved = client, id, time.Now().UTC()
		now = *c
		return changed
	})
	return now, err
}

// Since returns the conversations that have been saved since a time. It passes over any that cannot be read.
func (s Store) Since(since time.Time) []Conversation {
	var found []Conversation
	entries, _ := os.ReadDir(s.path())
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || filepath.Ext(entry.Name()) != ".json" || info.ModTime().Before(since) {
			continue
		}
		c, err := s.file(entry.Name()).Read()
		if err == nil && c.Project != "" {
			found = append(found, c)
		}
	}
	return found
}

// Raise joins by into a conversation's label.
func (s Store) Raise(client, id string, by state.Label) error {
	if by == (state.Label{}) {
		return nil
	}
	_, err := s.Update(client, id, func(c *Conversation) bool {
		was := c.Label
		c.Label = was.Join(by)
		return c.Project != "" && c.Label != was
	})
	return err
}

// ClearLabels drops the label of every conversation of an agent in a project.
func (s Store) ClearLabels(root, agent string) (err error) {
	for _, c := range s.Since(time.Time{}) {
		if c.Project != root || c.Agent != agent || c.Label == (state.Label{}) {
			continue
		}
		_, updateErr := s.Update(c.Client, c.ID, func(c *Conversation) bool {
			c.Label = state.Label{}
			return true
		})
		err = errors.Join(err, updateErr)
	}
	return err
}

// Sweep removes idle conversations, and the links of calls that never ended.
// What it fails to remove does no harm.
func (s Store) Sweep() {
	removeOlder(s.path(), maxIdle)
	removeOlder(s.path("links"), 24*time.Hour)
}

func removeOlder(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && filepath.Ext(entry.Name()) == ".json" && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return jsonfile.Inaccessible(err)
	}
	return nil
}
