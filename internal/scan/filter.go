package scan

import (
	"encoding/binary"
	"math/bits"
)

// A filter finds many keywords in one pass, by shift-or on pairs of bytes.
//
// Keywords fall into eight buckets by length, and each byte of the state holds
// a bit for each bucket. A clear bit in byte 4 says that the last few pairs are
// all ones that some keyword of the bucket has in those places. That is seldom
// so, and a hash table then names the keywords. Bytes 5 to 7 keep the three answers
// before, so one test serves four bytes. Unlike an automaton's, the loads do
// not wait on each other, and the table is built in microseconds.
type filter struct {
	pairs [pairMask + 1]uint64 // a set bit rules a bucket out
	fold  [256]byte
	tails [1 << tailBits]*keyword // by a hash of the bucket and the last bytes
}

type keyword struct {
	text string
	rule *rule
	key  uint64
	next *keyword // in the same slot of tails
}

// With several slots for each keyword, most that a false hit looks in are empty.
const tailBits = 12

func slotOf(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - tailBits) }

// pairMask drops the case of both bytes, and enough of the second for the table to stay in cache.
const pairMask = 0x1f5f

// tailLength is how many of a keyword's last bytes each bucket looks at.
var tailLength = [8]int{2, 3, 4, 4, 5, 6, 6, 6}

// bucketOf keeps unlike keywords apart, lest their pairs combine into common text.
func bucketOf(word string) int {
	switch n, last := len(word), word[len(word)-1]; {
	case n < 4:
		return n - 2
	case n == 4 && isDigit(last):
		return 2
	case n == 4:
		return 3
	case n == 5 || last == ' ':
		return 4
	case !isLetter(last):
		return 5
	default:
		return 6 + int(last&1)
	}
}

// twins returns the bytes that c stands for in a keyword.
func twins(c byte) []byte {
	switch {
	case isLetter(c):
		return []byte{c | 0x20, c &^ 0x20}
	case isDigit(c):
		return []byte("0123456789")
	case isSpace(c):
		return []byte(" \t\n\v\f\r")
	}
	return []byte{c}
}

func newFilter(rules []*rule) *filter {
	f := new(filter)
	for c := range f.fold {
		f.fold[c] = twins(byte(c))[0]
	}
	var none uint64
	for bucket, n := range tailLength {
		for place := 6 - n; place <= 4; place++ {
			none |= 1 << (8*place + bucket)
		}
	}
	for i := range f.pairs {
		f.pairs[i] = none
	}
	for _, r := range rules {
		for _, word := range r.keywords {
			bucket := bucketOf(word)
			tail := []byte(word[len(word)-tailLength[bucket]:])
			for i := 1; i < len(tail); i++ {
				for _, first := range twins(tail[i-1]) {
					for _, second := range twins(tail[i]) {
						f.pairs[(int(second)<<8|int(first))&pairMask] &^= 1 << (8*(i+5-len(tail)) + bucket)
					}
				}
			}
			key := f.key(bucket, tail)
			f.tails[slotOf(key)] = &keyword{word, r, key, f.tails[slotOf(key)]}
		}
	}
	return f
}

func (f *filter) key(bucket int, tail []byte) uint64 {
	key := uint64(bucket + 1)
	for _, c := range tail {
		key = key<<8 | uint64(f.fold[c])
	}
	return key
}

// each calls hit with the offset of each keyword whose last byte is in text[from:to].
func (f *filter) each(text []byte, from, to int, hit func(r *rule, at int)) {
	var state uint64
	for i := max(0, from-5); i+1 < to; {
		if i+5 <= to {
			i, state = f.next(text[:to], i, state)
		} else {
			var last [5]byte
			copy(last[:], text[i:to])
			_, state = f.next(last[:], 0, state)
			i += 4
		}
		for hits := bits.ReverseBytes32(^uint32(state >> 32)); hits != 0; hits &= hits - 1 {
			n := bits.TrailingZeros32(hits)
			if end := i - 2 + n/8; from < end && end <= to {
				f.confirm(text[:end], n%8, hit)
			}
		}
	}
}

// next reads the pairs from i, four at a time, until a keyword may have ended
// or fewer are left. Inlined, its loop would share registers with the caller's.
//
//go:noinline
func (f *filter) next(text []byte, i int, state uint64) (int, uint64) {
	pairs := &f.pairs
	for i+5 <= len(text) {
		b := (*[5]byte)(text[i : i+5 : i+5])
		state = state<<32 |
			pairs[binary.LittleEndian.Uint16(b[0:])&pairMask]<<24 | pairs[binary.LittleEndian.Uint16(b[1:])&pairMask]<<16 |
			pairs[binary.LittleEndian.Uint16(b[2:])&pairMask]<<8 | pairs[binary.LittleEndian.Uint16(b[3:])&pairMask]
		i += 4
		if state < 0xffffffff<<32 {
			break
		}
	}
	return i, state
}

// confirm calls hit for each keyword of the bucket that text ends with.
func (f *filter) confirm(text []byte, bucket int, hit func(r *rule, at int)) {
	tail := len(text) - tailLength[bucket]
	if tail < 0 {
		return
	}
	key := f.key(bucket, text[tail:])
	for k := f.tails[slotOf(key)]; k != nil; k = k.next {
		if k.key != key {
			continue
		}
		at := len(text) - len(k.text)
		i := at
		for i >= 0 && i < tail && f.fold[text[i]] == f.fold[k.text[i-at]] {
			i++
		}
		if i == tail {
			hit(k.rule, at)
		}
	}
}
