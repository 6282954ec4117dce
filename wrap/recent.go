package wrap

import "slices"

// recent is a map that keeps only its newest maxRemembered entries.
// The zero value is empty. It is not safe for concurrent use.
type recent[K comparable, V any] struct {
	entries map[K]V
	order   []K // oldest first
}

// put adds an entry, and returns the one that it pushed out, or the zero V.
func (r *recent[K, V]) put(key K, value V) (evicted V) {
	evicted, _ = r.take(key)
	if r.entries == nil {
		r.entries = map[K]V{}
	}
	if len(r.order) == maxRemembered {
		evicted = r.takeOldest()
	}
	r.entries[key], r.order = value, append(r.order, key)
	return evicted
}

func (r *recent[K, V]) get(key K) (V, bool) {
	value, ok := r.entries[key]
	return value, ok
}

func (r *recent[K, V]) take(key K) (V, bool) {
	value, ok := r.entries[key]
	if ok {
		delete(r.entries, key)
		i := slices.Index(r.order, key)
		r.order = slices.Delete(r.order, i, i+1)
	}
	return value, ok
}

// takeOldest needs an entry to take.
func (r *recent[K, V]) takeOldest() V {
	value, _ := r.take(r.order[0])
	return value
}

func (r *recent[K, V]) values() []V {
	values := make([]V, len(r.order))
	for i, key := range r.order {
		values[i] = r.entries[key]
	}
	return values
}
