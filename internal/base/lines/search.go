package lines

// maxSteps bounds one comparison to about a tenth of a second.
const maxSteps = 20_000_000

// markChanges marks the lines that are outside a longest common subsequence.
func markChanges(a, b side) {
	head, tail := commonEnds(a.lines, b.lines)
	a = side{a.lines[head : len(a.lines)-tail], a.changed[head : len(a.lines)-tail]}
	b = side{b.lines[head : len(b.lines)-tail], b.changed[head : len(b.lines)-tail]}

	// Most changed lines occur in only one text. Leaving them out spares the search nearly all its work.
	shortA, placesA := a.alsoIn(b)
	shortB, placesB := b.alsoIn(a)
	size := len(placesA) + len(placesB) + 3
	s := search{steps: maxSteps, forward: make([]int, size), backward: make([]int, size)}
	s.divide(shortA, shortB)
	for i, place := range placesA {
		a.changed[place] = shortA.changed[i]
	}
	for i, place := range placesB {
		b.changed[place] = shortB.changed[i]
	}
}

func commonEnds(a, b []int32) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// alsoIn returns the lines that occur in other too, with their places in s. It marks the rest.
func (s side) alsoIn(other side) (shared side, places []int) {
	occurs := make(map[int32]bool, len(other.lines))
	for _, line := range other.lines {
		occurs[line] = true
	}
	for i, line := range s.lines {
		if occurs[line] {
			shared.lines, places = append(shared.lines, line), append(places, i)
		} else {
			s.changed[i] = true
		}
	}
	shared.changed = make([]bool, len(places))
	return shared, places
}

func (s side) part(from, to int) side { return side{s.lines[from:to], s.changed[from:to]} }

func (s side) markAll() {
	for i := range s.changed {
		s.changed[i] = true
	}
}

// A search is Myers's algorithm in linear space. A point (x, y) stands for the
// first x lines of a and the first y of b, and lies on the diagonal x-y.
type search struct {
	steps             int   // that are left
	forward, backward []int // the furthest x on each diagonal, from the start and from the end
}

func (s *search) divide(a, b side) {
	head, tail := commonEnds(a.lines, b.lines)
	a, b = a.part(head, len(a.lines)-tail), b.part(head, len(b.lines)-tail)
	x, y, found := s.middle(a.lines, b.lines)
	if !found {
		a.markAll()
		b.markAll()
		return
	}
	s.divide(a.part(0, x), b.part(0, y))
	s.divide(a.part(x, len(a.lines)), b.part(y, len(b.lines)))
}

// middle returns a point halfway along a shortest path. The first lines of a
// and b differ, and so do the last.
func (s *search) middle(a, b []int32) (x, y int, found bool) {
	n, m := len(a), len(b)
	if n == 0 || m == 0 {
		return 0, 0, false
	}
	shift := m + 1 // diagonals run from -m to n
	forward, backward := s.forward, s.backward
	forward[shift], backward[n-m+shift] = 0, n
	down, up := band{0, 0}, band{n - m, n - m}
	odd := (n-m)%2 != 0
	for s.steps > 0 {
		last := down
		down = down.widened(-m, n)
		for k := down.high; k >= down.low; k -= 2 {
			x := -1
			if last.has(k - 1) {
				x = forward[k-1+shift] + 1
			}
			if last.has(k + 1) {
				x = max(x, forward[k+1+shift])
			}
			from := x
			for x < n && x-k < m && a[x] == b[x-k] {
				x++
			}
			forward[k+shift] = x
			s.steps -= 1 + x - from
			if odd && up.has(k) && backward[k+shift] <= x {
				return x, x - k, true
			}
		}
		last = up
		up = up.widened(-m, n)
		for k := up.high; k >= up.low; k -= 2 {
			x := n + m + 1
			if last.has(k - 1) {
				x = backward[k-1+shift]
			}
			if last.has(k + 1) {
				x = min(x, backward[k+1+shift]-1)
			}
			from := x
			for x > 0 && x-k > 0 && a[x-1] == b[x-k-1] {
				x--
			}
			backward[k+shift] = x
			s.steps -= 1 + from - x
			if !odd && down.has(k) && x <= forward[k+shift] {
				return x, x - k, true
			}
		}
	}
	return 0, 0, false
}

// A band is every second diagonal from low to high: those that one more edit has reached.
type band struct{ low, high int }

func (b band) has(k int) bool { return b.low <= k && k <= b.high }

func (b band) widened(least, most int) band {
	b.low, b.high = b.low-1, b.high+1
	if b.low < least {
		b.low += 2
	}
	if b.high > most {
		b.high -= 2
	}
	return b
}
