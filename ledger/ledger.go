package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// ErrNoChain means that nothing has ever been recorded in a folder.
var ErrNoChain = errors.New("there is no audit chain")

// A Ledger appends to a project's chain. It is safe for many goroutines, and
// beside other Ledgers in this process or any other.
type Ledger struct {
	folders
	disk     durable.Disk
	backup   *backup.Backup
	key      key
	writer   uint64
	origin   func() origin
	linkable func() bool
	delay    time.Duration // before records are signed
	full     int64         // the size at which a segment is full

	signing sync.Mutex // held by sign, and taken before mu

	mu       sync.Mutex
	lock     *lockFile
	chain    string
	signed   head // as it was when this writer last attached
	tip      tip
	out      output
	attached bool        // tip is the end of the chain if out is still as we left it
	timer    *time.Timer // set while records wait to be signed
	unsigned bool
	signErr  error
	closed   bool
}

// An output is the segment that takes the next record.
type output struct {
	*os.File
	name   string // from .grit/
	number int
	inode  uint64
	size   int64
	// follow is set while the backup of an open call may lack the segment, or hold only a copy of it.
	follow bool
}

// Open opens the chain in gritDir's audit folder, and begins one if the project
// has never had any. It fails if the end of the chain is not the one that was
// signed. Its cost does not grow with the chain.
func Open(gritDir, keyDir string) (*Ledger, error) {
	return open(folders{gritDir, keyDir}, durable.OS{})
}

func open(f folders, d durable.Disk) (*Ledger, error) {
	k, err := needKey(d, f.keys)
	if err != nil {
		return nil, err
	}
	l := &Ledger{folders: f, disk: d, backup: backup.Of(f.grit, f.keys), key: k, origin: sync.OnceValue(findOrigin), writer: firstWriter + rand.Uint64N(1<<46), full: segmentSize, delay: signDelay}
	l.linkable = sync.OnceValue(l.backup.Linkable)
	if err := l.atEnd(func() error { return nil }); err != nil {
		_ = l.Close() // the first error is the cause
		return nil, l.explain(err)
	}
	return l, nil
}

// Append adds r to the chain and returns its id. The record outlives this
// process at once, and a power cut within a second.
func (l *Ledger) Append(r *Record) (ID, error) {
	id, _, err := l.append(r)
	return id, l.explain(err)
}

// AppendSync is Append for a record that must be on disk before its caller
// goes on. If the sync fails, a call or rollback is recorded as denied.
func (l *Ledger) AppendSync(r *Record) (ID, error) {
	id, file, err := l.append(r)
	if err != nil {
		return 0, l.explain(err)
	}
	err = l.explain(l.syncSegment(file))
	if err != nil && (r.Kind == KindCall || r.Kind == KindRollback) {
		// If this fails too, the call shows as interrupted.
		_, _, _ = l.append(&Record{Kind: KindResult, Ref: id, Outcome: Denied, Step: "ledger", Reason: err.Error()})
	}
	return id, err
}

func (l *Ledger) explain(err error) error {
	if err == nil || hint.Of(err) != "" {
		return err
	}
	return hint.With(fmt.Errorf("cannot write the audit chain: %w", err),
		"make sure that the disk has room, and that you can write in %s and %s", l.audit(), l.keys)
}

// syncSegment needs no lock: a segment is synced before it is closed.
func (l *Ledger) syncSegment(f *os.File) error {
	if err := l.disk.Sync(f); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}

func (l *Ledger) append(r *Record) (id ID, file *os.File, err error) {
	h := header{kind: r.Kind, ref: r.Ref, window: r.Window != ""}
	switch r.Kind {
	case KindStart, KindPolicy, KindCall, KindRollback, KindEvent, KindPrompt, KindOutside:
	case KindResult, KindChanges:
		if h.ref == 0 && h.window {
			h.ref, err = l.source().ownerOf(r.Window)
			if err != nil {
				return 0, nil, err
			}
		}
	default:
		return 0, nil, hint.With(fmt.Errorf("cannot append a record of kind %q", r.Kind), "use one of the Kind constants")
	}
	if err := l.retrySign(); err != nil {
		return 0, nil, err
	}
	if len(r.UndoesAll) > maxUndone {
		return 0, nil, hint.With(fmt.Errorf("one rollback cannot undo more than %d calls", maxUndone), "undo them in parts")
	}
	// A record comes after its further changes, so that a reader who sees it has them
	// all. An outside entry cannot, since they refer to it.
	lines := linesOfChanges(r.Changes)
	own := len(lines) - 1
	if r.Kind == KindOutside {
		own = 0
	}
	if err := l.appendChanges(h.ref, lines[:own]); err != nil {
		return 0, nil, err
	}
	client, err := identify(r.ClientPID)
	if err != nil {
		return 0, nil, err
	}
	whole := l.withOrigin(r)
	body := bodyOf(&whole, lines[own], client)
	err = l.atEnd(func() error {
		if err := l.write(&h, body); err != nil {
			return err
		}
		id, file = h.seq, l.out.File
		return nil
	})
	if err == nil {
		err = l.appendChanges(id, lines[own+1:])
	}
	// What grit has stored for a call or a command comes before the record of its end.
	if r.Kind != KindCall {
		_ = l.backup.Update() // the open call reports a fault in that
	}
	return id, file, err
}

func (l *Ledger) appendChanges(ref ID, lines [][]Change) error {
	for _, changes := range lines {
		body := bodyOf(&Record{}, changes, lineage.Process{})
		if err := l.atEnd(func() error { return l.write(&header{kind: KindChanges, ref: ref}, body) }); err != nil {
			return err
		}
	}
	return nil
}

// identify returns nothing for no process, and for one that has exited: its call is then interrupted.
func identify(pid int) (lineage.Process, error) {
	if pid == 0 {
		return lineage.Process{}, nil
	}
	process, err := lineage.Of(pid)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return process, err
}

// atEnd runs do with the chain locked, and l.tip at its end.
func (l *Ledger) atEnd(do func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return fs.ErrClosed
	}
	defer func() {
		if l.lock != nil {
			l.lock.unlock(appendByte)
		}
	}()
	if l.lock != nil {
		if err := l.lock.lock(appendByte); err != nil {
			return err
		}
	}
	if !l.inStep() {
		if err := l.attach(); err != nil {
			return err
		}
	}
	return do()
}

// inStep reports whether l.tip is at the end, or could cheaply be brought there.
func (l *Ledger) inStep() bool {
	if !l.attached {
		return false
	}
	// By name, so that this one call also sees a restart, a loss or a replacement.
	inode, size, err := probe(l.out.Name())
	return err == nil && inode == l.out.inode && size < l.full && (size == l.out.size || l.catchUp(size))
}

// write adds one line, and fills in h.
func (l *Ledger) write(h *header, b body) error {
	h.seq, h.writer, h.undo, h.late = l.tip.seq+1, l.writer, l.tip.undo, l.tip.late
	text := b.line(h, time.Now(), *l.tip.prev())
	if _, err := l.disk.Write(l.out.File, append(text, '\n')); err != nil {
		_ = l.out.Truncate(l.out.size) // what stays is met as a torn line
		return err
	}
	l.out.size += int64(len(text)) + 1
	l.tip.advance(h, text)
	// The record is written, whatever becomes of the backup. The open call reports a fault in that.
	if l.out.follow {
		_ = l.backup.Follow(l.out.name, l.out.File)
		l.out.follow = !l.linkable()
	}
	l.unsigned = true
	if l.timer == nil {
		l.timer = time.AfterFunc(l.delay, func() { _ = l.sign() }) // the next Append reports a failure
	}
	return nil
}

// Close signs the head. Calls that have no result are interrupted from then on,
// unless they have a ClientPID.
func (l *Ledger) Close() error {
	l.mu.Lock()
	again := l.closed
	l.closed = true
	l.mu.Unlock()
	if again {
		return nil
	}
	err := l.sign()
	if l.out.File != nil {
		err = errors.Join(err, l.out.Close())
	}
	if l.lock != nil {
		err = errors.Join(err, l.lock.Close())
	}
	return l.explain(err)
}
