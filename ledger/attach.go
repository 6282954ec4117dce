package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// catchUp moves past what other writers have added to the segment in use.
// It is a short cut: attach deals with whatever it cannot.
func (l *Ledger) catchUp(size int64) bool {
	if size < l.out.size || size > l.out.size+1<<20 {
		return false
	}
	c := &chain{dir: l.audit(), segments: []segment{{l.out.number, 0, size}}, file: l.out.File, number: l.out.number}
	t, orphans, err := l.follow(c, l.tip, l.out.size)
	if ended, _ := endsLine(l.out.File, size); err != nil || !ended || len(t.torn) > 0 || orphans.To != 0 {
		return false
	}
	l.tip, l.out.size = t, size
	return true
}

// follow advances t from an offset to the end of the chain. It also returns the
// records on the way that no living writer will sign or has marked.
func (l *Ledger) follow(c *chain, t tip, from int64) (_ tip, orphans Range, _ error) {
	var living uint64
	for line, err := range c.lines(from) {
		if err != nil {
			return t, orphans, err
		}
		h, err := t.step(line.text)
		switch {
		case err == errNewer:
			return t, orphans, err
		case err != nil:
			return t, orphans, damaged(err)
		case h.seq == 0:
		case living != 0 && h.writer == living || l.lock.alive(h.writer):
			living = h.writer
			if h.kind == kindUnsigned {
				orphans = Range{}
			}
		case orphans.To == 0:
			orphans = Range{h.seq, h.seq}
		default:
			orphans.To = h.seq
		}
	}
	return t, orphans, nil
}

// attach is findEnd, in a folder that a guarded call may have deleted, or be deleting.
func (l *Ledger) attach() error { return l.withBackup(l.findEnd) }

// withBackup runs do, and while a call is open, puts back what it has deleted and tries again.
func (l *Ledger) withBackup(do func() error) error {
	const tries = 50
	wasOpen := l.backup.Exists()
	err := do()
	for try := 1; err != nil && try < tries; try++ {
		open, restoreErr := l.backup.Restore()
		if restoreErr != nil {
			return restoreErr
		}
		// The call may have put the files back, and ended, since do failed.
		if !open && !wasOpen && !errors.Is(err, errBackedUp) {
			break
		}
		wasOpen, err = open, do()
	}
	return err
}

// errBackedUp keeps a writer from making anew what the backup of an open call holds.
var errBackedUp = errors.New("a call that is still running keeps deleting it")

// findEnd finds the end of the chain afresh, checks it against every head and
// against what this writer last saw, and records what a crash left behind.
func (l *Ledger) findEnd() error {
	l.attached = false
	if err := l.relock(); err != nil {
		return err
	}
	heads, err := l.begin()
	if err != nil {
		return err
	}
	if heads[0].chain != l.chain {
		l.chain, l.tip, l.unsigned, l.signErr = heads[0].chain, tip{}, false, nil
	}
	l.signed = heads[0]
	interim := l.interimHeads(l.signed)
	c, err := openChain(l.audit())
	if err != nil {
		return err
	}
	defer c.close()
	interim = c.binding(interim)
	trusted, err := c.holds(slices.Concat(heads, interim, []head{{seq: l.tip.seq, hash: l.tip.hash, path: "this process"}}))
	if err != nil {
		return err
	}
	if err := l.useLastSegment(c); err != nil {
		return err
	}
	var t tip
	if trusted.seq != 0 {
		// Read again, since the line may only now have got its ending.
		trusted, err = c.first(trusted.start)
		if err != nil {
			return err
		}
		t.advance(&trusted.header, trusted.text)
	}
	t, orphans, err := l.follow(c, t, trusted.end)
	if err != nil {
		return err
	}
	if err := l.takeOver(t, orphans, heads[0]); err != nil {
		return err
	}
	if err := l.recordVanished(); err != nil {
		return err
	}
	if l.out.size >= l.full {
		if err := l.useSegment(l.out.number + 1); err != nil {
			return err
		}
	}
	// Close brings the head up to an interim one, even if this writer adds nothing.
	l.attached, l.unsigned = true, l.unsigned || len(interim) > 0
	return nil
}

// relock takes the locks anew if their file is not yet open, or was deleted.
func (l *Ledger) relock() (err error) {
	if l.lock != nil {
		if l.lock.current() {
			return nil
		}
		_ = l.lock.Close() // never written
		l.lock = nil
	}
	l.lock, err = l.lockByte(l.writer)
	if err != nil {
		return err
	}
	return l.lock.lock(appendByte)
}

// lockByte holds one byte of the lock file. It makes no such file while a call is
// open: a second one, in the place of one that the call has deleted, would exclude nobody.
func (l *Ledger) lockByte(at uint64) (*lockFile, error) {
	lock, err := lockFolder(l.audit(), at, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return lock, err
	}
	open, err := l.backup.Restore()
	if err != nil {
		return nil, err
	}
	if open {
		return lockFolder(l.audit(), at, 0)
	}
	// A writer does not bring back a project that was removed under it.
	if _, err := os.Stat(filepath.Dir(l.grit)); err != nil && l.chain != "" {
		return nil, err
	}
	if err := os.MkdirAll(l.audit(), 0o700); err != nil {
		return nil, err
	}
	return lockFolder(l.audit(), at, os.O_CREATE)
}

// begin returns the project's heads, and writes the first if it has no chain.
// That comes before any segment, so segments without a head are always damage.
func (l *Ledger) begin() ([]head, error) {
	heads, err := l.heads()
	if errors.Is(err, ErrNoChain) {
		if open, _ := l.backup.Restore(); open || l.marked() != "" { // withBackup reports its failure
			return nil, errBackedUp
		}
		heads = []head{{chain: newChainID(), key: l.key.public}}
		err = heads[0].write(l.disk, l.key, l.head())
	}
	if err == nil && l.marked() == "" {
		err = l.mark(l.disk, heads[0].chain)
	}
	return heads, err
}

// mark notes that the project has a chain, once the chain's head is sure to be found.
func (f folders) mark(d durable.Disk, chain string) error {
	if err := durable.SyncFolders(d, f.audit(), f.grit, filepath.Dir(f.grit)); err != nil {
		return err
	}
	if err := durable.Replace(d, f.marker(), []byte(chain+"\n")); err != nil {
		return err
	}
	// After a restart, the old id coming back would make the new chain look wrong.
	return durable.SyncFolders(d, filepath.Dir(f.marker()))
}

// useLastSegment makes c's last segment the output, and ends its last line.
func (l *Ledger) useLastSegment(c *chain) error {
	if len(c.segments) == 0 {
		return l.useSegment(1)
	}
	last := &c.segments[len(c.segments)-1]
	if err := l.useSegment(last.number); err != nil {
		return err
	}
	if ended, err := endsLine(l.out.File, l.out.size); ended || err != nil {
		return err
	}
	if _, err := l.disk.Write(l.out.File, []byte("\n")); err != nil {
		return err
	}
	l.out.size++
	last.end++
	return nil
}

func endsLine(f *os.File, size int64) (bool, error) {
	if size == 0 {
		return true, nil
	}
	var last [1]byte
	_, err := f.ReadAt(last[:], size-1)
	return last[0] == '\n', err
}

func (l *Ledger) useSegment(number int) error {
	path := filepath.Join(l.audit(), segmentName(number))
	var st unix.Stat_t
	if l.out.number == number && unix.Stat(path, &st) == nil && st.Ino == l.out.inode {
		l.out.size = st.Size
		return nil
	}
	// No segment exists before the one in front of it is on disk.
	if l.out.File != nil {
		if err := l.disk.Sync(l.out.File); err != nil {
			return err
		}
	}
	// An empty file must not take the place of a segment that a call has just deleted.
	if _, err := l.backup.Restore(); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	err = unix.Fstat(int(f.Fd()), &st)
	if err == nil && st.Size == 0 {
		err = durable.SyncFolders(l.disk, l.audit())
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	if l.out.File != nil {
		_ = l.out.Close() // synced above
	}
	l.out = output{f, "audit/" + segmentName(number), number, st.Ino, st.Size, true}
	return nil
}

// takeOver makes t the tip, and records what this writer's signature must not
// be taken to vouch for. All of it is recorded, or none is ever signed.
func (l *Ledger) takeOver(t tip, orphans Range, signed head) (err error) {
	if orphans.To != 0 {
		// A writer signs before it ends, perhaps since the head was read.
		now, err := readHead(l.head())
		if err != nil {
			return err
		}
		orphans.From = max(orphans.From, now.seq+1)
	}
	before, unsigned, size := l.tip, l.unsigned, l.out.size
	l.tip = t
	note := func(needed bool, kind Kind, b body) {
		if needed && err == nil {
			err = l.write(&header{kind: kind}, b)
		}
	}
	torn, unsignedRange := plainBody(Record{Detail: "a crash left a line unfinished"}), body(nil)
	addList(&torn, "lines", t.tornLines())
	unsignedRange.number("from", uint64(orphans.From))
	unsignedRange.number("to", uint64(orphans.To))
	note(len(t.torn) > 0, kindTorn, torn)
	note(signed.key != l.key.public && signed.seq > before.seq, kindHandover, plainBody(Record{Detail: signed.key}))
	note(orphans.To != 0 && orphans.From <= orphans.To, kindUnsigned, unsignedRange)
	if err != nil {
		l.tip, l.unsigned = before, unsigned
		_ = l.out.Truncate(size) // what stays is taken over again
	}
	return err
}
