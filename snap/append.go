package snap

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// put stores an object, unless it is there already. It compresses into scratch, if given one.
func (o *objects) put(data []byte, scratch *[]byte) (key, error) {
	k := key(sha256.Sum256(data))
	if o.has(k) {
		return k, nil
	}
	return k, o.set(k, data, scratch)
}

func (o *objects) set(k key, data []byte, scratch *[]byte) error {
	if len(data) > maxObject {
		return fmt.Errorf("a record of %s is more than a pack can hold", byteSize(int64(len(data))))
	}
	h := header{key: k, plain: uint32(len(data))}
	if scratch != nil && len(data) > 64 {
		codec := byte(codecZstd)
		if len(data) < 4096 { // on so little, zstd takes five times as long to save a fifth more
			codec, *scratch = codecSnappy, s2.EncodeSnappy((*scratch)[:cap(*scratch)], data)
		} else if z, err := o.compressor(); err != nil {
			return err
		} else {
			*scratch = z.EncodeAll(data, (*scratch)[:0])
		}
		if len(*scratch) < len(data) {
			data, h.codec = *scratch, codec
		}
	}
	h.stored, h.sum = uint32(len(data)), xxhash.Sum64(data)
	return o.append(h, data)
}

func (o *objects) append(h header, payload []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil || o.last.end+int64(len(o.buf)) >= maxPack {
		if err := o.roll(); err != nil {
			return err
		}
	}
	if o.failed != nil {
		return o.failed
	}
	if o.last.end == 0 && len(o.buf) == 0 {
		o.buf = append(o.buf, o.nextMagic()...)
	}
	offset := o.last.end + int64(len(o.buf))
	o.buf = append(h.appendAt(o.buf, offset), payload...)
	o.addToTail(h.key, extent{o.last.number, uint32(offset), headerSize + h.stored})
	if len(o.buf) < 1<<20 {
		return nil
	}
	start := o.last.end
	err := o.flush()
	if err == nil {
		startWriteback(o.out, start, o.last.end-start)
	}
	return err
}

// nextMagic never goes back to format 1, since a prune may copy any record into the new pack.
func (o *objects) nextMagic() string {
	for _, p := range o.packs {
		if o.format2 || string(p.firstLine()) == packMagic2 {
			return packMagic2
		}
	}
	return packMagic
}

// startFormat2 must come before an entry with attributes is stored. A grit that
// cannot read one then refuses the store, where it would have pruned it as damage.
// Most projects have no such file, and their store stays one that any grit can use.
func (o *objects) startFormat2() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.format2 = true
	if o.last == nil {
		return nil
	}
	first := o.last.firstLine()
	if o.last.end == 0 {
		first = o.buf[:min(len(o.buf), len(packMagic2))]
	}
	if len(first) == 0 || string(first) == packMagic2 {
		return nil
	}
	return o.roll()
}

// roll starts a pack. The old one is synced first, so only the last ever needs a sync.
func (o *objects) roll() error {
	number := uint32(1)
	if o.last != nil {
		if err := o.sync(); err != nil {
			return err
		}
		number = o.last.number + 1
	}
	o.failed = o.attempt("create", func() error { return o.createPack(number) })
	if o.failed != nil {
		return o.failed
	}
	if o.index.covered[number] > 0 { // the index outlived its packs
		o.index.covered, o.index.rows = nil, nil
		_ = os.Remove(o.path("index")) // load would refuse it until the pack had grown
	}
	o.failed = o.backup.Retry(func() error { return o.catchUp(number) })
	return o.failed
}

// createPack gives an open call's backup the new pack before anything is written in it.
func (o *objects) createPack(number uint32) error {
	path, exclusive := o.path(packName(number)), os.O_EXCL
	return o.backup.Save(path, func() error {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|exclusive|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return err
		}
		exclusive = 0 // a further run may find the file that this one made
		return f.Close()
	})
}

// openLast makes the last pack ready to append to. Its name is durable before
// its first byte is written, so a pack that is not empty needs no more than its own sync.
func (o *objects) openLast() error {
	if o.out != nil {
		return nil
	}
	err := o.backup.Retry(func() (err error) {
		if o.last.end == 0 {
			own := filepath.Dir(o.dir)
			if err := o.attempt("sync", func() error { return durable.SyncFolders(o.disk, o.dir, own, filepath.Dir(own)) }); err != nil {
				return err
			}
		}
		o.out, err = os.OpenFile(o.last.file.Name(), os.O_WRONLY|unix.O_NOFOLLOW, 0)
		return err
	})
	if err != nil {
		return err
	}
	if info, err := o.out.Stat(); err != nil || info.Size() == o.last.end {
		return err
	}
	return o.out.Truncate(o.last.end)
}

// flush hands the buffer to the kernel, where other processes see it.
func (o *objects) flush() error {
	if o.failed != nil || len(o.buf) == 0 {
		return o.failed
	}
	o.failed = o.openLast()
	if o.failed != nil {
		return o.failed
	}
	o.failed = o.attempt("write", func() error {
		_, err := o.out.WriteAt(o.buf, o.last.end)
		return err
	})
	if o.failed != nil {
		_ = o.out.Truncate(o.last.end) // if this fails too, the next writer finds a torn record
		return o.failed
	}
	o.last.end += int64(len(o.buf))
	o.buf = o.buf[:0]
	return nil
}

// sync makes everything in the packs durable, whichever process wrote it.
func (o *objects) sync() error {
	if err := o.flush(); err != nil || o.last == nil || o.synced == o.last.end {
		return err
	}
	o.failed = o.openLast()
	if o.failed != nil {
		return o.failed
	}
	o.failed = o.attempt("sync", func() error { return o.disk.Sync(o.out) })
	if o.failed != nil {
		// The kernel now counts these pages as clean, and a later sync would
		// pass over them. Writing them again gives that sync something to do.
		_, _ = io.Copy(io.NewOffsetWriter(o.out, o.synced), io.NewSectionReader(o.last.file, o.synced, o.last.end-o.synced))
		return o.failed
	}
	o.synced = o.last.end
	return nil
}
