package snap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// Options are what a Store needs to know beside its project.
type Options struct {
	// Private folders are never captured or restored, like .grit at any depth.
	Private []string

	// Amended is told of changes that may not be on record: those that only a later
	// walk found, and all those of a window whose process, which may be any, died
	// before closing it. After a crash it may be told twice. It may be called from
	// any goroutine, with the store unlocked, and not after Close has returned.
	Amended func(id string, r Result)

	// Progress follows long work, one call at a time. The units depend on the task.
	Progress func(task string, done, total int64)
}

// A Store holds one project's snapshots. It may be used by many goroutines, and
// many processes may have the same one open.
type Store struct {
	project string
	private []string
	options Options
	turn    lock
	busy    lock

	// Tests change these.
	turnLength time.Duration
	quietAfter time.Duration
	smallTree  int // up to this many nodes a walk is as quick as events, and misses less
	noWatcher  bool

	// These belong to whoever holds busy.
	objects    *objects
	trackers   map[trackerKey]*tracker
	captures   int
	limits     *Limits // of the latest Begin
	amendments []amendment

	quiet    quiet
	recovers atomic.Bool
}

type amendment struct {
	id     uint64
	result Result
	marker *flock.Flock // of a dead process's window, else nil
}

// Open returns the store in the .grit folder of a project. It reads and creates nothing yet.
func Open(project string, options Options) *Store {
	if abs, err := filepath.Abs(project); err == nil {
		project = resolve(abs)
	}
	o := newObjects(filepath.Join(project, ownFolder, "snapshots"))
	s := &Store{
		project: project, options: options, objects: o, trackers: map[trackerKey]*tracker{},
		turn: newLock(o.path("turn")), busy: newLock(o.path("lock")),
		turnLength: 5 * time.Second, quietAfter: 500 * time.Millisecond, smallTree: 128,
	}
	for _, path := range options.Private {
		s.private = append(s.private, resolve(s.absolute(path)))
	}
	return s
}

// Close finishes the work that waits for calls to go quiet, and frees the store.
func (s *Store) Close() error {
	s.quiet.stop()
	err := s.tidy(context.Background())
	_ = s.busy.enter(context.Background()) // fails only if cancelled
	defer s.busy.leave()
	for _, t := range s.trackers {
		t.stopWatching()
	}
	clear(s.trackers)
	s.objects.close()
	s.limits = nil
	return err
}

// locked runs work as the only user of the store.
func (s *Store) locked(ctx context.Context, work func() error) error {
	if s.quiet.interrupt() {
		defer s.armQuiet()
	}
	return s.alone(ctx, func() error { return s.current(ctx, work) })
}

// alone runs work as the only user of the store in this process.
func (s *Store) alone(ctx context.Context, work func() error) error {
	if err := s.busy.enter(ctx); err != nil {
		return err
	}
	err := work()
	amendments := s.amendments
	s.amendments = nil
	s.busy.leave()
	for _, a := range amendments {
		if s.options.Amended != nil {
			s.options.Amended(formatID(a.id), a.result)
		}
		if a.marker != nil {
			s.dropMarker(a.marker)
		}
	}
	return s.explain(err)
}

// current runs work, within alone, with other processes locked out and their writes read.
func (s *Store) current(ctx context.Context, work func() error) error {
	unlock, err := s.busy.lockFile(ctx)
	if err == nil {
		defer unlock()
	} else if !errors.Is(err, fs.ErrNotExist) { // with no store there is nothing to read, and writes fail
		return err
	}
	if err := s.objects.refresh(); err != nil {
		return err
	}
	err = work()
	if flushErr := s.objects.flush(); err == nil {
		err = flushErr
	}
	return err
}

// explain adds the remedy to a failure that does not have one.
func (s *Store) explain(err error) error {
	pathErr, _ := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || hint.Of(err) != "":
		return err
	case errors.Is(err, errDamaged):
		return hint.With(err, "run `grit snapshots verify` to see what is affected")
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return hint.With(err, "free some disk space, or lower max_store under [snapshot] and run `grit snapshots prune`")
	case pathErr != nil && within(pathErr.Path, filepath.Dir(s.objects.dir)):
		return hint.With(fmt.Errorf("cannot use the snapshot store: %w", err), "make %s a folder that you can read and write", s.objects.dir)
	}
	return err
}

// meter returns a function that adds to the progress of a task.
func (s *Store) meter(task string, total int64) func(int64) {
	var mu sync.Mutex
	var done int64
	return func(n int64) {
		if s.options.Progress != nil {
			mu.Lock()
			defer mu.Unlock()
			done = min(done+n, total)
			s.options.Progress(task, done, total)
		}
	}
}
