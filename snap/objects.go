package snap

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/hint"
)

// objects is one process's view of the packs. It is used under the store's lock,
// after refresh. Within that, has, get and put may be called in parallel.
type objects struct {
	dir        string
	compressor func() (*zstd.Encoder, error)
	expander   func() (*zstd.Decoder, error)
	disk       durable.Disk
	backup     *backup.Backup        // nil without a key folder
	shortLived bool                  // the process serves one call
	buffers    sync.Pool             // of *readBuffers
	fault      func(op string) error // set by tests

	mu          sync.Mutex
	packs       map[uint32]*pack
	last        *pack
	index       index
	tail        map[key]extent // what the index does not cover
	tailBytes   int64
	tailWindows []uint64        // in order
	rewritten   []uint64        // those of them that were written when a later one had begun
	badIndex    os.FileInfo     // failed its checksum
	corrupt     map[extent]bool // failed a read, so that put stores the object afresh
	newest      uint64          // the highest window
	cached      int64           // bytes of stat caches
	epoch       int             // rises whenever objects may have gone

	format2 bool // this process has needed it

	out    *os.File // last, open for writing
	buf    []byte   // belongs at last.end
	synced int64    // how much of last is known to be durable
	failed error    // a write was lost, and this view is void until refresh
}

// workers is more than most machines have cores, because files that are not in the page cache keep each one waiting.
const workers = 16

func newObjects(dir string) *objects {
	return &objects{
		dir:     dir,
		disk:    durable.OS{},
		buffers: sync.Pool{New: func() any { return new(readBuffers) }},
		compressor: sync.OnceValues(func() (*zstd.Encoder, error) {
			return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
				zstd.WithWindowSize(chunkSize), zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 8)), zstd.WithLowerEncoderMem(true))
		}),
		expander: sync.OnceValues(func() (*zstd.Decoder, error) {
			return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObject), zstd.WithDecodeAllCapLimit(true))
		}),
	}
}

func (o *objects) path(elem ...string) string { return filepath.Join(o.dir, filepath.Join(elem...)) }

// attempt runs one operation that changes the disk.
func (o *objects) attempt(op string, do func() error) error {
	if o.fault != nil {
		if err := o.fault(op); err != nil {
			return err
		}
	}
	return do()
}

// close forgets everything that was read from the disk.
func (o *objects) close() {
	for _, p := range o.packs {
		_ = p.file.Close() // read-only
	}
	o.setLast(nil)
	o.index.close()
	o.packs, o.tail, o.tailBytes, o.buf, o.failed = nil, nil, 0, nil, nil
	o.tailWindows, o.rewritten = nil, nil
}

func (o *objects) setLast(p *pack) {
	if o.out != nil {
		_ = o.out.Close() // durability is sync's job
	}
	o.last, o.out, o.synced = p, nil, 0
}

// refresh catches up with what other processes did while the lock was free.
func (o *objects) refresh() error {
	entries, err := os.ReadDir(o.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil {
		return err
	}
	var numbers []uint32
	for _, e := range entries {
		if n, ok := packNumber(e.Name()); ok {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	if o.failed != nil || o.lostPack(numbers) {
		o.epoch++
		o.corrupt = nil
		o.close()
	} else if now, _ := os.Lstat(o.path("index")); !sameVersion(now, o.index.info) {
		o.close()
	}
	if o.packs == nil {
		err = o.load(numbers, entries)
	}
	for _, n := range numbers {
		if err == nil && (o.last == nil || n >= o.last.number) {
			err = o.catchUp(n)
		}
	}
	if err != nil {
		o.failed = err
	}
	return err
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (o *objects) lostPack(numbers []uint32) bool {
	for n := range o.packs {
		if _, ok := slices.BinarySearch(numbers, n); !ok {
			return true
		}
	}
	if o.last == nil {
		return false
	}
	now, err := os.Lstat(o.last.file.Name())
	return err != nil || !os.SameFile(now, o.last.info) || now.Size() < o.last.end
}

func (o *objects) load(numbers []uint32, entries []os.DirEntry) error {
	o.packs, o.tail, o.cached = map[uint32]*pack{}, map[key]extent{}, 0
	o.index = openIndex(o.path("index"))
	if sameVersion(o.index.info, o.badIndex) {
		o.index.covered, o.index.rows, o.index.checked = nil, nil, true
	}
	for _, n := range numbers {
		p, err := o.openPack(n)
		if err != nil {
			return err
		}
		if p.info.Size() < o.index.covered[n] {
			o.index.covered, o.index.rows = nil, nil
			o.epoch++
		}
	}
	if i := o.index.search(windowKey(1 << 63)); i > 0 {
		k, _ := o.index.row(i - 1)
		o.noteWindow(k)
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), cacheSuffix) {
			if info, err := e.Info(); err == nil {
				o.cached += info.Size()
			}
		}
	}
	return nil
}

func (o *objects) openPack(number uint32) (*pack, error) {
	if p := o.packs[number]; p != nil {
		return p, nil
	}
	f, err := os.OpenFile(o.path(packName(number)), os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	p := &pack{number: number, file: f}
	o.packs[number] = p
	p.info, err = f.Stat()
	if err != nil {
		return nil, err
	}
	return p, checkVersion(f, f.Name())
}

// catchUp reads the records of a pack that neither the index nor the tail has.
func (o *objects) catchUp(number uint32) error {
	p, err := o.openPack(number)
	if err != nil {
		return err
	}
	if o.last != p {
		o.setLast(p)
		o.synced = o.index.covered[number]
		p.end = o.synced
	}
	info, err := p.file.Stat()
	if err == nil && info.Size() > p.end {
		p.end, err = scanPack(p.file, number, p.end, info.Size(), func(h header, _ []byte, at extent) { o.addToTail(h.key, at) }, func(extent) {})
	}
	if err == nil && info.Size() != p.end && o.out != nil {
		_ = o.out.Close() // opening it again cuts off the torn record
		o.out = nil
	}
	return err
}

func (o *objects) addToTail(k key, at extent) {
	o.tail[k] = at
	o.tailBytes += int64(at.length)
	if id, ok := windowOf(k); ok && id != 0 {
		if i, found := slices.BinarySearch(o.tailWindows, id); !found {
			o.tailWindows = slices.Insert(o.tailWindows, i, id)
		}
		if id < o.newest {
			o.rewritten = append(o.rewritten, id)
		}
	}
	o.noteWindow(k)
}

func (o *objects) noteWindow(k key) {
	if id, ok := windowOf(k); ok {
		o.newest = max(o.newest, id)
	}
}

// size is what counts towards max_store.
func (o *objects) size() int64 {
	total := o.cached + int64(len(o.buf)+len(o.index.mapped)+len(o.tail)*rowSize)
	for _, p := range o.packs {
		total += p.end
	}
	return total
}

func (o *objects) find(k key) (extent, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at, ok := o.tail[k]
	if !ok {
		if i := o.index.search(k); i < o.index.len() {
			var found key
			found, at = o.index.row(i)
			ok = found == k
		}
	}
	return at, ok && o.packs[at.pack] != nil && !o.corrupt[at]
}

func (o *objects) has(k key) bool {
	_, ok := o.find(k)
	return ok
}

// raw returns a record as it is stored, once its checksums have passed.
func (o *objects) raw(k key) (header, []byte, extent, error) { return o.rawInto(k, new(readBuffers)) }

// readBuffers let many objects be read with little garbage. What a read returns lasts until the next.
type readBuffers struct{ raw, plain []byte }

func (o *objects) rawInto(k key, buffers *readBuffers) (header, []byte, extent, error) {
	at, ok := o.find(k)
	if !ok {
		return header{}, nil, at, fmt.Errorf("%w: object %x is missing", errDamaged, k[:6])
	}
	buffers.raw = append(buffers.raw[:0], make([]byte, at.length)...)
	b := buffers.raw
	o.mu.Lock()
	p := o.packs[at.pack]
	buffered := p == o.last && int64(at.offset) >= p.end && o.failed == nil
	if buffered {
		copy(b, o.buf[int64(at.offset)-p.end:])
	}
	o.mu.Unlock()
	if !buffered {
		if _, err := p.file.ReadAt(b, int64(at.offset)); err != nil && !errors.Is(err, io.EOF) {
			return header{}, nil, at, err
		}
	}
	h, ok := parseHeader(b, int64(at.offset))
	if !ok || h.key != k || xxhash.Sum64(b[headerSize:]) != h.sum {
		return h, nil, at, o.markCorrupt(k, at)
	}
	return h, b[headerSize:], at, nil
}

func (o *objects) markCorrupt(k key, at extent) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.corrupt == nil {
		o.corrupt = map[extent]bool{}
	}
	o.corrupt[at] = true
	o.epoch++
	return fmt.Errorf("%w: object %x in %s is corrupt", errDamaged, k[:6], packName(at.pack))
}

func (o *objects) get(k key) ([]byte, error) { return o.getInto(k, new(readBuffers)) }

func (o *objects) getInto(k key, buffers *readBuffers) ([]byte, error) {
	h, payload, at, err := o.rawInto(k, buffers)
	if err != nil {
		return nil, err
	}
	data, ok := o.expandInto(h, payload, buffers)
	if !ok {
		return nil, o.markCorrupt(k, at)
	}
	return data, nil
}

// expand returns a payload's plain bytes, and whether they are what its key says.
func (o *objects) expand(h header, data []byte) ([]byte, bool) {
	return o.expandInto(h, data, new(readBuffers))
}

func (o *objects) expandInto(h header, data []byte, buffers *readBuffers) ([]byte, bool) {
	if h.codec != codecNone {
		buffers.plain = slices.Grow(buffers.plain[:0], int(h.plain))
	}
	var err error
	switch h.codec {
	case codecZstd:
		var z *zstd.Decoder
		z, err = o.expander()
		if err == nil {
			data, err = z.DecodeAll(data, buffers.plain[:0:h.plain])
		}
	case codecSnappy:
		if n, _ := s2.DecodedLen(data); n != int(h.plain) {
			return nil, false
		}
		data, err = s2.Decode(buffers.plain[:h.plain], data)
	}
	_, window := windowOf(h.key)
	return data, err == nil && len(data) == int(h.plain) && (window || sha256.Sum256(data) == h.key)
}

// discard drops a write that failed and is not needed, so that it is not reported.
func (o *objects) discard() {
	o.epoch++
	o.close()
}

// explain adds the remedy to a failure that does not have one.
func (o *objects) explain(err error) error {
	pathErr, _ := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || hint.Of(err) != "":
		return err
	case errors.Is(err, errDamaged):
		return hint.With(err, "run `grit snapshots verify` to see what is affected")
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return hint.With(err, "free some disk space, or lower max_store under [snapshot] and run `grit snapshots prune`")
	case pathErr != nil && within(pathErr.Path, filepath.Dir(o.dir)):
		return hint.With(fmt.Errorf("cannot use the snapshot store: %w", err), "make %s a folder that you can read and write", o.dir)
	}
	return err
}
