package scan

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
)

// A pattern is a regular expression that is matched at the start of a text by
// a deterministic automaton, whose states are built as texts first reach them.
//
// A server chooses the text, and can put a keyword in every few bytes of it.
// Package regexp would then spend up to a microsecond on each byte that it
// tries, and this spends a nanosecond or two. It finds no groups, and reads
// bytes, so a character outside ASCII is written as its bytes: \xe2\x80\x99.
// It is safe for concurrent use.
type pattern struct {
	source string

	compile sync.Once
	prog    *syntax.Prog
	start   *state

	mu     sync.Mutex
	states map[string]*state
}

// A state is where the expression can be after some text.
type state struct {
	matched bool     // a match ended before the last byte
	last    rune     // a character of the last byte's class, for \b and ^
	pending []uint32 // the instructions that wait for the next byte
	next    [endOfText + 1]atomic.Pointer[state]
}

const (
	endOfText = 256

	// maxStates bounds a pattern's memory. Further states are built each time.
	maxStates = 4096
)

// anchored returns a pattern that must match from the first byte.
func anchored(source string) *pattern { return &pattern{source: source} }

// anywhere returns a pattern that may start at any byte.
func anywhere(source string) *pattern { return anchored(`(?s:.*)(?:` + source + `)`) }

// matches reports whether the pattern matches text, or the start of it.
func (p *pattern) matches(text []byte) bool { return p.shortest(text) >= 0 }

// shortest returns the length of the shortest match, or -1.
func (p *pattern) shortest(text []byte) int {
	length, _ := p.run(text, true)
	return length
}

// longest returns the length of the longest match, or -1, and how many bytes it read.
func (p *pattern) longest(text []byte) (length, read int) { return p.run(text, false) }

// hasGroups reports whether the expression captures any part of a match.
func (p *pattern) hasGroups() bool {
	p.compile.Do(p.prepare)
	return p.prog.NumCap > 2
}

func (p *pattern) run(text []byte, stopAtFirst bool) (length, read int) {
	p.compile.Do(p.prepare)
	at, length := p.start, -1
	for i, c := range text {
		next := at.next[c].Load()
		if next == nil {
			next = p.advance(at, int(c))
		}
		at = next
		if at.matched {
			length = i
		}
		if len(at.pending) == 0 || at.matched && stopAtFirst {
			return length, i
		}
	}
	end := at.next[endOfText].Load()
	if end == nil {
		end = p.advance(at, endOfText)
	}
	if end.matched {
		length = len(text)
	}
	return length, len(text)
}

// prepare panics on a bad expression, since all are fixed when grit is built.
func (p *pattern) prepare() {
	tree, err := syntax.Parse(p.source, syntax.Perl)
	if err == nil {
		p.prog, err = syntax.Compile(tree.Simplify())
	}
	if err != nil {
		panic(err)
	}
	p.start = &state{last: -1, pending: []uint32{uint32(p.prog.Start)}}
	p.states = map[string]*state{}
}

// advance returns the state after from has read symbol, and remembers it.
func (p *pattern) advance(from *state, symbol int) *state {
	c, class := rune(symbol), ' '
	switch {
	case symbol == endOfText:
		c = -1
	case c == '\n':
		class = c
	case syntax.IsWordChar(c):
		class = 'a'
	}
	pending, matched := p.follow(from, c)
	key := []byte{byte(class), 0}
	if matched {
		key[1] = 1
	}
	for _, pc := range pending {
		key = binary.LittleEndian.AppendUint32(key, pc)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	to := p.states[string(key)]
	if to == nil {
		to = &state{matched: matched, last: class, pending: pending}
		if len(p.states) == maxStates {
			return to
		}
		p.states[string(key)] = to
	}
	from.next[symbol].Store(to)
	return to
}

// follow returns the instructions that come after c, in order, and whether a
// match ends before it. At the end of the text c is -1.
func (p *pattern) follow(from *state, c rune) (pending []uint32, matched bool) {
	context := syntax.EmptyOpContext(from.last, c)
	seen := make([]bool, len(p.prog.Inst))
	for stack := slices.Clone(from.pending); len(stack) > 0; {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &p.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			matched = true
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if c >= 0 && inst.MatchRune(c) {
				pending = append(pending, inst.Out)
			}
		}
	}
	slices.Sort(pending)
	return slices.Compact(pending), matched
}
