// Package pin notices when a server changes the definition of a tool.
//
// .grit/pins.json, which people commit, lists the accepted hashes of each tool:
//
//	{"version": 1, "servers": {"SERVER": {"TOOL": ["sha256:HEX", ...]}}}
//
// Names and hashes are sorted, one to a line. A hash covers the whole
// definition in the form that [jsonfile.Canonical] gives it. If a set in its
// schemas, such as "required", is out of order, a second hash covers it sorted.
//
// The definitions themselves stay on this machine, in .grit/state:
// pending.json has those that were listed and are not accepted, and
// definitions/HASH.json, for each server, the accepted ones last listed.
package pin

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

const (
	maxTools      = 10_000   // for each server
	maxListed     = 16 << 20 // bytes of definitions, for each server
	maxName       = 1 << 10
	maxDefinition = 1 << 20
)

// A table has a value for each server and tool.
type table[V any] struct {
	Servers map[string]map[string]V `json:"servers"`
}

func (t *table[V]) set(server, tool string, v V) {
	if t.Servers == nil {
		t.Servers = map[string]map[string]V{}
	}
	if t.Servers[server] == nil {
		t.Servers[server] = map[string]V{}
	}
	t.Servers[server][tool] = v
}

func (t *table[V]) drop(server, tool string) {
	delete(t.Servers[server], tool)
	if len(t.Servers[server]) == 0 {
		delete(t.Servers, server)
	}
}

type (
	pinsDoc        = table[[]string]
	definitionsDoc = table[definition]
)

type definition struct {
	Hash string `json:"hash"`
	Text string `json:"text"`
}

// A listing is one entry of a tools/list result. It has no name if it is not a tool's definition.
type listing struct {
	name string
	definition
}

func parse(raw []byte) listing {
	var head struct {
		Name string `json:"name"`
	}
	text, err := jsonfile.Canonical(raw)
	if err == nil {
		err = json.Unmarshal(text, &head, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	if err != nil || len(head.Name) > maxName {
		return listing{}
	}
	return listing{head.Name, hashed(text)}
}

// A Store holds one project's pins, and remembers what this process has seen
// listed. It is safe for concurrent use.
type Store struct {
	state   string
	pins    jsonfile.File[pinsDoc]
	pending jsonfile.File[definitionsDoc]

	pinsCache    jsonfile.Cache[pinsDoc]
	pendingCache jsonfile.Cache[definitionsDoc]

	mu     sync.Mutex
	listed table[definition]
}

// Open returns the store with that pins.json and state folder. It touches no file.
func Open(pins, state string, b *backup.Backup) *Store {
	return &Store{
		state: state,
		pins: jsonfile.File[pinsDoc]{
			Path: pins, Lock: filepath.Join(state, "pins.lock"), Committed: true, Backup: b,
			Loss: "accepts whatever each server lists next",
		},
		pending: jsonfile.File[definitionsDoc]{
			Path: filepath.Join(state, "pending.json"), Backup: b,
			Loss: "forgets each changed definition until it is listed again",
		},
	}
}

// Peek returns a new store on the same files, which gives the answers that a
// wrapper started now would give, and writes nothing.
func (s *Store) Peek() *Store {
	peek := Open(s.pins.Path, s.state, s.pins.Backup)
	peek.pins.Dry, peek.pending.Dry = true, true
	return peek
}

func (s *Store) definitions(server string) jsonfile.File[definitionsDoc] {
	sum := sha256.Sum256([]byte(server))
	return jsonfile.File[definitionsDoc]{
		Path: filepath.Join(s.state, "definitions", hex.EncodeToString(sum[:16])+".json"),
		Lock: filepath.Join(s.state, "definitions.lock"), Dry: s.pins.Dry, Backup: s.pins.Backup,
		Loss: "leaves `grit trust` with nothing to compare a changed definition with",
	}
}

// A Verdict is the answer for one listed definition.
type Verdict struct {
	Tool     string // "" if the entry has no usable name; then it is never accepted
	Accepted bool
}

// Observe takes the raw definitions on one page of a server's tools/list, and
// returns a verdict for each. A tool with no pin is pinned as it is; a changed
// one is kept for a person to review. If nothing is new, nothing is written.
func (s *Store) Observe(server string, definitions [][]byte) ([]Verdict, error) {
	if len(definitions) > maxTools {
		return nil, tooMany(server)
	}
	page := make([]listing, len(definitions))
	for i, raw := range definitions {
		if len(raw) > maxDefinition {
			return nil, hint.With(fmt.Errorf("%s lists a tool whose definition is over %d MiB", server, maxDefinition>>20), pinOff)
		}
		page[i] = parse(raw)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.observe(server, page)
}

const pinOff = `to use this server without pins, set pin = "off" in its section of the policy`

func tooMany(server string) error {
	return hint.With(fmt.Errorf("%s has listed over %d tools, or %d MiB of them", server, maxTools, maxListed>>20), pinOff)
}

func (s *Store) observe(server string, page []listing) ([]Verdict, error) {
	named := slices.DeleteFunc(slices.Clone(page), func(l listing) bool { return l.name == "" })
	// Memory comes first, so that a failed write cannot leave an older listing standing.
	if err := s.remember(server, named); err != nil {
		return nil, err
	}
	pins, err := s.pinFirstSeen(server, named)
	if err != nil {
		return nil, err
	}
	page, err = s.inPinnedForm(server, page, pins)
	if err != nil {
		return nil, err
	}
	verdicts := make([]Verdict, len(page))
	accepted, changed := map[string]definition{}, map[string]definition{}
	for i, l := range page {
		verdicts[i] = Verdict{l.name, l.name != "" && slices.Contains(pins[l.name], l.Hash)}
		if verdicts[i].Accepted {
			accepted[l.name] = l.definition
		} else if l.name != "" {
			changed[l.name] = l.definition
		}
	}
	// If a page has one name twice, the definition that is not accepted counts.
	for name, d := range changed {
		s.listed.set(server, name, d)
		delete(accepted, name)
	}
	if err := s.pending.Update(replacing(server, changed, accepted)); err != nil {
		return nil, err
	}
	return verdicts, s.definitions(server).Update(replacing(server, accepted, nil))
}

// inPinnedForm returns page, with each definition that differs from an accepted one only in order replaced by that.
func (s *Store) inPinnedForm(server string, page []listing, pins map[string][]string) ([]listing, error) {
	if !slices.ContainsFunc(page, func(l listing) bool { return !slices.Contains(pins[l.name], l.Hash) }) {
		return page, nil
	}
	known, err := s.definitions(server).Read()
	if err != nil {
		return nil, err
	}
	page = slices.Clone(page)
	for i, l := range page {
		if l.name != "" {
			page[i].definition = pinnedForm(l.definition, pins[l.name], known.Servers[server][l.name])
			s.listed.set(server, l.name, page[i].definition)
		}
	}
	return page, nil
}

func (s *Store) remember(server string, page []listing) error {
	size := 0
	for _, d := range s.listed.Servers[server] {
		size += len(d.Text)
	}
	for _, l := range page {
		was, known := s.listed.Servers[server][l.name]
		size += len(l.Text) - len(was.Text)
		if size > maxListed || !known && len(s.listed.Servers[server]) >= maxTools {
			return tooMany(server)
		}
		s.listed.set(server, l.name, l.definition)
	}
	return nil
}

// pinFirstSeen returns the server's pins, with one added for each tool that had none.
func (s *Store) pinFirstSeen(server string, page []listing) (pins map[string][]string, err error) {
	err = s.pins.Update(func(doc *pinsDoc) (changed bool) {
		for _, l := range page {
			if _, ok := doc.Servers[server][l.name]; !ok {
				doc.set(server, l.name, l.hashes())
				changed = true
			}
		}
		pins = doc.Servers[server]
		return changed && len(pins) <= maxTools
	})
	if len(pins) > maxTools {
		return nil, tooMany(server)
	}
	return pins, err
}

// replacing returns the edit that stores one set of a server's tools, and drops another.
func replacing(server string, store, drop map[string]definition) func(*definitionsDoc) bool {
	return func(doc *definitionsDoc) (changed bool) {
		for name, d := range store {
			changed = changed || doc.Servers[server][name].Hash != d.Hash
			doc.set(server, name, d)
		}
		for name := range drop {
			changed = changed || doc.Servers[server][name].Hash != ""
			doc.drop(server, name)
		}
		return changed
	}
}

// Accepted reports whether the tool's definition, as last listed, is accepted
// now. If this process has not seen the tool listed, the client may be working
// from another wrapper's list, so the answer is no while a change is pending.
func (s *Store) Accepted(server, tool string) (bool, error) {
	pins, err := s.pinsCache.Read(s.pins)
	if err != nil {
		return false, err
	}
	hashes := pins.Servers[server][tool]
	s.mu.Lock()
	defer s.mu.Unlock()
	d, listed := s.listed.Servers[server][tool]
	if !listed {
		pending, err := s.pendingCache.Read(s.pending)
		d, changed := pending.Servers[server][tool]
		return err == nil && (!changed || slices.Contains(hashes, d.Hash)), err
	}
	if slices.Contains(hashes, d.Hash) {
		return true, nil
	}
	// The files may have changed since the list. Observing it again makes sure
	// that whatever is refused here is there for `grit trust` to show.
	verdicts, err := s.observe(server, []listing{{tool, d}})
	return err == nil && verdicts[0].Accepted, err
}
