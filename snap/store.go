package snap

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/grit-mcp/grit/internal/base/backup"
)

// Options are what a Store needs to know beside its project.
type Options struct {
	// Private folders are never captured or restored, like .grit at any depth.
	Private []string

	// KeyDir is the key folder of a gate on this project, if it has one. Should a
	// guarded call delete the store, it then comes back from there before it is used.
	KeyDir string

	// Amended is told of changes that may not be on record: those that only a later
	// walk found, and all those of a window whose process, which may be any, died
	// before closing it. After a crash it may be told twice. It may be called from
	// any goroutine, with the store unlocked, and not after Close has returned.
	Amended func(id string, r Result)

	// Outside is told of what Begin finds changed since the last capture, with no call at
	// work. These changes get a window of their own, so the id can be rolled back. It is
	// called before Begin returns, with the store unlocked. If it is nil, they are not kept.
	Outside func(id string, r Result)

	// Waiting is told which process holds the store, once that has kept this one
	// waiting for a second. After 25 seconds the wait fails. It must not use the store.
	Waiting func(reason string)

	// Progress follows long work, one call at a time. The units depend on the task.
	Progress func(task string, done, total int64)
}

// A Store holds one project's snapshots. It may be used by many goroutines, and
// many processes may have the same one open.
type Store struct {
	options  Options
	tree     *workTree
	markers  markers
	progress *progress
	turn     *turn
	idle     *idleTimer
	lock     lock
	waiter   *waiter

	// These belong to whoever holds the lock's mutex.
	objects    *objects
	records    *records
	scanner    *scanner
	restorer   *restorer
	pruner     *pruner
	recovery   *recovery
	amendments *amendments
	limits     *Limits // of the latest Begin

	recoverWhenIdle atomic.Bool
}

// Open returns the store in the .grit folder of a project. It reads and creates nothing yet.
func Open(project string, options Options) *Store {
	s := &Store{options: options, tree: newWorkTree(project, options.Private), progress: &progress{options.Progress}, amendments: &amendments{}}
	s.objects = newObjects(filepath.Join(s.tree.project, ownFolder, "snapshots"))
	if options.KeyDir != "" {
		s.objects.backup = backup.Of(filepath.Dir(s.objects.dir), options.KeyDir)
	}
	s.waiter = newWaiter(s.objects.path("lock"), options.Waiting)
	s.lock = newLock(s.objects.path("lock"), s.waiter)
	s.turn = &turn{newLock(s.objects.path("turn"), s.waiter), s.objects.backup, 5 * time.Second}
	s.markers = markers{s.objects}
	s.records = &records{tree: s.tree, objects: s.objects, markers: s.markers}
	s.scanner = newScanner(s.records, s.amendments, s.progress)
	s.restorer = &restorer{s.tree, s.objects, s.progress}
	s.pruner = &pruner{s.objects, s.records, s.markers, s.progress}
	s.recovery = &recovery{s.records, s.markers, s.scanner, s.restorer, s.amendments}
	s.idle = &idleTimer{delay: 500 * time.Millisecond, inUse: s.turn.heldHere, work: func(ctx context.Context) {
		_ = s.maintain(ctx) // what is left undone is tried after the next call, and by Close, which reports it
	}}
	return s
}

// Close finishes the work that waits for the store to be idle, and frees the store.
// It does not wait for a process that is stopped, nor after Recover for a long prune.
func (s *Store) Close() error {
	s.waiter.closing.Store(true)
	defer s.waiter.closing.Store(false)
	s.idle.stop()
	err := s.maintain(context.Background())
	s.lock.mustEnter()
	defer s.lock.leave()
	s.scanner.close()
	s.objects.close()
	s.limits = nil
	return err
}

// locked runs work as the only user of the store.
func (s *Store) locked(ctx context.Context, work func() error) error {
	return s.lockedAs(ctx, s.withFileLock, work)
}

// lockedQuickly is locked for a process that lives for one call. It takes the index
// on trust, since in a large store its checksum would cost more than the call.
// A damaged index can only hide a record, so work that misses one is run again.
func (s *Store) lockedQuickly(ctx context.Context, work func() error) error {
	return s.lockedAs(ctx, s.withUncheckedIndex, func() error {
		err := work()
		if s.objects.index.checked || !errors.Is(err, errDamaged) && !errors.Is(err, ErrPruned) {
			return err
		}
		if err := s.objects.checkIndex(); err != nil {
			return err
		}
		return work()
	})
}

func (s *Store) lockedAs(ctx context.Context, with func(context.Context, func() error) error, work func() error) error {
	preempted := s.idle.preempt()
	if preempted {
		defer s.idle.arm()
	}
	return s.withMutex(ctx, func() error { return with(ctx, work) })
}

// withMutex runs work as the only user of the store in this process, and then reports the amendments that it made.
func (s *Store) withMutex(ctx context.Context, work func() error) error {
	if err := s.lock.enter(ctx); err != nil {
		return err
	}
	err := work()
	pending := s.amendments.take()
	s.lock.leave()
	for _, a := range pending {
		if a.outside {
			s.options.Outside(formatID(a.id), a.result)
		} else if s.options.Amended != nil {
			s.options.Amended(formatID(a.id), a.result)
		}
		if a.marker != nil {
			s.markers.drop(a.marker)
		}
	}
	return s.objects.explain(err)
}

// withFileLock runs work with other processes locked out and their writes read. The caller holds the mutex.
func (s *Store) withFileLock(ctx context.Context, work func() error) error {
	return s.withUncheckedIndex(ctx, func() error {
		if err := s.objects.checkIndex(); err != nil {
			return err
		}
		return work()
	})
}

func (s *Store) withUncheckedIndex(ctx context.Context, work func() error) error {
	unlock, err := s.objects.lockWhole(ctx, s.lock.lockFile)
	if err == nil {
		defer unlock()
	} else if !errors.Is(err, fs.ErrNotExist) { // with no store there is nothing to read, and writes fail
		return err
	}
	if err := s.objects.refreshWhole(); err != nil {
		return err
	}
	err = work()
	return cmp.Or(err, s.objects.flush())
}
