// Package backup keeps what is in .grit/ safe from a call that deletes it.
//
// While a call that may write is open, every file in .grit/ has a second name,
// a hard link under backup/ in the key folder. What is appended to a file is so
// kept too, and a file that comes back is the very one that other processes have
// open, or locked. Where no link can be made the files are copied, all but the
// snapshot store.
//
// The calls that are open on one project share one backup. A call may run on for
// minutes after it has deleted the folder, and may be deleting it at any instant.
// So nothing acts on the absence of a file unless [Backup.Steady] or [Backup.Confirm]
// has shown it, and work that such an absence fails goes through [Backup.Retry].
// A change that must last goes through [Backup.Save] or [Backup.Remove].
//
// When the last call ends the links leave the key folder. A process that expects
// more calls parks them in .grit/state/backup, so that the next call moves one
// folder, however many files there are.
package backup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const parkedFolder = "state/backup"

// A Backup is that of one project. It is safe for concurrent use, and beside any
// other. A nil Backup is that of a project with no open call, to all but Open and Close.
type Backup struct {
	own string // the project's .grit/
	dir string // the links, for as long as a call is open

	idleSince atomic.Int64 // a lastChange after which no call was open

	mu       sync.Mutex
	kept     tree   // what dir, or the parked folder, holds
	revision string // of the index when kept was last right
}

// Of returns the backup of a .grit/ folder. It touches no file.
func Of(gritDir, keyDir string) *Backup {
	if absolute, err := filepath.Abs(gritDir); err == nil {
		gritDir = absolute
	}
	place := sha256.Sum256([]byte(gritDir))
	return &Backup{own: gritDir, dir: filepath.Join(keyDir, "backup", fmt.Sprintf("%x", place[:8]))}
}

func (b *Backup) live(name string) string   { return b.own + "/" + name }
func (b *Backup) second(name string) string { return b.dir + "/" + name }

// Exists reports, in one system call, whether a call is open or a killed one has left its backup.
func (b *Backup) Exists() bool { return b != nil && unix.Access(b.dir, unix.F_OK) == nil }

// A Call is one that needs the backup.
type Call struct {
	ID string `json:"id"`
	// Note is the caller's, for whichever process ends the call.
	Note string `json:"note"`
	// Needs, if set, is a path outside the project. A project that is removed
	// along with it was meant to go, as a git worktree is, and does not come back.
	Needs string `json:"needs"`
}

// ErrTooLarge means that the files can only be copied, and are more than the caller would wait for.
var ErrTooLarge = errors.New("the files are too large to copy")

// Open adds a call, and brings the backup up to date. If the files must be
// copied, and come to more than maxCopy bytes, it fails with ErrTooLarge.
func (b *Backup) Open(call Call, maxCopy int64) error {
	return b.locked(func(x *index) error {
		var err error
		if len(x.Calls) == 0 {
			err = b.bringOut(x, maxCopy)
		} else {
			err = b.update(x)
		}
		if err == nil {
			x.Calls = append(x.Calls, call)
		}
		return err
	})
}

// bringOut makes the backup for a first call, from the parked links if there are any.
func (b *Backup) bringOut(x *index, maxCopy int64) error {
	x.Copied, x.Lost = false, false
	if err := unix.Rename(b.live(parkedFolder), b.dir); err != nil {
		if err := errors.Join(b.remove(), os.Mkdir(b.dir, 0o700)); err != nil {
			return err
		}
		x.Copied = !b.canLink()
	}
	live, err := list(b.own)
	if err == nil && x.Copied && live.sizeToCopy() > maxCopy {
		err = ErrTooLarge
	}
	if err == nil {
		err = b.load()
	}
	if err == nil {
		err = b.keep(x, live, func(string) bool { return true })
	}
	if err != nil {
		return errors.Join(err, b.remove())
	}
	return nil
}

// canLink tries a link, since no look at two folders tells for sure: a bind
// mount has the same device, and some file systems have no links at all.
func (b *Backup) canLink() bool {
	err := unix.Link(b.live(chainLock), b.second("trial"))
	_ = unix.Unlink(b.second("trial"))
	return err == nil
}

// Linkable reports whether a project's snapshots would be in its backup. It writes nothing.
func (b *Backup) Linkable() bool {
	return mountOf(b.own) == mountOf(b.dir)
}

// An End says which calls are over, and what becomes of the backup.
type End struct {
	Over func(Call) bool
	// Tracked reports whether git had a file when the call began. Such a file
	// comes back only if the ledger went too, as a checkout may rightly remove it.
	Tracked func(call Call, path string) bool
	// Park keeps the links inside the project once no call is open. The caller then owes a call of Unpark.
	Park bool
}

// Close puts back what is missing, and ends calls. It reports whether the ledger has had to be put back since they began.
func (b *Backup) Close(end End) (restored bool, err error) {
	if !b.Exists() {
		return false, nil
	}
	err = b.locked(func(x *index) error {
		// Another process may have ended the last call, and parked the links, since this one looked.
		if len(x.Calls) == 0 && !b.Exists() {
			x.parked = true
			return nil
		}
		var over, open []Call
		for _, call := range x.Calls {
			// Nobody will end a call in a project that is gone for good.
			if end.Over(call) || b.removedOnPurpose(x) {
				over = append(over, call)
			} else {
				open = append(open, call)
			}
		}
		untracked := func(name string) bool { return !end.Tracked(x.Calls[0], b.live(name)) }
		if err := b.restore(x, untracked); err != nil {
			return err
		}
		x.Calls, restored = open, x.Lost
		if len(open) > 0 {
			return nil
		}
		if end.Park && !x.Copied && len(over) > 0 {
			x.parked = unix.Rename(b.dir, b.live(parkedFolder)) == nil
		}
		if x.parked {
			return nil
		}
		return b.remove()
	})
	return restored, err
}

// Unpark removes the links that Close left in the project. They would keep the
// space of files that are gone, and double the size of a copy of the folder.
func (b *Backup) Unpark() error {
	if b == nil {
		return nil
	}
	if _, err := os.Lstat(b.live(parkedFolder)); err != nil {
		return nil
	}
	return b.locked(func(x *index) error {
		if len(x.Calls) > 0 {
			return nil
		}
		return b.remove()
	})
}

func (b *Backup) remove() error {
	b.kept = nil
	return errors.Join(os.RemoveAll(b.dir), os.RemoveAll(b.live(parkedFolder)))
}

// whileOpen runs do if a call is open.
func (b *Backup) whileOpen(do func(*index) error) error {
	if !b.Exists() {
		return nil
	}
	return b.locked(func(x *index) error {
		if len(x.Calls) == 0 {
			x.parked = true // another process may have parked the links meanwhile
			return nil
		}
		return do(x)
	})
}

// Restore puts back what an open call has deleted.
func (b *Backup) Restore() error {
	return b.whileOpen(func(x *index) error { return b.restore(x, nil) })
}

// Update adds to an open call's backup the files that grit has made or replaced since.
func (b *Backup) Update() error { return b.whileOpen(b.update) }

func (b *Backup) update(x *index) error {
	if err := b.restore(x, nil); err != nil {
		return err
	}
	live, err := list(b.own)
	if err != nil {
		return err
	}
	return b.catchUp(x, live)
}

// catchUp brings an open call's backup up to date with files that were listed while that call may have been deleting.
func (b *Backup) catchUp(x *index, live tree) error {
	for name := range live {
		// A file that was made in the place of such a one, since the last restore, makes way at the next.
		if kept, ok := b.kept[name]; ok && neverReplaced(name) && !x.Copied {
			live[name] = kept
		}
	}
	// Any other file may be missing because a call is deleting it at this instant.
	return b.keep(x, live, func(name string) bool { return classOf(name) == transient || live.holdsUnderAnotherName(b.kept[name]) })
}

// Follow is Update for one file of .grit/ that has just been appended to. It
// reads through f, and so keeps even what was written as the file lost its name.
func (b *Backup) Follow(name string, f *os.File) error {
	if !b.Exists() {
		return nil
	}
	ours, err := f.Stat()
	if err != nil {
		return err
	}
	if kept, err := os.Lstat(b.second(name)); err == nil && os.SameFile(ours, kept) {
		return nil
	}
	return b.whileOpen(func(x *index) error {
		if !x.Copied {
			err := b.update(x)
			if _, linked := b.kept[name]; linked || err != nil {
				return err
			}
		}
		x.changed, b.kept = true, nil
		return extend(b.second(name), f)
	})
}

// load makes b.kept right. Most often this process was the last to change the links, and need not look.
func (b *Backup) load() (err error) {
	if b.kept == nil {
		b.kept, err = list(b.dir)
	}
	return err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// raced reports whether an error may only mean that another process made or removed a name meanwhile.
func raced(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) }
