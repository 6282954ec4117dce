package snap

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A SQLite database is a main file and up to three side files, named by these
// suffixes. The log and the journal hold part of its content, and make sense
// only beside the main file of the same moment. The third is shared memory,
// which SQLite builds again from the log, and which even a reader writes to.
const (
	walSuffix     = "-wal"
	journalSuffix = "-journal"
	shmSuffix     = "-shm"
)

// The first bytes of each kind of file. An encrypted database has only the last two.
const (
	databaseMagic = "SQLite format 3\x00"
	walMagic      = "\x37\x7f\x06"
	journalMagic  = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
)

// splitSideFile goes by the name alone. For any other path the suffix is empty.
func splitSideFile(path string) (main, suffix string) {
	for _, suffix := range [...]string{walSuffix, journalSuffix, shmSuffix} {
		if main, ok := strings.CutSuffix(path, suffix); ok && !strings.HasSuffix(main, "/") {
			return main, suffix
		}
	}
	return path, ""
}

// isDatabaseFile reports whether path is a SQLite database on disk, or a side file of one.
func isDatabaseFile(path string) bool {
	main, _ := splitSideFile(path)
	var st unix.Stat_t
	if err := unix.Lstat(main, &st); err != nil || kindOf(&st) != file || !wholePages(st.Size) {
		return false
	}
	var start [len(databaseMagic)]byte
	err := withOpen(unix.AT_FDCWD, main, func(fd int) error {
		_, err := unix.Read(fd, start[:])
		return err
	})
	return err == nil && string(start[:]) == databaseMagic
}

// wholePages spares most files from being read: a page is a multiple of 512 bytes.
func wholePages(size int64) bool { return size > 0 && size%512 == 0 }

// withSideFiles adds the log and the journal of each path that is a database, or is named like one to come.
func withSideFiles(paths []string) []string {
	all := paths
	for _, path := range paths {
		_, suffix := splitSideFile(path)
		extension := filepath.Ext(path)
		if suffix == "" && (extension == ".db" || extension == ".sqlite" || extension == ".sqlite3" || isDatabaseFile(path)) {
			all = append(all, path+walSuffix, path+journalSuffix)
		}
	}
	return all
}

// startsWith reports whether e is a stored file that begins with magic. Damage is left for a restore to find.
func (o *objects) startsWith(e entry, magic string) bool {
	if e.kind != file || e.size < int64(len(magic)) {
		return false
	}
	chunks, err := o.chunks(e)
	if err != nil {
		return false
	}
	first, _ := o.get(chunks[0])
	return bytes.HasPrefix(first, []byte(magic))
}

func (o *objects) isDatabase(e entry) bool {
	return wholePages(e.size) && o.startsWith(e, databaseMagic)
}

// databaseOf returns the main file of the database whose content c changes, or "".
func (o *objects) databaseOf(c change) string {
	if o.isDatabase(c.before) || o.isDatabase(c.after) {
		return c.path
	}
	main, suffix := splitSideFile(c.path)
	magic := walMagic
	if suffix == journalSuffix {
		magic = journalMagic
	}
	if suffix != "" && (o.startsWith(c.before, magic) || o.startsWith(c.after, magic)) {
		return main
	}
	return ""
}

func (e entry) emptyOrAbsent() bool { return e.kind == absent || e.kind == file && e.size == 0 }

// holdsNoContent reports whether c, if it is of a database, is only what opening
// or reading one does: it writes the shared memory, and makes an empty log.
func (c change) holdsNoContent() bool {
	_, suffix := splitSideFile(c.path)
	if suffix == shmSuffix {
		return c.before.kind <= file && c.after.kind <= file
	}
	return suffix != "" && c.before.emptyOrAbsent() && c.after.emptyOrAbsent()
}

// onlyDatabaseUse reports whether c shows no more than that a database was open.
func (d *delta) onlyDatabaseUse(c change) bool {
	if !c.holdsNoContent() {
		return false
	}
	main, _ := splitSideFile(c.path)
	return slices.ContainsFunc([][]root{d.before, d.after}, func(roots []root) bool {
		e, err := d.objects.lookup(roots, main)
		return err == nil && d.objects.isDatabase(e)
	})
}

// A database is one that a plan has to put back.
type database struct {
	main   string
	chosen []string // its files that were asked for
}

// contentFiles returns the paths of all but the shared memory.
func (db database) contentFiles() []string {
	return []string{db.main, db.main + walSuffix, db.main + journalSuffix}
}

func (db database) files() []string { return append(db.contentFiles(), db.main+shmSuffix) }

// findDatabases returns the databases among the changes.
func (p *plan) findDatabases(chosen map[string]change) (found []database) {
	mains := map[string]bool{}
	for _, c := range chosen {
		if main := p.store.objects.databaseOf(c); main != "" {
			mains[main] = true
		}
	}
	for _, main := range slices.Sorted(maps.Keys(mains)) {
		db := database{main: main}
		db.chosen = slices.DeleteFunc(db.files(), func(path string) bool {
			_, ok := chosen[path]
			return !ok
		})
		found = append(found, db)
	}
	return found
}

// addDatabase plans to put all the files of a database back as one capture had
// them, whichever of them changed or were asked for.
func (p *plan) addDatabase(db database, chosen map[string]change) error {
	states, err := p.statesBefore(db, chosen)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(states, func(e entry) bool { return !e.covered() }); i >= 0 {
		for _, path := range db.chosen {
			p.kept[path] = true
		}
		p.warnings.add(db.main, fmt.Sprintf("the database is left as it is, since %s is not in the snapshot", filepath.Base(db.contentFiles()[i])))
		return nil
	}
	var unchanged []change
	for i, path := range db.contentFiles() {
		if err := p.addDatabaseFile(path, states[i], chosen); err != nil {
			return err
		}
		if st := p.steps[path]; st == nil || st.unrecorded {
			unchanged = append(unchanged, change{path, states[i], states[i]})
		}
	}
	if len(unchanged) == len(states) {
		for _, path := range db.contentFiles() {
			delete(p.steps, path)
		}
		return nil
	}
	p.unchanged = append(p.unchanged, unchanged...)
	p.databases = append(p.databases, db)
	if slices.ContainsFunc(db.contentFiles(), func(path string) bool { return p.conflicts[path] != "" }) {
		p.conflictOver(db, "another file of its database has changed since")
	}
	shm, err := p.inspect(db.main+shmSuffix, entry{}, entry{})
	if err == nil && shm.before.kind == file { // it describes a log that is about to go
		shm.unrecorded = true
		p.put(shm)
	}
	return err
}

func (p *plan) addDatabaseFile(path string, wanted entry, chosen map[string]change) error {
	c, changed := chosen[path]
	if !changed {
		c, changed = p.wanted[path]
	}
	if !changed {
		c = change{path, wanted, wanted}
	}
	if err := p.add(change{path, wanted, c.after}); err != nil {
		return err
	}
	st := p.steps[path]
	switch {
	case st == nil:
	case st.holdsNoContent():
		delete(p.conflicts, path)
		st.unrecorded = true
		if st.after.kind != absent {
			delete(p.steps, path)
		}
	case !c.before.same(wanted) && !(change{path, c.before, wanted}).holdsNoContent():
		p.conflicts[path] = "changed between the calls"
	case (change{path, c.after, st.before}).holdsNoContent():
		delete(p.conflicts, path)
	}
	return nil
}

// conflictOver puts each file of db that was asked for in conflict, so that a caller who leaves those out leaves it whole.
func (p *plan) conflictOver(db database, reason string) {
	for _, path := range db.chosen {
		if p.conflicts[path] == "" {
			p.conflicts[path] = reason
		}
	}
}

// statesBefore returns the content files of db as they were before the first of the changes to it.
func (p *plan) statesBefore(db database, chosen map[string]change) ([]entry, error) {
	source, err := p.firstWindowOf(db, chosen)
	if err != nil {
		return nil, err
	}
	var states []entry
	for _, path := range db.contentFiles() {
		e, err := p.store.records.stateBefore(source, path)
		if err != nil {
			return nil, err
		}
		// A side file that no capture looked for has no fingerprint, and counts as absent.
		if path != db.main && e == (entry{kind: excluded}) {
			e = entry{}
		}
		states = append(states, e)
	}
	return states, nil
}

// firstWindowOf is the target, unless the changes come from several windows and db's from a later one.
func (p *plan) firstWindowOf(db database, chosen map[string]change) (*record, error) {
	rs := p.store.records
	if p.histories != nil {
		if e, err := rs.stateBefore(p.target, db.main); err != nil || e.covered() {
			return p.target, err
		}
	}
	for _, id := range rs.objects.windows(p.target.id) {
		r, err := rs.load(id)
		var d *delta
		if err == nil {
			d, err = rs.delta(r)
		}
		if errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, path := range db.chosen {
			if c, ok := d.changes[path]; ok && c.before.same(chosen[path].before) {
				return r, nil
			}
		}
	}
	return p.target, nil
}

// stateBefore returns what was at path when a window began.
func (rs *records) stateBefore(r *record, path string) (entry, error) {
	if i := slices.IndexFunc(r.overrides, func(c change) bool { return c.path == path }); i >= 0 {
		return r.overrides[i].before, nil
	}
	e, err := rs.objects.lookup(r.before, path)
	return e.shallow(), err
}

// choices returns the paths that a rollback can be asked for: those that changed, and the databases that they are part of.
func (p *plan) choices() []string {
	paths := slices.Collect(maps.Keys(p.wanted))
	for _, db := range p.findDatabases(p.wanted) {
		paths = append(paths, db.main)
	}
	return paths
}

// withDatabase returns all the files of the database at path, or else just path.
func (p *plan) withDatabase(path string) []string {
	db := database{main: path}
	for _, member := range db.contentFiles() {
		if c, ok := p.wanted[member]; ok && p.store.objects.databaseOf(c) == path {
			return db.files()
		}
	}
	return []string{path}
}
