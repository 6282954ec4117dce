package backup

import (
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/stamp"
)

// tries bounds the attempts at one thing, beside a call that keeps deleting.
const tries = 100

var errKeepsDeleting = errors.New("a call that is still running keeps deleting it")

// A Watch tells whether any call was open during some time.
type Watch struct {
	backup  *Backup
	changed int64
	racy    bool // the clock has not ticked since, so a call may begin and leave that time as it is
	wasOpen bool
}

// Watch starts that time.
func (b *Backup) Watch() Watch {
	if b == nil {
		return Watch{}
	}
	now := time.Now().UnixNano()
	changed := b.lastChange()
	return Watch{b, changed, stamp.Racy(changed, now), b.Exists()}
}

// Quiet reports whether no call has been open so far. A call in another project also makes it false.
func (w Watch) Quiet() bool {
	if w.backup == nil {
		return true
	}
	return !w.wasOpen && !(w.racy && w.backup.Exists()) && w.backup.lastChange() == w.changed
}

// lastChange returns when a call last began or ended, in any project.
func (b *Backup) lastChange() int64 { return changeTime(filepath.Dir(b.dir)) }

// quietly runs do without the lock, and reports whether no call was open meanwhile. It
// tries a few times, so that another project's call makes nobody write in the key folder.
func (b *Backup) quietly(do func() error) (quiet bool, err error) {
	for range 3 {
		w := b.Watch()
		if w.wasOpen {
			break
		}
		err := do()
		if w.Quiet() {
			return true, err
		}
	}
	return false, nil
}

// Retry runs do. If that fails while a call is open, it puts back what is missing, and tries again.
func (b *Backup) Retry(do func() error) error {
	for try := 1; ; try++ {
		w := b.Watch()
		err := do()
		if err == nil || try == tries || w.Quiet() {
			return err
		}
		if err := b.Restore(); err != nil {
			return err
		}
	}
}

// Steady runs read, which opens or reads files of .grit/, until it has run once
// with none of them missing through a call's deletion. It returns the error of
// that run. Other processes may wait meanwhile, so read must be short, take no
// lock, and use no Backup. While no call is open, Steady writes nothing.
func (b *Backup) Steady(read func() error) error {
	if quiet, err := b.quietly(read); quiet {
		return err
	}

	// Under the lock nobody else puts a file back, so one that is there after read was there throughout.
	var readErr error
	err := b.locked(func(x *index) error {
		for range tries {
			if err := b.restore(x, nil); err != nil {
				return err
			}
			x.repaired = false
			readErr = read()
			if err := b.awaitDeletion(x); err != nil || !x.repaired {
				return err
			}
		}
		return errKeepsDeleting
	})
	if err != nil {
		return err
	}
	return readErr
}

// awaitDeletion is restore, but gives a deletion that has just taken a committable
// file a moment to reach the ledger. Only then does that file come back.
func (b *Backup) awaitDeletion(x *index) error {
	const moment = 500 * time.Millisecond
	end := time.Now().Add(min(time.Until(time.Unix(0, changeTime(b.own))), 0) + moment)
	for {
		err := b.restore(x, nil)
		if err != nil || x.repaired || !x.lacksCommittable || time.Now().After(end) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// Confirm is for a reader that has just found a file of .grit/ missing, and would
// act on that. If a call is open, or has just ended and so put the file back, it
// runs read as Steady does. Between calls it costs one system call.
func (b *Backup) Confirm(read func() error) error { return b.confirm(time.Now(), read) }

func (b *Backup) confirm(now time.Time, read func() error) error {
	if b == nil {
		return nil
	}
	changed := b.lastChange()
	if changed == b.idleSince.Load() {
		return nil
	}
	if now.Sub(time.Unix(0, changed)) > time.Second && !b.Exists() {
		b.idleSince.Store(changed)
		return nil
	}
	return b.Steady(read)
}

func changeTime(path string) int64 {
	var st unix.Stat_t
	_ = unix.Stat(path, &st) // a folder that is absent has the time 0
	return st.Ctim.Nano()
}
