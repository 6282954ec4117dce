package snap

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/proc/holder"
)

// A liveFile is one that something else keeps writing: it changes between calls,
// and is held open. Captures keep its last copy in its place, without reading it,
// so its writes are no call's. Times are in nanoseconds since 1970.
type liveFile struct {
	path        string
	inode       uint64
	size, mtime int64 // when it was last looked at
	copied      int64 // when its copy was stored
	active      int64 // when it was last seen to have changed between calls

	// ending is a hash of the last bytes of a file that grows, and otherwise 0. A log
	// that a call truncates may be as long as before by the call's end, so its size does not tell.
	ending uint64
}

const (
	// A file that has not changed between calls for this long is live no more. A
	// database gets less, since a call is likelier to be what writes to it next.
	liveFor         = 10 * time.Minute
	liveDatabaseFor = 10 * time.Second

	// A copy is renewed after this long for each MiB, so copying takes a small and fixed share of the time.
	copyAgePerChunk = 10 * time.Second

	// A file that no capture has seen, and that is held open and was just written,
	// is watched for this long before the call leaves.
	justWritten = time.Second
	watchFor    = 250 * time.Millisecond

	maxLive = 256
)

// A frozenFile is a live file with the copy that stands for it.
type frozenFile struct {
	liveFile
	copy entry
}

// family returns a file with the others whose copies must come from the same moment.
// The first two are those that last: for a database, its main file and its log.
func family(path string) []string {
	if !isDatabaseFile(path) {
		return []string{path}
	}
	main, _ := splitSideFile(path)
	return []string{main, main + walSuffix, main + journalSuffix, main + shmSuffix}
}

// continues reports whether a file has only been written to since it was last
// looked at, and not replaced or truncated.
func (f liveFile) continues(now stamp) bool { return now.inode == f.inode && now.size >= f.size }

// endingAt hashes the bytes of a file that come just before an offset. It is 0 if they cannot be read.
func endingAt(path string, offset int64) uint64 {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0
	}
	defer f.Close()
	last := make([]byte, min(offset, 256))
	if _, err := f.ReadAt(last, offset-int64(len(last))); err != nil {
		return 0
	}
	return xxhash.Sum64(last)
}

// rewritten reports whether a file that only grew has lost what it ended with.
func (f liveFile) rewritten() bool { return f.ending != 0 && endingAt(f.path, f.size) != f.ending }

// seenAt returns f after a look at the file.
func (f liveFile) seenAt(now stamp) liveFile {
	if f.ending != 0 && now.size != f.size {
		f.ending = endingAt(f.path, now.size)
	}
	f.size, f.mtime = now.size, now.mtime
	return f
}

// liveSideFiles returns the changes to the side files of live databases, which their own processes make and remove.
func liveSideFiles(d *delta, live []liveFile) (found []change) {
	for _, f := range live {
		if _, changed := d.changes[f.path]; changed {
			continue
		}
		for _, suffix := range [...]string{walSuffix, journalSuffix, shmSuffix} {
			if c, ok := d.changes[f.path+suffix]; ok {
				found = append(found, c)
			}
		}
	}
	return found
}

// frozenIn returns a window's live files with their copies in one of its captures.
func (rs *records) frozenIn(r *record, roots []root) map[string]frozenFile {
	frozen := map[string]frozenFile{}
	for _, f := range r.live {
		if e, err := rs.objects.lookup(roots, f.path); err == nil && e.kind == file && rs.objects.has(e.key) {
			frozen[f.path] = frozenFile{f, e}
		}
	}
	return frozen
}

// freeze gives each frozen file its copy's content. Such a node stays among the
// unread, so that a capture in which it is not frozen reads it.
func (t *tracker) freeze() map[*node]bool {
	var frozen map[*node]bool
	for path, f := range t.frozen {
		if !within(path, t.top.name) {
			continue
		}
		n, missing := t.nearest(path)
		if missing != "" || n.kind != file && n.kind != large || !f.continues(n.stamp) || f.rewritten() {
			continue
		}
		e := f.copy
		e.mode, e.uid, e.gid = n.mode, n.uid, n.gid
		t.set(n, e)
		n.racy, t.unread[n] = true, true
		delete(t.unannounced, n)
		if frozen == nil {
			frozen = map[*node]bool{}
		}
		frozen[n] = true
	}
	return frozen
}

// stampAt returns what the scan saw of a regular file.
func (c *capture) stampAt(path string) (stamp, bool) {
	for _, t := range c.trackers {
		if t.covers(path) {
			n, missing := t.nearest(path)
			return n.stamp, missing == "" && (n.kind == file || n.kind == large)
		}
	}
	return stamp{}, false
}

// A liveReview decides, for one Begin, which files are live.
type liveReview struct {
	capture *capture
	record  *record // the new window, with its named paths
	now     int64
	live    map[string]frozenFile
	renewed map[string]bool // live, but due for a new copy
	stopped map[string]bool // live no more, so their changes so far are no evidence
}

// own reports whether the call names a file itself, and not merely a folder above it.
func (v *liveReview) own(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return slices.Contains(v.record.named, path) || withinAny(path, v.record.files)
	})
}

// carryOver keeps the files that were live at the last capture and still are. It comes before the commit, which skips them.
func (v *liveReview) carryOver(was map[string]frozenFile) {
	for path := range was {
		if _, done := v.live[path]; done || v.renewed[path] || v.stopped[path] {
			continue
		}
		paths := family(path)
		members, bytes, active, intact := v.review(paths, was)
		limit := liveFor
		if len(paths) > 1 {
			limit = liveDatabaseFor
		}
		stopped := v.now-active > int64(limit) || v.own(paths) || !slices.ContainsFunc(paths, holder.Open)
		renew := !intact || v.now-was[path].copied > int64(copyAgePerChunk)*(1+bytes/chunkSize)
		for _, path := range paths {
			v.stopped[path], v.renewed[path] = stopped, renew && !stopped
		}
		for _, f := range members {
			f.active = active
			if !stopped && !renew {
				v.live[f.path] = f
			}
		}
	}
}

// review brings what is known of a family up to date. It is intact if the copies can go on standing for it.
func (v *liveReview) review(paths []string, was map[string]frozenFile) (members []frozenFile, bytes, active int64, intact bool) {
	intact = true
	for i, path := range paths {
		f, known := was[path]
		at, exists := v.capture.stampAt(path)
		active = max(active, f.active)
		if !known && !exists {
			continue
		}
		if i >= 2 {
			continue // the journal and the shared memory come and go
		}
		if at.size != f.size || at.mtime != f.mtime {
			active = v.now
		}
		intact = intact && known && exists && f.continues(at) && !f.rewritten()
		f.liveFile = f.seenAt(at)
		members, bytes = append(members, f), bytes+at.size
	}
	return members, bytes, active, intact
}

// adopt makes a file live, with its family, if it is held open. It comes after the commit, so the copies are fresh.
func (v *liveReview) adopt(path string, grows bool) {
	if _, known := v.live[path]; known || v.stopped[path] || len(v.live) >= maxLive {
		return
	}
	if at, ok := v.capture.stampAt(path); !ok || v.now-at.mtime > int64(liveFor) || !holder.Open(path) {
		return
	}
	paths := family(path)
	if v.own(paths) {
		return
	}
	for i, path := range paths {
		if at, ok := v.capture.stampAt(path); ok && i < 2 {
			f := liveFile{path: path, inode: at.inode, size: at.size, mtime: at.mtime, copied: v.now, active: v.now}
			if grows && len(paths) == 1 {
				f.ending = endingAt(path, at.size)
			}
			v.live[path] = frozenFile{liveFile: f}
		}
	}
}

// watch adopts those of some new files that change while no call is at work.
func (v *liveReview) watch(ctx context.Context, paths []string) {
	paths = slices.DeleteFunc(paths, func(path string) bool { return !holder.Open(path) || v.own(family(path)) })
	for deadline := time.Now().Add(watchFor); len(paths) > 0; time.Sleep(watchFor / 25) {
		var unchanged []string
		for _, path := range paths {
			var st unix.Stat_t
			before, _ := v.capture.stampAt(path)
			if err := unix.Lstat(path, &st); err == nil && stampOf(&st) != before {
				v.adopt(path, st.Size > before.size)
			} else {
				unchanged = append(unchanged, path)
			}
		}
		paths = unchanged
		if len(paths) == 0 || time.Now().After(deadline) || ctx.Err() != nil {
			return
		}
	}
}

// justWrittenIn returns the first of a tracker's unread files that were written a moment ago.
func (v *liveReview) justWrittenIn(t *tracker) (paths []string) {
	for n := range t.unread {
		if n.kind == file && n.size > 0 && v.now-n.stamp.mtime < int64(justWritten) && len(paths) < maxLive {
			paths = append(paths, n.path())
		}
	}
	return paths
}

func (v *liveReview) list() (files []liveFile) {
	for _, path := range slices.Sorted(maps.Keys(v.live)) {
		files = append(files, v.live[path].liveFile)
	}
	return files
}

// noteLive records how a window's live files stand at its end, so that the next
// Begin can tell whether they changed between the calls.
func (c *capture) noteLive(r *record) {
	for i, f := range r.live {
		if at, ok := c.stampAt(f.path); ok && f.continues(at) && !f.rewritten() {
			r.live[i] = f.seenAt(at)
		}
	}
}

// copiedAt returns when the copy of a live file was stored, and the zero time for any other path.
func (r *record) copiedAt(path string) time.Time {
	for _, f := range r.live {
		if f.path == path {
			return time.Unix(0, f.copied)
		}
	}
	return time.Time{}
}

// LiveFiles returns the files that something else was writing all the time when
// the last snapshot was taken, from the project or else absolute.
func (s *Store) LiveFiles(ctx context.Context) (paths []string, err error) {
	err = s.locked(ctx, func() error {
		b, err := s.records.baselineOf(s.tree.project, lookBackForTree)
		if b.last != nil {
			for _, f := range b.last.live {
				paths = append(paths, s.tree.relative(f.path))
			}
		}
		return err
	})
	return paths, err
}
