package scan

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
)

// minShare is the least text that repays the waking of another core.
const minShare = 48 << 10

// shares returns how many cores should share size bytes.
func shares(size int) int {
	if size < 2*minShare {
		return 1
	}
	return min(size/minShare, runtime.GOMAXPROCS(0))
}

// spread calls do with 0 to n-1, all at once.
func spread(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := 1; i < n; i++ {
		group.Go(func() { do(i) })
	}
	do(0)
	group.Wait()
}

// find returns what the rules match in text, ordered by start.
func (p *pass) find(text []byte) []span {
	return p.ordered(p.searchUncoloured(text, p.levels, escapeSpellings))
}

// ordered sorts what a search found, and drops what is ignored or says nothing new.
func (p *pass) ordered(spans []span) []span {
	if len(spans) == 0 {
		return nil
	}
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, a.rule.rank-b.rule.rank, cmp.Compare(a.rule.name, b.rule.name))
	})
	return slices.DeleteFunc(distinct(spans), func(s span) bool {
		return s.rule != vaultRule && slices.Contains(p.levels.Ignore, s.rule.name)
	})
}

// searchUncoloured is searchShared for a text that may hold control sequences.
// Injected orders are sought with the sequences, which can hide them, and the
// rest without, since a sequence can cut a secret or part it from its name.
func (p *pass) searchUncoloured(text []byte, levels Levels, escapes [][]byte) []span {
	for n, escape := range escapes {
		plain := uncolour(text, escape)
		if plain == nil {
			continue
		}
		orders := searchShared(text, Levels{Injection: levels.Injection}, p.dictionaries)
		levels.Injection = Off
		return append(orders, plain.restore(p.searchUncoloured(plain.text, levels, escapes[n+1:]))...)
	}
	return searchShared(text, levels, p.dictionaries)
}

// searchShared is search, spread over the cores if text is long.
func searchShared(text []byte, levels Levels, dictionaries [2]*dictionary) []span {
	n := shares(len(text))
	if n == 1 {
		return search(text, 0, len(text), levels, dictionaries)
	}
	// Only the search for keywords is divided. A rule sees the whole text,
	// so a match may cross from one share into the next.
	parts := make([][]span, n)
	spread(n, func(i int) { parts[i] = search(text, i*len(text)/n, (i+1)*len(text)/n, levels, dictionaries) })
	return slices.Concat(parts...)
}

// distinct drops a secret that lies within one of lower rank, so that one token
// is one finding, and ignoring its rule is enough to let it through. It also
// drops the address that a password and its host seem to spell.
func distinct(spans []span) []span {
	var reach [rankGeneric + 1]int // how far spans of each rank have reached
	kept := spans[:0]
	for _, s := range spans {
		if s.rule.name == emailRule && slices.Max(reach[:]) > s.start {
			continue
		}
		if s.rule.kind == Secret {
			if slices.ContainsFunc(reach[:s.rule.rank], func(end int) bool { return end >= s.end }) {
				continue
			}
			reach[s.rule.rank] = max(reach[s.rule.rank], s.end)
			if n := len(kept) - 1; n >= 0 && kept[n].rule.name == emailRule && kept[n].start == s.start {
				kept = kept[:n]
			}
		}
		kept = append(kept, s)
	}
	return kept
}

// search returns the matches whose keywords lie in text[from:to].
func search(text []byte, from, to int, levels Levels, dictionaries [2]*dictionary) []span {
	var spans []span
	for _, d := range dictionaries {
		if d != nil {
			spans = append(spans, d.find(text, from, to)...)
		}
	}
	if len(text) < minMatch || !levels.Secrets.on() && !levels.PII.on() && !levels.Injection.on() {
		return spans
	}
	allOn := levels.Secrets.on() && levels.PII.on() && levels.Injection.on()
	var read progress
	var all *collector
	catalogue().filter.each(text, from, to, func(r *rule, at int) {
		if !allOn && !levels.of(r.kind).on() || read.covers(r, at) {
			return
		}
		if r.matchAll != nil {
			if all == nil {
				all = newCollector()
			}
			all.rule, all.spans = r, all.spans[:0]
			read.note(r, at, r.matchAll(text, at, all.found))
			spans = append(spans, all.spans...)
			return
		}
		start, end := r.match(text, at)
		if start < end {
			spans = append(spans, span{start, end, r})
		}
		read.note(r, at, end)
	})
	return spans
}

// progress is how far rules have read beyond the keyword at hand. A rule is not
// started again inside what it has read, which keeps the time linear.
type progress struct {
	ahead [16]struct {
		rule *rule
		end  int
	}
	used int
}

func (p *progress) covers(r *rule, at int) bool {
	for _, entry := range p.ahead[:p.used] {
		if entry.rule == r && at < entry.end {
			return true
		}
	}
	return false
}

// note takes the place of an entry that the search has passed, or if all are in use, of the nearest.
func (p *progress) note(r *rule, at, end int) {
	if end <= at {
		return
	}
	nearest := 0
	for i, entry := range p.ahead[:p.used] {
		if entry.end < p.ahead[nearest].end {
			nearest = i
		}
	}
	if p.ahead[nearest].end > at && p.used < len(p.ahead) || p.used == 0 {
		nearest = p.used
		p.used++
	}
	p.ahead[nearest].rule, p.ahead[nearest].end = r, end
}
