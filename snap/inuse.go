package snap

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/holder"
)

// An inUseError is the conflict that Force does not override: the process would
// go on writing to the file that was replaced, and its work would be lost.
type inUseError struct{ files []Note }

func (e inUseError) Error() string {
	text := fmt.Sprintf("nothing was rolled back, because %s is %s", e.files[0].Path, e.files[0].Reason)
	if others := len(e.files) - 1; others > 0 {
		text += fmt.Sprintf(" (and %d more)", others)
	}
	return text
}

func (inUseError) Is(target error) bool { return target == ErrConflict }

// refusal returns the error for the conflicts that stop the plan, or nil.
func (p *plan) refusal() error {
	switch {
	case len(p.inUse) > 0:
		return hint.With(inUseError{p.store.tree.notes(p.inUse)}, "stop that process and try again, or name the other paths to put back; --force does not override this")
	case len(p.conflicts) > 0 && !p.how.Force:
		return hint.With(ErrConflict, "name the paths to put back, or pass --force; what that replaces is stored, and can be had back")
	}
	return nil
}

func (w *workTree) notes(reasons map[string]string) (notes []Note) {
	for _, path := range slices.Sorted(maps.Keys(reasons)) {
		notes = append(notes, Note{w.relative(path), reasons[path]})
	}
	return notes
}

// findUsers notes each file of the plan that is in use, and returns those of which it cannot tell.
func (p *plan) findUsers(steps []*step) (unknown []string) {
	var paths []string
	for _, st := range steps {
		if st.before.kind == file || st.before.kind == large || st.before.kind == unreadable {
			paths = append(paths, st.path)
		}
	}
	for _, db := range p.databases {
		// A main file that the call deleted counts too: its server still writes to it.
		if st := p.steps[db.main]; st == nil || st.before.kind == absent {
			paths = append(paths, db.main)
		}
	}
	open, unknown := writersOf(paths)
	for path, writer := range open {
		p.inUse[path] = "open for writing in " + writer.String()
	}
	for _, db := range p.databases {
		p.findDatabaseUser(db, open)
	}
	maps.Copy(p.conflicts, p.inUse)
	return slices.DeleteFunc(unknown, func(path string) bool { return p.inUse[path] != "" })
}

// writersOf gives a writer a moment to finish: a tool may answer before it has closed its file.
func writersOf(paths []string) (open map[string]holder.Process, unknown []string) {
	for _, pause := range [...]time.Duration{0, 50 * time.Millisecond, 200 * time.Millisecond} {
		if open != nil && len(open) == 0 {
			break
		}
		time.Sleep(pause)
		open = map[string]holder.Process{}
		for i, use := range holder.Writers(paths) {
			if use.Open {
				open[paths[i]] = use.Process
			} else if use.Unknown {
				unknown = append(unknown, paths[i])
			}
		}
		paths = slices.Collect(maps.Keys(open))
	}
	return open, unknown
}

// findDatabaseUser counts a database as in use if any of its files is. SQLite's
// own locks show a user that nothing else does: a reader, or one on macOS.
func (p *plan) findDatabaseUser(db database, open map[string]holder.Process) {
	var reason string
	for _, path := range db.files() {
		if writer, ok := open[path]; ok && reason == "" {
			reason = "open for writing in " + writer.String()
		}
		delete(p.inUse, path)
	}
	for _, path := range db.files() {
		if user, locked := holder.RecordLock(path); locked && (reason == "" || user.PID > 0 && open[db.main].PID == 0) {
			reason = "a database in use by " + user.String()
		}
	}
	if reason == "" {
		return
	}
	for _, path := range append([]string{db.main}, db.chosen...) {
		p.inUse[path] = reason
	}
}

// doubt deals with the files that a process out of sight may be writing. A
// database with shared memory or a journal beside it is open, or its last user
// crashed. Only a person can tell which, so that is a conflict.
func (p *plan) doubt(unknown []string) {
	if len(unknown) == 0 {
		return
	}
	for _, db := range p.databases {
		if !slices.Contains(unknown, db.main) {
			continue
		}
		for _, side := range db.files()[1:] {
			if st := p.steps[side]; st != nil && st.before.size > 0 {
				p.conflicts[db.main] = "a database that looks to be in use, and grit cannot see by what"
				p.conflictOver(db, p.conflicts[db.main])
			}
		}
	}
	which := "it"
	if len(unknown) > 1 {
		which = fmt.Sprintf("it, or %d of the other files,", len(unknown)-1)
	}
	p.warnings.add(slices.Min(unknown), "grit cannot see whether some process has "+which+" open for writing")
}
