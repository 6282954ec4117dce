package snap

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
)

const (
	packMagic   = "grit pack 1\n"
	packMagic2  = "grit pack 2\n" // entries may have attributes
	recordMagic = "\xf7rec"
	headerSize  = 57
	maxPack     = 64 << 20  // bounds the free space that a prune needs
	maxObject   = 256 << 20 // only the window of a vast rollback comes near it
)

const (
	codecNone = iota
	codecZstd
	codecSnappy
)

// A header precedes each payload in a pack.
type header struct {
	codec         byte
	stored, plain uint32
	key           key
	sum           uint64
}

// appendAt encodes h for a given offset. The offset is under the checksum so
// that a pack stored as a file's content cannot pass for records of this one.
func (h header) appendAt(dst []byte, offset int64) []byte {
	start := len(dst)
	dst = append(append(dst, recordMagic...), h.codec)
	dst = binary.BigEndian.AppendUint32(dst, h.stored)
	dst = binary.BigEndian.AppendUint32(dst, h.plain)
	dst = append(dst, h.key[:]...)
	dst = binary.BigEndian.AppendUint64(dst, h.sum)
	return binary.BigEndian.AppendUint32(dst, headerSum(dst[start:], offset))
}

func headerSum(b []byte, offset int64) uint32 {
	var buf [headerSize + 4]byte
	binary.BigEndian.PutUint64(buf[copy(buf[:], b[:headerSize-4]):], uint64(offset))
	return uint32(xxhash.Sum64(buf[:]))
}

func parseHeader(b []byte, offset int64) (header, bool) {
	if len(b) < headerSize || string(b[:4]) != recordMagic || binary.BigEndian.Uint32(b[53:]) != headerSum(b, offset) {
		return header{}, false
	}
	h := header{b[4], binary.BigEndian.Uint32(b[5:]), binary.BigEndian.Uint32(b[9:]), key(b[13:45]), binary.BigEndian.Uint64(b[45:])}
	return h, h.codec <= codecSnappy && h.stored <= h.plain && h.plain <= maxObject
}

// An extent is a stretch of a pack: one record, or damage.
type extent struct{ pack, offset, length uint32 }

type pack struct {
	number uint32
	file   *os.File
	info   os.FileInfo
	end    int64 // where the next record goes; a torn one may lie beyond
}

func packName(number uint32) string { return fmt.Sprintf("%06d.pack", number) }

func packNumber(name string) (uint32, bool) {
	n, err := strconv.ParseUint(strings.TrimSuffix(name, ".pack"), 10, 32)
	return uint32(n), err == nil && name == packName(uint32(n))
}

func isPackMagic(line []byte) bool { return string(line) == packMagic || string(line) == packMagic2 }

// firstLine is empty if the pack is.
func (p *pack) firstLine() []byte {
	line := make([]byte, len(packMagic))
	n, _ := p.file.ReadAt(line, 0)
	return line[:n]
}

// checkVersion refuses a newer pack. Any other first line is only damage.
func checkVersion(r io.ReaderAt, name string) error {
	buf := make([]byte, 24)
	n, _ := r.ReadAt(buf, 0) // a short pack has no version yet
	line, _, _ := strings.Cut(string(buf[:n]), "\n")
	if version, err := strconv.Atoi(strings.TrimPrefix(line, "grit pack ")); err == nil && version > 2 {
		return hint.With(fmt.Errorf("%s has format %d, and this grit reads formats 1 and 2", name, version), "upgrade grit")
	}
	return nil
}

// scanPack reports each record and each damaged stretch between two offsets, and
// returns where the next record belongs. A last record that is cut short is the
// mark of a killed writer, and not damage; nor are the zeros that a power cut leaves
// after the last whole one. The payload is valid during the call.
func scanPack(r io.ReaderAt, number uint32, from, size int64, good func(header, []byte, extent), bad func(extent)) (int64, error) {
	if size < int64(len(packMagic)) {
		return 0, nil
	}
	in := bufio.NewReaderSize(io.NewSectionReader(r, from, size-from), int(min(size-from, 256<<10))+headerSize)
	at, intact := from, from
	if first, _ := in.Peek(len(packMagic)); from == 0 && isPackMagic(first) {
		n, _ := in.Discard(len(packMagic))
		at, intact = int64(n), int64(n)
	}
	damageUpTo := func(end int64) {
		if intact < end {
			bad(extent{number, uint32(intact), uint32(end - intact)})
		}
	}
	var payload []byte
	for {
		b, err := in.Peek(headerSize)
		if errors.Is(err, io.EOF) {
			if at > intact {
				at = size
			}
			break
		} else if err != nil {
			return 0, err
		}
		h, ok := parseHeader(b, at)
		if !ok {
			_, _ = in.Discard(1) // peeked already
			at++
			continue
		}
		next := at + headerSize + int64(h.stored)
		if next > size {
			break
		}
		_, _ = in.Discard(headerSize)
		payload = append(payload[:0], make([]byte, h.stored)...)
		if _, err := io.ReadFull(in, payload); err != nil {
			return 0, err
		}
		if xxhash.Sum64(payload) == h.sum {
			damageUpTo(at)
			good(h, payload, extent{number, uint32(at), uint32(next - at)})
			intact = next
		}
		at = next
	}
	if intact > 0 && intact < at && neverWritten(r, intact, size) {
		return intact, nil
	}
	damageUpTo(at)
	return at, nil
}

// neverWritten reports whether a pack ends as a power cut leaves it. ext4 may
// record the size of an append to a file's last block and lose its bytes, which
// then read as zeros. More zeros than a block holds are damage.
func neverWritten(r io.ReaderAt, from, size int64) bool {
	const largestBlock = 64 << 10
	if size-from > largestBlock {
		return false
	}
	tail := make([]byte, size-from)
	n, _ := r.ReadAt(tail, from) // What cannot be read is not counted, and so is damage.
	return bytes.Count(tail[:n], []byte{0}) == len(tail)
}
