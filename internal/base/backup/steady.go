package backup

import (
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// tries bounds the attempts at one thing, beside a call that keeps deleting.
const tries = 100

// A Watch tells whether any call was open during some time.
type Watch struct {
	folder  string // of all backups, which changes when a call begins or ends
	changed int64
	wasOpen bool
}

// Watch starts that time.
func (b *Backup) Watch() Watch {
	if b == nil {
		return Watch{}
	}
	folder := filepath.Dir(b.dir)
	return Watch{folder, changeTime(folder), b.Exists()}
}

// Quiet reports whether no call has been open so far. A call in another project also makes it false.
func (w Watch) Quiet() bool {
	return !w.wasOpen && (w.folder == "" || changeTime(w.folder) == w.changed)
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
	if w := b.Watch(); !w.wasOpen {
		err := read()
		if w.Quiet() {
			return err
		}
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
		return errors.New("a call that is still running keeps deleting it")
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
// act on that. If a call is open, it runs read as Steady does. If none is, it
// costs one system call.
func (b *Backup) Confirm(read func() error) error {
	if !b.Exists() {
		return nil
	}
	return b.Steady(read)
}

func changeTime(path string) int64 {
	var st unix.Stat_t
	_ = unix.Stat(path, &st) // a folder that is absent has the time 0
	return st.Ctim.Nano()
}
