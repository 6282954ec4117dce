package project

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/project/gitrefs"
	"github.com/grit-mcp/grit/ledger"
)

const (
	// parkTime is how long after a call the links of its backup wait for the next.
	parkTime = time.Minute
	// lateWrites is a little longer than a host follows a call that it has given up on.
	lateWrites = 35 * time.Second
	// smallCopy is the most that is copied for a call which names what it changes.
	smallCopy = 1 << 20
	// foreignCall is how long a call counts as open if its process is in another container.
	foreignCall = 24 * time.Hour
)

// OwnFiles keeps .grit/ safe from the calls that are open, and notices a project that has moved.
type OwnFiles struct {
	root   string
	backup *backup.Backup
	git    *gitrefs.Repository
	report func(error)
	self   func() (lineage.Process, error)

	mu     sync.Mutex
	open   map[string]*time.Timer // the calls that end with this process, or with their timer
	unpark *time.Timer
	folder *os.File // the root as it was first seen, held so that its inode is not used again
	inode  [2]uint64
}

func newOwnFiles(root, keys string, git *gitrefs.Repository, report func(error)) *OwnFiles {
	return &OwnFiles{
		root: root, backup: backup.Of(filepath.Join(root, ownFolder), keys), git: git, report: report, open: map[string]*time.Timer{},
		self: sync.OnceValues(func() (lineage.Process, error) { return lineage.Of(os.Getpid()) }),
	}
}

// A callNote lets any process end a call whose own has gone.
type callNote struct {
	Owner  lineage.Process `json:"owner"`
	Keeper lineage.Process `json:"keeper,omitzero"`
	Began  time.Time       `json:"began"`
	Head   string          `json:"head"`
}

func noteOf(call backup.Call) (note callNote) {
	_ = json.Unmarshal([]byte(call.Note), &note) // a call with no note is abandoned
	return note
}

func abandoned(call backup.Call) bool {
	note := noteOf(call)
	if note.Owner.Running() || note.Keeper.PID != 0 && note.Keeper.Running() {
		return false
	}
	return note.Owner.Ended() || !strings.HasPrefix(note.Owner.Scope, lineage.Boot()) || time.Since(note.Began) > foreignCall
}

// Protect makes sure that a call which is about to leave can delete nothing in
// .grit/ for good, until Release is called by any process. If nobody does, that
// lasts as long as the call's client, or without one, until the project is closed.
// The keeper, if there is one, outlives a killed wrapper for as long as its server does.
//
// Where the files must be copied and are large, a call that names the paths that
// it changes goes unprotected: every small write would pay for the whole ledger.
func (o *OwnFiles) Protect(id ledger.ID, call *ledger.Record, keeper lineage.Process, namesPaths bool) error {
	owner, err := o.self()
	if call.ClientPID != 0 {
		owner, err = lineage.Of(call.ClientPID)
	}
	// A call whose owner cannot be identified counts as one of another container.
	if err != nil {
		owner = lineage.Process{Scope: lineage.Boot() + " unknown"}
	}
	note, err := json.Marshal(callNote{owner, keeper, time.Now(), call.GitHead})
	if err != nil {
		return err
	}
	maxCopy := int64(math.MaxInt64)
	if namesPaths {
		maxCopy = smallCopy
	}
	err = o.backup.Open(backup.Call{ID: id.String(), Note: string(note), Needs: o.git.WorktreeEntry()}, maxCopy)
	if errors.Is(err, backup.ErrTooLarge) {
		return nil
	}
	if err == nil && call.ClientPID == 0 {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.open[id.String()] = nil
	}
	return err
}

// Release puts back what the call deleted from .grit/, and ends its protection.
// It reports whether that included the ledger.
func (o *OwnFiles) Release(id ledger.ID) (restored bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	timer, ours := o.open[id.String()]
	if timer != nil {
		timer.Stop()
	}
	if ours {
		o.unparkLater()
	}
	restored, err = o.end(ours, func(call backup.Call) bool { return call.ID == id.String() })
	// After a failure the backup may be all that is left, so Close tries again.
	if err == nil {
		delete(o.open, id.String())
	}
	return restored, err
}

// ReleaseLater is Release for a call whose tool may still be running. It stays protected for a while.
func (o *OwnFiles) ReleaseLater(id ledger.ID) (restored bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.open[id.String()] == nil {
		o.open[id.String()] = time.AfterFunc(lateWrites, func() {
			_, err := o.Release(id)
			o.report(err)
		})
	}
	return o.restore()
}

// restore puts back what is missing, and ends only the calls that are abandoned.
func (o *OwnFiles) restore() (restored bool, err error) {
	return o.end(false, func(backup.Call) bool { return false })
}

func (o *OwnFiles) end(park bool, over func(backup.Call) bool) (restored bool, err error) {
	return o.backup.Close(backup.End{
		Over:    func(call backup.Call) bool { return over(call) || abandoned(call) },
		Tracked: func(call backup.Call, path string) bool { return o.git.Has(noteOf(call).Head, path) },
		Park:    park,
	})
}

func (o *OwnFiles) unparkLater() {
	if o.unpark == nil {
		o.unpark = time.AfterFunc(parkTime, func() { o.report(o.backup.Unpark()) })
	}
	o.unpark.Reset(parkTime)
}

// KeepsSnapshots reports whether undo too would survive a call that deletes .grit/.
func (o *OwnFiles) KeepsSnapshots() bool { return o.backup.Linkable() }

// Check puts back what an open call has deleted. It fails if the project is no
// longer the folder that it was at the first Check, and that folder still exists:
// a server that works there would change files where nothing measures them.
func (o *OwnFiles) Check() error {
	if _, err := o.restore(); err != nil {
		return err
	}
	var now, old unix.Stat_t
	err := unix.Stat(o.root, &now)
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil && o.folder != nil && o.inode == inodeOf(&now) {
		return nil
	}
	if o.folder != nil && (err != nil || unix.Fstat(int(o.folder.Fd()), &old) != nil || old.Nlink > 0) {
		return hint.With(fmt.Errorf("%s was moved, removed or replaced after this server started", o.root), "restart the server in your client")
	}
	o.forgetFolder()
	// A folder that cannot be opened, or is yet to be made, is tried again at the next call.
	o.folder, err = os.Open(o.root)
	if err == nil {
		o.inode = inodeOf(&now)
	}
	return nil
}

//nolint:unconvert // A device's number has another type on macOS.
func inodeOf(st *unix.Stat_t) [2]uint64 { return [2]uint64{uint64(st.Dev), st.Ino} }

func (o *OwnFiles) forgetFolder() {
	if o.folder != nil {
		_ = o.folder.Close() // only held
		o.folder = nil
	}
}

// close ends this process's calls, and leaves what it has stored in the backup of any others.
func (o *OwnFiles) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.forgetFolder()
	for _, timer := range o.open {
		if timer != nil {
			timer.Stop()
		}
	}
	_, err := o.end(false, func(call backup.Call) bool {
		_, ours := o.open[call.ID]
		return ours
	})
	clear(o.open)
	if o.unpark != nil {
		o.unpark.Stop()
		err = errors.Join(err, o.backup.Unpark())
	}
	return errors.Join(err, o.backup.Update())
}

// Recover puts back the .grit/ of a project that an open call has deleted whole,
// so that Find can find it. root is as that project's Root was.
func Recover(root string, options Options) error {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(root) {
		return err
	}
	return recoverAbove(root, keyFolder(home, options))
}

// isProject reports whether dir holds a .grit/, also at the instant when a call has deleted that.
func isProject(dir, keys string) (found bool, err error) {
	if hasOwnFolder(dir) {
		return true, nil
	}
	err = backup.Of(filepath.Join(dir, ownFolder), keys).Steady(func() error {
		found = hasOwnFolder(dir)
		return nil
	})
	return found, err
}

// recoverAbove puts back each .grit/ at or above dir that a call has deleted,
// so that its project can be found, and ends the calls whose processes have gone.
func recoverAbove(dir, keys string) error {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := newOwnFiles(dir, keys, gitrefs.Open(dir), nil).restore(); err != nil {
			return err
		}
	}
	return nil
}
