package snap

import (
	"crypto/sha256"
	"errors"
	"io"
	"slices"
)

// Files are cut at fixed offsets: that bounds memory, and an append or an edit
// in place stores only the chunks that it touched.
const chunkSize = 1 << 20

// A blobWriter stores content, and keeps its buffers from one file to the next.
type blobWriter struct {
	objects        *objects // nil to compute keys and store nothing
	chunk, scratch []byte
}

func (w *blobWriter) put(data []byte) (key, error) {
	if w.objects == nil {
		return sha256.Sum256(data), nil
	}
	return w.objects.put(data, &w.scratch)
}

// write stores up to size bytes, and returns how many there were.
func (w *blobWriter) write(r io.Reader, size int64) (k key, total int64, err error) {
	var list encoder
	for {
		want := int(min(size-total, chunkSize))
		w.chunk = slices.Grow(w.chunk[:0], want)[:want]
		n, err := io.ReadFull(r, w.chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return key{}, 0, err
		}
		if n > 0 || total == 0 {
			k, err = w.put(w.chunk[:n])
			if err != nil {
				return key{}, 0, err
			}
			list.key(k)
		}
		total += int64(n)
		if n < want || total == size {
			break
		}
	}
	if total > chunkSize {
		k, err = w.put(list)
	}
	return k, total, err
}

// chunks returns the objects that hold the content of a file or a link.
func (o *objects) chunks(e entry) ([]key, error) {
	if e.size <= chunkSize {
		return []key{e.key}, nil
	}
	list, err := o.get(e.key)
	if err != nil {
		return nil, err
	}
	if int64(len(list)) != ((e.size-1)/chunkSize+1)*int64(len(key{})) {
		return nil, errDamaged
	}
	var keys []key
	for k := range slices.Chunk(list, len(key{})) {
		keys = append(keys, key(k))
	}
	return keys, nil
}

func (o *objects) hasBlob(e entry) bool {
	keys, err := o.chunks(e)
	return err == nil && !slices.ContainsFunc(keys, func(k key) bool { return !o.has(k) })
}

// readBlob passes each chunk to use, once it has matched its key. It must not keep the chunk.
func (o *objects) readBlob(e entry, use func([]byte) error) error {
	buffers := o.buffers.Get().(*readBuffers)
	defer o.buffers.Put(buffers)
	keys, err := o.chunks(e)
	for i := 0; err == nil && i < len(keys); i++ {
		var data []byte
		data, err = o.getInto(keys[i], buffers)
		if err == nil {
			err = use(data)
		}
	}
	return err
}

func (o *objects) checkBlob(e entry) error {
	return o.readBlob(e, func([]byte) error { return nil })
}
