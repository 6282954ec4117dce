package state

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
)

const runningFolder = "running"

// layersPrefix starts the entry of a wrapper that reads the upper layers. The
// mark is in the name because the first release refuses a member that it does not know.
const layersPrefix = "layers-"

// A Wrapper is one running `grit run`.
type Wrapper struct {
	PID     int       `json:"pid"`
	Agent   string    `json:"agent"`
	Server  string    `json:"server"`
	Started time.Time `json:"started"`
	Monitor bool      `json:"monitor"`
	// Enforced and Lacking say what the sandbox does, and what it was asked to do and cannot.
	Enforced []string `json:"enforced"`
	Lacking  []string `json:"lacking"`

	// FirstRelease is set by Running, for a wrapper that reads only the project's own policy and state.
	FirstRelease bool `json:"-"`
}

// Register lists this process as w, whose PID and Started it fills in, until
// leave is called or the process ends in any way. The caller must keep leave:
// the entry lasts only while that is reachable.
func (s *Store) Register(w Wrapper) (leave func(), err error) {
	w.PID, w.Started = os.Getpid(), now().Truncate(time.Millisecond)
	data, err := json.Marshal(struct {
		Version int `json:"version"`
		Wrapper
	}{1, w}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	if _, err := s.alive(func(path string) { _ = os.Remove(path) }); err != nil {
		return nil, err
	}
	var f *os.File
	path := s.path(filepath.Join(runningFolder, layersPrefix+rand.Text()+".json"))
	leave = func() {
		_ = os.Remove(path) // an entry left unlocked counts for nothing
		_ = f.Close()
	}
	err = s.backup.Save(path, func() (err error) {
		leave() // an earlier run's entry may have lost its name
		f, err = lockedEntry(path)
		if err == nil {
			_, err = f.Write(append(data, '\n'))
		}
		return err
	})
	if err != nil {
		leave()
		return nil, jsonfile.Inaccessible(err)
	}
	return leave, nil
}

// lockedEntry creates a file and locks it. Between the two, another wrapper
// may take it for stale and remove it; then it starts again.
func lockedEntry(path string) (f *os.File, err error) {
	const tries = 100
	for range tries {
		f, err = createLocked(path)
		if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return f, err
}

func createLocked(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
	if err == nil {
		_, err = os.Lstat(f.Name())
	}
	if err != nil {
		_ = f.Close() // nothing was written
		return nil, err
	}
	return f, nil
}

// alive returns the names of the written entries that are locked. It calls
// stale for each unlocked one, while holding its lock.
func (s *Store) alive(stale func(path string)) (names []string, err error) {
	err = s.backup.Steady(func() (err error) {
		names, err = s.lockedEntries(stale)
		return err
	})
	return names, err
}

func (s *Store) lockedEntries(stale func(path string)) ([]string, error) {
	files, err := listJSON(s.path(runningFolder))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, info := range files {
		name := filepath.Join(runningFolder, info.Name())
		f, err := os.OpenFile(s.path(name), os.O_RDONLY|unix.O_NONBLOCK, 0)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, jsonfile.Inaccessible(err)
		}
		if unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil {
			stale(f.Name())
		} else if info.Size() > 0 {
			names = append(names, name)
		}
		_ = f.Close()
	}
	return names, nil
}

// Running returns the wrappers that are alive, oldest first.
func (s *Store) Running() ([]Wrapper, error) {
	names, err := s.alive(func(string) {})
	if err != nil {
		return nil, err
	}
	var wrappers []Wrapper
	for _, name := range names {
		w, err := file[Wrapper](s, name, "hides that wrapper from `grit status`").Read()
		if err != nil {
			return nil, err
		}
		w.FirstRelease = !strings.HasPrefix(filepath.Base(name), layersPrefix)
		if w.PID != 0 {
			wrappers = append(wrappers, w)
		}
	}
	slices.SortFunc(wrappers, func(a, b Wrapper) int { return a.Started.Compare(b.Started) })
	return wrappers, nil
}
