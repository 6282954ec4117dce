package scan

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
)

var (
	vaultRule = &rule{name: vaultRuleName, kind: Secret, rank: rankVault}
	knownRule = &rule{name: knownRuleName, kind: Secret, rank: rankKnown}
)

// HandOut adds values of the vault, which are always masked. Call it before a value leaves.
func (s *Scanner) HandOut(values ...string) { s.vault.add(vaultRule, values) }

// Know adds values to those that knownRuleName finds. None is ever forgotten, since
// a call may move or edit a file and print its secrets in one step.
func (s *Scanner) Know(values ...string) { s.known.add(knownRule, values) }

// A valueSet is some secrets, in memory only. It only grows, and readers take no lock.
type valueSet struct {
	mu      sync.Mutex
	has     map[string]bool
	current atomic.Pointer[dictionary]
}

func (v *valueSet) add(r *rule, values []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var plain, encoded []string
	for _, given := range values {
		for _, value := range [...]string{given, strings.TrimSpace(given)} {
			if value == "" || v.has[value] {
				continue
			}
			if v.has == nil {
				v.has = make(map[string]bool, len(values))
			}
			v.has[value] = true
			plain = append(plain, plainSpellings(value)...)
			encoded = append(encoded, encodedSpellings(value)...)
		}
	}
	if len(plain) == 0 {
		return
	}
	if old := v.current.Load(); old != nil {
		plain, encoded = append(plain, old.plain...), append(encoded, old.encoded...)
	}
	v.current.Store(newDictionary(r, plain, encoded))
}

// A dictionary finds the spellings of some values, at a cost that does not
// follow their number. It never changes once published.
//
// A Bloom filter holds the eight bytes at each of the first four offsets of every
// spelling, so it is enough to try every fourth offset of a text. Where it
// answers yes, a search of the sorted spellings decides.
type dictionary struct {
	rule           *rule
	plain, encoded []string

	grams []uint64
	shift uint                  // turns a hash into an index of grams
	short *[1 << 16 / 64]uint64 // the first two bytes of spellings under minSampled, if there are any

	sorted func() (plain, encoded []string) // most processes never find a value, and need not sort
}

const (
	gramSize   = 8
	gramStride = 4
	minSampled = gramSize + gramStride - 1
)

func newDictionary(r *rule, plain, encoded []string) *dictionary {
	size := bits.Len(uint(2*(len(plain)+len(encoded)) + 255))
	d := &dictionary{rule: r, plain: plain, encoded: encoded, grams: make([]uint64, 1<<size), shift: uint(64 - size)}
	d.sorted = sync.OnceValues(func() ([]string, []string) {
		return slices.Sorted(slices.Values(plain)), slices.Sorted(slices.Values(encoded))
	})
	for _, spelling := range slices.Concat(plain, encoded) {
		if len(spelling) < minSampled {
			d.addShort(spelling)
			continue
		}
		for i := range gramStride {
			word, mask := d.slot([]byte(spelling[i : i+gramSize]))
			*word |= mask
		}
	}
	return d
}

func (d *dictionary) addShort(spelling string) {
	if d.short == nil {
		d.short = new([1 << 16 / 64]uint64)
	}
	for second := range 256 {
		if len(spelling) == 1 || byte(second) == spelling[1] || !inLine(byte(second)) {
			pair := second<<8 | int(spelling[0])
			d.short[pair/64] |= 1 << (pair % 64)
		}
	}
}

func (d *dictionary) slot(gram []byte) (word *uint64, mask uint64) {
	hash := binary.LittleEndian.Uint64(gram) * 0x9e3779b97f4a7c15
	return &d.grams[hash>>(d.shift&63)], 1<<(hash>>32&63) | 1<<(hash>>38&63)
}

func (d *dictionary) mayHave(gram []byte) bool {
	word, mask := d.slot(gram)
	return *word&mask == mask
}

// candidates calls try with each offset in text[from:to] at which a spelling may start, in no order.
func (d *dictionary) candidates(text []byte, from, to int, try func(i int)) {
	sampled := text[:min(len(text), to+gramStride-2+gramSize)]
	for i := d.nextGram(sampled, from); i+gramSize <= len(sampled); i = d.nextGram(sampled, i+gramStride) {
		for start := max(from, i-gramStride+1); start <= min(i, to-1); start++ {
			if d.mayHave(text[start:]) {
				try(start)
			}
		}
	}
	d.candidatesAtBreaks(text, from, to, try)
	for i := from; d.short != nil && i < to; i++ {
		if pair := int(byteAt(text, i+1))<<8 | int(text[i]); d.short[pair/64]&(1<<(pair%64)) != 0 {
			try(i)
		}
	}
}

// nextGram returns the first sampled offset from i at which the filter may have
// the text. Inlined, its loop would share registers with the caller's.
//
//go:noinline
func (d *dictionary) nextGram(text []byte, i int) int {
	for i+gramSize <= len(text) && !d.mayHave(text[i:i+gramSize:i+gramSize]) {
		i += gramStride
	}
	return i
}

// candidatesAtBreaks is for an encoded spelling that a line break cuts in its first bytes.
func (d *dictionary) candidatesAtBreaks(text []byte, from, to int, try func(i int)) {
	// Code has a break every few dozen bytes, too many for a search to find one by one.
	for base, limit := from, min(len(text), to+minSampled); base < limit; base += block {
		var last [block]byte
		piece := &last
		if base+block <= limit {
			piece = (*[block]byte)(text[base:])
		} else {
			copy(last[:], text[base:limit])
		}
		for breaks := positions(piece, '\n'); breaks != 0; breaks &= breaks - 1 {
			if i := base + bits.TrailingZeros64(breaks); i+1 < len(text) && text[i+1] >= '+' {
				d.candidatesBefore(text, i, from, to, try)
			}
		}
	}
}

// candidatesBefore joins the lines at the sides of the break at i.
func (d *dictionary) candidatesBefore(text []byte, i, from, to int, try func(i int)) {
	inEncoded := func(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '-' || c == '_' }
	end := runStart(text, i, 1, func(c byte) bool { return c == '\r' })
	start := max(from, runStart(text, end, minSampled-1, inEncoded))
	if start >= end || !inEncoded(text[i+1]) {
		return
	}
	var joined [minSampled + gramSize]byte
	size := copy(joined[:], text[start:end])
	for _, c := range ahead(text, i+1, 2*gramSize) {
		if inLine(c) && size < len(joined) {
			joined[size], size = c, size+1
		}
	}
	for j := start; j < min(end, to); j++ {
		if d.mayHave(joined[j-start:]) {
			try(j)
		}
	}
}

// find returns the spellings that start in text[from:to], ordered by start, and joined where they overlap.
func (d *dictionary) find(text []byte, from, to int) []span {
	var spans []span
	d.candidates(text, from, to, func(i int) {
		if length, _ := d.lookUp(text[i:]); length > 0 {
			spans = append(spans, span{i, i + length, d.rule})
		}
	})
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	joined := spans[:0]
	for _, s := range spans {
		if n := len(joined); n > 0 && s.start < joined[n-1].end {
			joined[n-1].end = max(joined[n-1].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// has reports whether text is one of the spellings.
func (d *dictionary) has(text []byte) bool {
	spans := d.find(text, 0, 1)
	return len(spans) > 0 && spans[0].end == len(text)
}

// unfinished returns the first offset from which more text could complete a spelling, or the length of text.
func (d *dictionary) unfinished(text []byte) int {
	first := len(text)
	try := func(i int) {
		if _, open := d.lookUp(text[i:]); open {
			first = min(first, i)
		}
	}
	d.candidates(text, 0, len(text), try)
	for i := max(0, len(text)-2*minSampled); i < len(text); i++ {
		try(i)
	}
	return first
}

// lookUp returns the length of the longest spelling that text starts with, and
// whether a longer one starts with all of text.
func (d *dictionary) lookUp(text []byte) (length int, open bool) {
	plain, encoded := d.sorted()
	length, open = longestPrefix(plain, text, false)
	encodedLength, encodedOpen := longestPrefix(encoded, text, true)
	return max(length, encodedLength), open || encodedOpen
}

// longestPrefix is lookUp in one sorted list. If wrapped, it passes over line breaks in text.
func longestPrefix(sorted []string, text []byte, wrapped bool) (length int, open bool) {
	depth, breaks := 0, 0
	for i, c := range text {
		if wrapped && !inLine(c) && depth > 0 && breaks < 2 {
			breaks++
			continue
		}
		// What is left of sorted agrees with the text so far, and is longer.
		if len(sorted) > 0 && (sorted[0][depth] != c || sorted[len(sorted)-1][depth] != c) {
			sorted = sorted[sort.Search(len(sorted), func(n int) bool { return sorted[n][depth] >= c }):]
			sorted = sorted[:sort.Search(len(sorted), func(n int) bool { return sorted[n][depth] > c })]
		}
		depth, breaks = depth+1, 0
		for len(sorted) > 0 && len(sorted[0]) == depth {
			length, sorted = i+1, sorted[1:]
		}
		if len(sorted) == 0 {
			return length, false
		}
	}
	// Many a line of a log ends with the first character or two of some encoded
	// spelling, and must not wait for the next.
	return length, breaks == 0 || depth >= minEncoded/2
}
