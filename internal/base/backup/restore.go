package backup

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// damage is how .grit/ differs from its backup.
type damage struct {
	missing  map[string]bool
	replaced map[string]bool // another file has the name; known only of links
}

func (b *Backup) inspect(x *index) (damage, error) {
	d := damage{map[string]bool{}, map[string]bool{}}
	for name, kept := range b.kept {
		var st unix.Stat_t
		switch err := unix.Lstat(b.live(name), &st); {
		case err == unix.ENOENT:
			d.missing[name] = true
		case err != nil:
			return d, &os.PathError{Op: "stat", Path: b.live(name), Err: err}
		case !x.Copied && st.Ino != kept.inode:
			d.replaced[name] = true
		}
	}
	return d, nil
}

// restarted reports whether a person has started a new chain. That keeps the lock file, and nothing else does.
func (d damage) restarted() bool {
	return d.replaced[firstSegment] && !d.missing[chainLock] && !d.replaced[chainLock]
}

// otherChain reports whether a copy has taken the chain's place, or a grit that
// knows of no backup has begun a new one there.
func (d damage) otherChain() bool { return d.replaced[firstSegment] && !d.restarted() }

func (d damage) ledgerLost() bool { return d.missing[firstSegment] || d.otherChain() }

// storeLost reports whether a deletion has taken the store's lock, which a waiter may have made again.
func (d damage) storeLost() bool { return d.missing[storeLock] || d.replaced[storeLock] }

// usurped reports whether what now has a file's name must make way for it.
// grit replaces other files itself, and then the newer is the right one.
func (d damage) usurped(name string) bool {
	if strings.HasPrefix(name, "audit/") && name != chainLock || name == chainMarker {
		return d.replaced[name] && d.otherChain()
	}
	return d.replaced[name] && neverReplaced(name)
}

// restore puts back what must come back. A committable file also does if wanted says so.
func (b *Backup) restore(x *index, wanted func(name string) bool) error {
	x.lacksCommittable = false
	if len(x.Calls) == 0 || b.removedOnPurpose(x) {
		return nil
	}
	if err := b.load(); err != nil {
		return err
	}
	d, err := b.inspect(x)
	if err != nil || len(d.missing)+len(d.replaced) == 0 {
		return err
	}
	// This is remembered, because the deletion may not yet have reached the policy.
	x.Lost = x.Lost || d.ledgerLost()
	var names []string
	for name := range b.kept {
		if d.usurped(name) || d.missing[name] && b.comesBack(x, d, name, wanted) {
			names = append(names, name)
		} else if d.missing[name] && classOf(name) == committable {
			x.lacksCommittable = true
		}
	}
	// A process that finds a lock file takes the rest to be there, so those come last.
	slices.Sort(names)
	locks := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isLock(name) })
	return b.putBack(x, d, append(slices.DeleteFunc(names, isLock), locks...))
}

func (b *Backup) removedOnPurpose(x *index) bool {
	gone := func(path string) bool { return unix.Access(path, unix.F_OK) == unix.ENOENT }
	needs := x.Calls[0].Needs
	return needs != "" && gone(filepath.Dir(b.own)) && gone(needs)
}

func (b *Backup) comesBack(x *index, d damage, name string, wanted func(string) bool) bool {
	switch classOf(name) {
	case transient:
		_, err := os.Lstat(b.live(path.Dir(name)))
		return d.ledgerLost() || err != nil || inStore(name) && d.storeLost() || strings.HasPrefix(name, "state/") && d.missing[chainMarker]
	case committable:
		return x.Lost || wanted != nil && wanted(name)
	}
	return !strings.HasPrefix(name, "audit/") || !d.restarted()
}

func (b *Backup) putBack(x *index, d damage, names []string) error {
	if len(names) == 0 {
		return nil
	}
	root := filepath.Dir(b.own)
	if err := os.MkdirAll(root, 0o777); err != nil {
		return err
	}
	folders := map[string]bool{root: true, b.own: true}
	stamp := time.Now().UTC().Format("20060102T150405.000000Z")
	for _, name := range names {
		if d.replaced[name] {
			if err := b.setAside(name, stamp); err != nil {
				return err
			}
		}
		if err := b.putBackFile(x, name); err != nil {
			return err
		}
		folders[b.live(path.Dir(name))] = true
	}
	// The backup may be removed next. A folder that has gone again will be put back again.
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if err := ignoreMissing(durable.SyncFolders(durable.OS{}, folder)); err != nil {
			return err
		}
	}
	return nil
}

// setAside keeps the records or snapshots of a usurper, in a folder that git ignores.
func (b *Backup) setAside(name, stamp string) error {
	dir, base := "audit-"+stamp, path.Base(name)
	switch {
	case isLock(name) || name == chainMarker:
		return nil
	case inStore(name):
		dir = "state/snapshots-" + stamp
	}
	return ignoreMissing(link(b.live(name), b.live(dir+"/"+base)))
}

// putBackFile tries again if a deletion that is under way takes the folder, or a waiter makes a stand-in.
func (b *Backup) putBackFile(x *index, name string) (err error) {
	// A process that was killed as it dropped this file has not told the others.
	if _, err := os.Lstat(b.second(name)); err != nil {
		return ignoreMissing(err)
	}
	x.repaired = true
	for range tries {
		if x.Copied {
			err = b.copyBack(name)
		} else {
			err = link(b.second(name), b.live(name))
		}
		if !raced(err) {
			break
		}
	}
	return err
}

func (b *Backup) copyBack(name string) error {
	in, err := os.Open(b.second(name))
	if err != nil {
		return err
	}
	defer in.Close()
	return copyFile(b.live(name), in, durable.SyncContent)
}
