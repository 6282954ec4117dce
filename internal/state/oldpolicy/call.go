package oldpolicy

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A call is the file of an open call. That is lines of JSON: the first has all
// the members, and each later one has the files that a person has accepted
// since. Appending takes no lock, and cannot bring back a file that is gone.
type call struct {
	Version int             `json:"version,omitzero"`
	Project string          `json:"project,omitzero"`
	ID      string          `json:"call,omitzero"`
	Began   time.Time       `json:"began,omitzero"`
	Owner   lineage.Process `json:"owner,omitzero"`
	Files   byPath[[]byte]  `json:"files"` // An absent file is null.

	path string
}

func (c call) line() ([]byte, error) {
	line, err := json.Marshal(c, jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}

// abandoned reports whether the call's process has gone. Of one in another
// container that cannot be known, so it is given a day.
func (c call) abandoned() bool {
	restarted := c.Owner.Scope != "" && !strings.HasPrefix(c.Owner.Scope, lineage.Boot())
	return restarted || c.Owner.Ended() || time.Since(c.Began) > 24*time.Hour && !c.Owner.Running()
}

func (c call) versions() map[string]Version {
	versions := map[string]Version{}
	for path, text := range c.Files {
		versions[path] = Version{text, text == nil, c.Project, c.ID, c.Began}
	}
	return versions
}

func (s *Store) callPath(project, id string) string {
	return filepath.Join(s.calls, fmt.Sprintf("%.8x-%s", sha256.Sum256([]byte(project)), id))
}

// Begin notes the texts that a project's mutating call starts with, by path and
// with nil for an absent file. The call is open until End, or until owner exits.
func (s *Store) Begin(project, id string, owner lineage.Process, texts map[string][]byte) error {
	line, err := call{Version: 1, Project: project, ID: id, Began: time.Now(), Owner: owner, Files: texts}.line()
	if err != nil {
		return err
	}
	// It is not synced: that would double what a small write waits for, to guard
	// only against a power cut in the very call that changes a policy.
	path := s.callPath(project, id)
	err = os.WriteFile(path, line, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(s.calls, 0o700), os.WriteFile(path, line, 0o600))
	}
	return jsonfile.Inaccessible(err)
}

// End keeps the old text of each file that changed while a call was open. It
// does nothing for a call that has already ended.
func (s *Store) End(project, id string) error {
	c, ok, err := readCall(s.callPath(project, id))
	if !ok {
		return err
	}
	return errors.Join(s.end(c), s.Tidy())
}

func (s *Store) end(c call) error {
	changed := c.versions()
	maps.DeleteFunc(changed, onDisk)
	if len(changed) > 0 {
		if err := s.save(changed); err != nil {
			return err
		}
	}
	// A sync here would be a third of a small write's cost. If a power cut brings
	// the file back, an edit of the policy made in its last seconds waits for trust.
	if err := os.Remove(c.path); !errors.Is(err, fs.ErrNotExist) { // another process may have ended it too
		return jsonfile.Inaccessible(err)
	}
	return nil
}

// restartCalls has the open calls take text as what they began with.
func (s *Store) restartCalls(path string, text []byte) error {
	calls, err := s.openCalls()
	if err != nil {
		return err
	}
	line, err := call{Files: map[string][]byte{path: text}}.line()
	if err != nil {
		return err
	}
	for _, c := range calls {
		if _, watched := c.Files[path]; !watched {
			continue
		}
		f, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			_, err = f.Write(line)
			err = errors.Join(err, f.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return jsonfile.Inaccessible(err)
		}
	}
	return nil
}

// openCalls returns the calls of every project, oldest first.
func (s *Store) openCalls() ([]call, error) {
	entries, err := os.ReadDir(s.calls)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, jsonfile.Inaccessible(err)
	}
	var calls []call
	for _, e := range entries {
		if !e.Type().IsRegular() {
			continue
		}
		c, ok, err := readCall(filepath.Join(s.calls, e.Name()))
		if err != nil {
			return nil, err
		}
		if ok {
			calls = append(calls, c)
		}
	}
	slices.SortFunc(calls, func(a, b call) int { return a.Began.Compare(b.Began) })
	return calls, nil
}

// readCall reports false for a call that has ended, or whose first line is not
// whole. Such a call has not been let through.
func readCall(path string) (c call, ok bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, false, nil
	}
	if err != nil {
		return c, false, jsonfile.Inaccessible(err)
	}
	for line := range bytes.Lines(data) {
		var next call
		if json.Unmarshal(line, &next, jsontext.AllowInvalidUTF8(true)) != nil || next.Files == nil {
			break
		}
		if ok {
			maps.Copy(c.Files, next.Files)
		} else {
			c, ok = next, true
		}
	}
	c.path = path
	return c, ok, nil
}
