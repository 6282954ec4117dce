// Package guarded keeps a person's commands from running inside a guarded
// call, where an agent could use them to approve its own call or to loosen its
// own policy.
//
// A host marks the process below which guarded work runs: a wrapper's server,
// or a client for as long as it has a shell call open. A command is inside a
// guarded call if one of its ancestors is marked. A process that detaches
// itself has other ancestors, and gets past this.
//
// A mark is a file, guarded/PROCESS-ID.json, where both parts are hashes. It is
// kept twice: in the key folder, which speaks for all of a person's projects,
// and in the project's state, where a command that is given another HOME still
// finds it.
package guarded

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// maxAge is how long a mark is kept whose process cannot be seen from here, as after a reboot.
const maxAge = 30 * 24 * time.Hour

// A Mark says that whatever runs below a process is inside a guarded call.
type Mark struct {
	Below lineage.Process `json:"below"`
	// ID tells apart the marks of one process, such as a client's shell calls.
	ID string `json:"id"`
	// What is for a message: "the server git", or "a shell call of claude".
	What string `json:"what"`
	// Projects are the roots of the call's project, and of any whose policy or vault it uses.
	Projects []string `json:"projects"`
}

// Concerns reports whether a command in the project at root could change or
// bypass the call's project. One project inside another can do that to either.
func (m Mark) Concerns(root string) bool {
	return slices.ContainsFunc(m.Projects, func(own string) bool { return pathglob.Under(root, own) || pathglob.Under(own, root) })
}

// Marks are those of one person and one project.
type Marks struct {
	folders []string
	backup  *backup.Backup
}

// Open returns the marks in a key folder and a project's state folder. It touches no file.
func Open(keys, state string) Marks {
	return Marks{[]string{filepath.Join(keys, "guarded"), filepath.Join(state, "guarded")}, backup.Of(filepath.Dir(state), keys)}
}

func short(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func prefix(p lineage.Process) string { return short(fmt.Sprint(p.PID, p.Started, p.Scope)) + "-" }

func name(below lineage.Process, id string) string { return prefix(below) + short(id) + ".json" }

// A mark means nothing once its process has gone, so it need not survive a power cut.
func file(folder, name string) jsonfile.File[Mark] {
	return jsonfile.File[Mark]{
		Path: filepath.Join(folder, name), Lock: folder + ".lock", NoSync: true,
		Loss: "lets that call run a person's commands",
	}
}

// Add stores m, which counts until Remove is called, from any process, or its own process ends.
func (ms Marks) Add(m Mark) error {
	for _, folder := range ms.folders {
		sweep(folder)
		// The key folder has every mark too, so the project's need only be written, and not kept from a deletion.
		err := ms.backup.Retry(func() error {
			return file(folder, name(m.Below, m.ID)).Update(func(stored *Mark) bool {
				*stored = m
				return true
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Remove drops the mark with this process and id, if there is one.
func (ms Marks) Remove(below lineage.Process, id string) error {
	var failed error
	for _, folder := range ms.folders {
		err := os.Remove(filepath.Join(folder, name(below, id)))
		if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return jsonfile.Inaccessible(failed)
}

// sweep removes what killed hosts have left. Such marks match no process, so a failure does no harm.
func sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		f := file(folder, entry.Name())
		m, err := f.Read()
		if err != nil {
			continue
		}
		if m.Below.Ended() || isOld(entry) && !m.Below.Running() {
			_ = os.Remove(f.Path)
		}
	}
}

func isOld(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > maxAge
}

// Around returns the marks of this process's ancestors: the guarded calls that it is inside.
func (ms Marks) Around() ([]Mark, error) {
	var around []Mark
	ancestors := lineage.Ancestors()
	for _, folder := range ms.folders {
		entries, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, jsonfile.Inaccessible(err)
		}
		for _, entry := range entries {
			if !slices.ContainsFunc(ancestors, func(p lineage.Process) bool { return strings.HasPrefix(entry.Name(), prefix(p)) }) {
				continue
			}
			m, err := file(folder, entry.Name()).Read()
			if err != nil {
				return nil, err
			}
			if m.Below.PID != 0 { // otherwise it was removed a moment ago
				around = append(around, m)
			}
		}
	}
	return around, nil
}
