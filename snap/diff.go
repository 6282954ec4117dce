package snap

import (
	"maps"
	"slices"
	"strings"
)

// A change is two states of one path. It says nothing of the paths below.
type change struct {
	path          string
	before, after entry
}

// A delta is the difference between two captures. It reads only the listings that differ.
type delta struct {
	objects       *objects
	before, after []root
	changes       map[string]change
	unknown       map[string]change // differences in what is not covered
}

func (o *objects) diff(before, after []root) (*delta, error) {
	d := &delta{o, before, after, map[string]change{}, map[string]change{}}
	for _, r := range after {
		was, err := o.lookup(before, r.path)
		if err != nil {
			return nil, err
		}
		delete(d.unknown, r.path) // an earlier root left it out, and this one covers it
		if err := d.compare(r.path, was, r.entry); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *delta) compare(path string, before, after entry) error {
	if before == after {
		return nil
	}
	c := change{path, before.shallow(), after.shallow()}
	hidden := before.kind == unlistable || after.kind == unlistable
	switch {
	case before.isDir() && after.isDir():
		d.set(c)
	case before.same(after):
	case !before.covered() || after.kind == excluded || after.kind == special && before.kind == absent:
		hidden = true
	default:
		d.set(c)
	}
	if hidden {
		d.unknown[path] = c
		return nil
	}
	var from, to key
	if before.kind == folder {
		from = before.key
	}
	if after.kind == folder {
		to = after.key
	}
	return d.compareListings(path, from, to, 0)
}

func (d *delta) set(c change) {
	if c.before.same(c.after) || d.onlyDatabaseUse(c) {
		delete(d.changes, c.path)
	} else {
		d.changes[c.path] = c
	}
}

func (d *delta) compareListings(dir string, from, to key, depth int) error {
	if from == to {
		return nil
	}
	var sides [2]listing
	var err error
	for i, k := range [...]key{from, to} {
		sides[i], err = d.objects.listing(k, depth)
		if err != nil {
			return err
		}
	}
	if sides[0].parts != nil && sides[1].parts != nil {
		for i := 0; i < fanOut && err == nil; i++ {
			err = d.compareListings(dir, sides[0].parts[i], sides[1].parts[i], depth+1)
		}
		return err
	}
	pairs := map[string][2]entry{}
	for i, side := range sides {
		children, err := d.objects.flatten(side, depth)
		if err != nil {
			return err
		}
		for _, c := range children {
			pair := pairs[c.name]
			pair[i] = c.entry
			pairs[c.name] = pair
		}
	}
	for name, pair := range pairs {
		if err := d.compare(join(dir, name), pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// byPath sorts changes so that a folder comes before what is in it.
func byPath(changes map[string]change) []change {
	return slices.SortedFunc(maps.Values(changes), func(a, b change) int { return strings.Compare(a.path, b.path) })
}
