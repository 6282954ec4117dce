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
	var spans []span
	if n := shares(len(text)); n == 1 {
		spans = search(text, 0, len(text), p.levels, p.handed)
	} else {
		// Only the search for keywords is divided. A rule sees the whole text,
		// so a match may cross from one share into the next.
		parts, levels, handed := make([][]span, n), p.levels, p.handed
		spread(n, func(i int) { parts[i] = search(text, i*len(text)/n, (i+1)*len(text)/n, levels, handed) })
		spans = slices.Concat(parts...)
	}
	if len(spans) == 0 {
		return nil
	}
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, a.rule.rank-b.rule.rank, cmp.Compare(a.rule.name, b.rule.name))
	})
	return slices.DeleteFunc(distinct(spans), func(s span) bool {
		return s.rule.name != VaultRule && slices.Contains(p.levels.Ignore, s.rule.name)
	})
}

// distinct drops a secret that lies within one of lower rank, so that one token
// is one finding, and ignoring its rule is enough to let it through.
func distinct(spans []span) []span {
	var reach [rankGeneric + 1]int // how far spans of each rank have reached
	kept := spans[:0]
	for _, s := range spans {
		if s.rule.kind == Secret {
			if slices.ContainsFunc(reach[:s.rule.rank], func(end int) bool { return end >= s.end }) {
				continue
			}
			reach[s.rule.rank] = max(reach[s.rule.rank], s.end)
		}
		kept = append(kept, s)
	}
	return kept
}

// search returns the matches whose keywords lie in text[from:to].
func search(text []byte, from, to int, levels Levels, handed *forms) []span {
	var spans []span
	if handed != nil {
		spans = handed.find(text, from, to, nil)
	}
	if len(text) < minMatch || !levels.Secrets.on() && !levels.PII.on() && !levels.Injection.on() {
		return spans
	}
	var resume map[*rule]int // a rule never reads a match twice, which keeps the time linear
	catalogue().filter.each(text, from, to, func(r *rule, at int) {
		if !levels.of(r.kind).on() || at < resume[r] {
			return
		}
		start, end := r.match(text, at)
		if end == 0 {
			return
		}
		if resume == nil {
			resume = map[*rule]int{}
		}
		resume[r] = end
		if start < end {
			spans = append(spans, span{start, end, r})
		}
	})
	return spans
}
