// Package recent has a map that keeps only its newest entries, for tables that a peer could otherwise grow without end.
package recent

import "slices"

// maxEntries is the number of entries that a Map keeps.
const maxEntries = 1024

// A Map keeps only its newest entries. The zero value is empty. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	entries map[K]V
	order   []K // oldest first
}

// Put adds an entry, and returns the one that it pushed out, or the zero V.
func (m *Map[K, V]) Put(key K, value V) (evicted V) {
	evicted, _ = m.Take(key)
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	if len(m.order) == maxEntries {
		evicted = m.TakeOldest()
	}
	m.entries[key], m.order = value, append(m.order, key)
	return evicted
}

// Get returns an entry.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, ok := m.entries[key]
	return value, ok
}

// Take removes an entry, and returns it.
func (m *Map[K, V]) Take(key K) (V, bool) {
	value, ok := m.entries[key]
	if ok {
		delete(m.entries, key)
		i := slices.Index(m.order, key)
		m.order = slices.Delete(m.order, i, i+1)
	}
	return value, ok
}

// TakeOldest removes the oldest entry, which must exist, and returns it.
func (m *Map[K, V]) TakeOldest() V {
	value, _ := m.Take(m.order[0])
	return value
}

// Values returns the entries, oldest first.
func (m *Map[K, V]) Values() []V {
	values := make([]V, len(m.order))
	for i, key := range m.order {
		values[i] = m.entries[key]
	}
	return values
}
