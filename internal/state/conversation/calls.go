package conversation

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A Call is one that a hook has let through. It is kept until its end is
// recorded, and a write a little longer, in case a formatter follows it.
type Call struct {
	Key string `json:"-"` // names it in the store

	Client       string          `json:"client"`
	Conversation string          `json:"conversation"`
	Subagent     string          `json:"subagent,omitzero"`
	Process      lineage.Process `json:"process"`
	Began        time.Time       `json:"began"`

	// These pair it with its after-event.
	ID     string `json:"id,omitzero"` // the client's
	Tool   string `json:"tool"`
	Digest string `json:"digest"` // of its input

	Shell  bool `json:"shell,omitzero"`  // it may start any program
	Serial bool `json:"serial,omitzero"` // its agent's next call shows that it is over

	// A call is stored before it is judged, with only Hook set, so that it is not lost if that process is killed.
	Hook   lineage.Process `json:"hook,omitzero"`
	Record uint64          `json:"record,omitzero"` // its id in the ledger
	Ticket jsontext.Value  `json:"ticket,omitzero"` // the gate's

	Named  []string  `json:"named,omitzero"` // the files that a write may change
	Ended  time.Time `json:"ended,omitzero"`
	Stamps []int64   `json:"stamps,omitzero"` // when each of Named had last changed, at that time
}

type callDoc struct {
	Version int `json:"version"`
	Call
}

// Calls are the calls of one project.
type Calls struct{ dir string }

// Calls returns the calls of the project at root.
func (s Store) Calls(root string) Calls { return Calls{s.path("calls", hash(root))} }

// NewKey returns a name for a new call.
func NewKey() string { return rand.Text() }

// Put stores a call under its Key. One that is to be measured must survive a power cut.
func (cs Calls) Put(c Call, sync bool) error {
	data, err := json.Marshal(callDoc{1, c}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cs.dir, 0o700); err != nil {
		return jsonfile.Inaccessible(err)
	}
	f := durable.File{Path: filepath.Join(cs.dir, c.Key+".json"), Sync: durable.SyncNone}
	if sync {
		f.Sync = durable.SyncContent
	}
	return jsonfile.Inaccessible(f.Replace(data))
}

// List returns the calls, oldest first. It clears away what a kill or a power cut has left unfinished.
func (cs Calls) List() ([]Call, error) {
	entries, err := os.ReadDir(cs.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, jsonfile.Inaccessible(err)
	}
	var calls []Call
	for _, entry := range entries {
		path := filepath.Join(cs.dir, entry.Name())
		c, err := readCall(path)
		if err == nil {
			calls = append(calls, c)
		} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(path) // it is passed over either way
		}
	}
	slices.SortFunc(calls, func(a, b Call) int { return a.Began.Compare(b.Began) })
	return calls, nil
}

func readCall(path string) (Call, error) {
	name := filepath.Base(path)
	if filepath.Ext(name) != ".json" {
		return Call{}, errors.New("it is still being written")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Call{}, err
	}
	var doc callDoc
	err = json.Unmarshal(data, &doc, jsontext.AllowInvalidUTF8(true))
	doc.Key = name[:len(name)-len(".json")]
	return doc.Call, err
}

// Take gives this process alone the right to end c, until release is called.
// It returns nil if another has that right, or has used it since c was listed.
// The call stays stored until Remove, so a process that is killed loses nothing.
func (cs Calls) Take(c Call) (release func()) {
	path := filepath.Join(cs.dir, c.Key+".json")
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	var now Call
	if err == nil {
		now, err = readCall(path)
	}
	if err != nil || !now.Ended.Equal(c.Ended) || now.Record != c.Record {
		f.Close()
		return nil
	}
	return func() { f.Close() }
}

// Remove forgets a call.
func (cs Calls) Remove(c Call) error { return removeIfPresent(filepath.Join(cs.dir, c.Key+".json")) }

// BeingJudged reports whether the hook before c may still be running.
func (c Call) BeingJudged() bool {
	return c.Ticket == nil && !c.Hook.Ended() && c.Hook.Boot() == lineage.Boot()
}

// Holds reports whether a process with these ancestors may be running inside c.
func (c Call) Holds(ancestors []lineage.Process) bool {
	return c.Shell && c.Ended.IsZero() && slices.Contains(ancestors, c.Process)
}

// Inside returns the conversation whose agent is running this process, in the
// project at root. It is empty if a person is.
func (s Store) Inside(root string) (string, error) {
	calls, err := s.Calls(root).List()
	if len(calls) == 0 {
		return "", err
	}
	ancestors := lineage.Ancestors()
	for _, c := range slices.Backward(calls) {
		if c.Holds(ancestors) {
			return c.Conversation, nil
		}
	}
	return "", nil
}
