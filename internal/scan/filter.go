package scan

import "math/bits"

// A filter finds many keywords in one pass, by shift-or on pairs of bytes.
//
// Bytes fall into 64 classes, and keywords into eight buckets by length. Each
// byte of the state holds a bit for each bucket; byte 7 says whether the last
// few pairs are all ones that some keyword of the bucket has in those places.
// That is seldom so, and a map then names the keywords. Unlike an automaton's,
// the loads do not wait on each other, and the table is built in microseconds.
type filter struct {
	class [256]uint8
	pairs [1 << (2 * classBits)]uint64 // a set bit rules a bucket out
	tails map[uint64][]keyword
}

type keyword struct {
	text string
	rule *rule
}

const classBits = 6

// tailLength is how many of a keyword's last bytes each bucket looks at.
var tailLength = [8]int{2, 3, 4, 4, 5, 6, 7, 8}

func bucketOf(word string) int {
	switch n := len(word); {
	case n < 4:
		return n - 2
	case n == 4 && isDigit(word[3]):
		return 2 // apart from words, lest their pairs combine
	default:
		return min(n-1, 7)
	}
}

// tailKey joins a bucket to the classes of its tail, the last of those in recent.
func tailKey(bucket int, recent uint64) uint64 {
	return recent&(1<<(classBits*tailLength[bucket])-1)<<3 | uint64(bucket)
}

func newFilter(rules []*rule) *filter {
	f := &filter{tails: make(map[uint64][]keyword, 2*len(rules))}
	classes := uint8(0)
	classOf := func(c byte) uint64 {
		if f.class[c] == 0 {
			if classes++; classes == 1<<classBits {
				panic("scan: the keywords use too many different bytes")
			}
			for _, twin := range []byte(twins(c)) {
				f.class[twin] = classes
			}
		}
		return uint64(f.class[c])
	}
	var none uint64
	for bucket, n := range tailLength {
		for place := 9 - n; place < 8; place++ {
			none |= 1 << (8*place + bucket)
		}
	}
	for i := range f.pairs {
		f.pairs[i] = none
	}
	for _, r := range rules {
		for _, word := range r.keywords {
			bucket, recent := bucketOf(word), uint64(0)
			for i := range len(word) {
				recent = recent<<classBits | classOf(word[i])
				if left := len(word) - 1 - i; left < tailLength[bucket]-1 {
					f.pairs[recent%uint64(len(f.pairs))] &^= 1 << (8*(7-left) + bucket)
				}
			}
			key := tailKey(bucket, recent)
			f.tails[key] = append(f.tails[key], keyword{word, r})
		}
	}
	return f
}

// twins returns the bytes that c stands for in a keyword.
func twins(c byte) string {
	switch {
	case isLetter(c):
		return string([]byte{c, c ^ 0x20})
	case isDigit(c):
		return "0123456789"
	case isSpace(c):
		return " \t\n\v\f\r"
	}
	return string([]byte{c})
}

// each calls hit with the offset of each keyword whose last byte is in text[from:to].
func (f *filter) each(text []byte, from, to int, hit func(r *rule, at int)) {
	var state, recent uint64
	for i := max(0, from-8); i < to; {
		i, state, recent = f.next(text[:to], i, state, recent)
		for buckets := ^uint8(state >> 56); buckets != 0 && i > from; buckets &= buckets - 1 {
			for _, k := range f.tails[tailKey(bits.TrailingZeros8(buckets), recent)] {
				if at := i - len(k.text); at >= 0 && f.startsWith(text[at:], k.text) {
					hit(k.rule, at)
				}
			}
		}
	}
}

// next reads on from i until a keyword may have ended. Inlined, its loop would
// share registers with the caller's.
//
//go:noinline
func (f *filter) next(text []byte, i int, state, recent uint64) (int, uint64, uint64) {
	for uint(i) < uint(len(text)) {
		recent = recent<<classBits | uint64(f.class[text[i]])
		state = state<<8 | f.pairs[recent%uint64(len(f.pairs))]
		i++
		if state < 0xff<<56 {
			break
		}
	}
	return i, state, recent
}

// startsWith checks the part of a long keyword that its tail leaves out.
func (f *filter) startsWith(text []byte, word string) bool {
	for i := range len(word) - 8 {
		if f.class[text[i]] != f.class[word[i]] {
			return false
		}
	}
	return true
}
