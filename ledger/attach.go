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
	c := &chain{dir: l.audit(), segments: []segment{{l.out.number, l.out.File, 0, size}}}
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
func (l *Ledger) attach() error { return l.backup.Retry(l.findEnd) }

// findEnd finds the end of the chain afresh, checks it against every head and
// against what this writer last saw, and records what a crash left behind.
func (l *Ledger) findEnd() error {
	l.attached = false
	if err := l.relock(); err != nil {
		return err
	}
	r, heads, interim, err := l.begin()
	defer r.close()
	if err != nil {
		return err
	}
	if heads[0].chain != l.chain {
		l.chain, l.tip, l.unsigned, l.signErr = heads[0].chain, tip{}, false, nil
	}
	l.signed = heads[0]
	c := r.chain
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
		if err := l.useSegment(l.out.number+1, os.O_CREATE); err != nil {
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
	l.lock, err = l.lockByte(l.writer, l.makeFolder)
	if err != nil {
		return err
	}
	return l.lock.lock(appendByte)
}

// lockByte holds one byte of the lock file, and makes that file after prepare if
// there is none. One in the place of a file that a call has deleted would exclude nobody.
func (l *Ledger) lockByte(at uint64, prepare func() error) (*lockFile, error) {
	lock, err := lockFolder(l.audit(), at, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return lock, err
	}
	err = l.backup.Steady(func() error {
		_, err := os.Lstat(filepath.Join(l.audit(), "lock"))
		return err
	})
	create := 0
	if errors.Is(err, fs.ErrNotExist) {
		create, err = os.O_CREATE, prepare()
	}
	if err != nil {
		return nil, err
	}
	return lockFolder(l.audit(), at, create)
}

func (l *Ledger) makeFolder() error {
	// A writer does not bring back a project that was removed under it.
	if _, err := os.Stat(filepath.Dir(l.grit)); err != nil && l.chain != "" {
		return err
	}
	return os.MkdirAll(l.audit(), 0o700)
}

// begin writes the first head if the project has no chain. That comes before any
// segment, so segments without a head are always damage.
func (l *Ledger) begin() (r *reader, heads, interim []head, err error) {
	r, heads, interim, err = l.signedChain()
	if errors.Is(err, ErrNoChain) {
		first := head{chain: newChainID(), key: l.key.public}
		if err := first.write(l.disk, l.key, l.head()); err != nil {
			return nil, nil, nil, err
		}
		r, heads, interim, err = l.signedChain()
	}
	if err == nil && l.marked() == "" {
		err = l.markIfUnmarked(heads[0].chain)
	}
	return r, heads, interim, err
}

// markIfUnmarked makes no marker in the place of one that a call has just deleted. The rest of state/ comes back only along with that.
func (l *Ledger) markIfUnmarked(chain string) error {
	var marked string
	err := l.backup.Confirm(func() error {
		marked = l.marked()
		return nil
	})
	if marked != "" || err != nil {
		return err
	}
	return l.mark(l.disk, chain)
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
		return l.useSegment(1, os.O_CREATE)
	}
	last := &c.segments[len(c.segments)-1]
	if err := l.useSegment(last.number, 0); err != nil {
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

// useSegment makes a segment the output. create is os.O_CREATE for one that the
// chain does not have, and otherwise 0: an empty file must not take the place of
// a segment that a call has just deleted.
func (l *Ledger) useSegment(number, create int) error {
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
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|create|unix.O_NOFOLLOW, 0o600)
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
