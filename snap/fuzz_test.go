package snap

import (
	"encoding/hex"
	"path/filepath"
	"reflect"
	"testing"
)

// What format 2 adds is stored again as it was read, and no path in it is relative.
func FuzzFormat2(f *testing.F) {
	fix := newFixture(f, false)
	rs := fix.store.records
	linked := entry{kind: file, mode: 0o644, attributes: attributes{inode: 7, links: 2, extended: map[string]string{"user.a": "b", "user.c": ""}}.pack()}
	closed := entry{kind: folder, attributes: attributes{omitted: true}.pack()}
	seed := &record{
		before:    []root{{path: rs.tree.absolute("."), entry: closed}},
		overrides: []change{{rs.tree.absolute("a"), linked, entry{}}},
	}
	full := annex{
		outside: true, extended: 5, overlaps: []uint64{2, 3}, live: []liveFile{{path: rs.tree.absolute("log"), ending: 3}},
		omitted: omission{paths: []string{"/out"}, maxFiles: 9}, onlyCallsWork: true,
	}
	stored, _ := hex.DecodeString(rs.tree.appendAnnex(nil, full)[0][len(annexPrefix):])
	f.Add(rs.encode(seed), stored, listing{children: []child{{hashName("a"), linked}}}.encode())
	f.Fuzz(func(t *testing.T, window, annexed, listed []byte) {
		if l, err := parseListing(listed); err == nil {
			if again, err := parseListing(l.encode()); err != nil || !reflect.DeepEqual(l, again) {
				t.Fatal(l, again, err)
			}
			for _, c := range l.children {
				if c.attributes.unpack().pack() != c.attributes {
					t.Fatal(c.attributes.unpack())
				}
			}
		}

		r, err := rs.parse(1, window)
		if err != nil {
			r = &record{id: 1}
		}
		// A fuzzer seldom keeps hex valid, so the annex comes as plain bytes.
		if _, a, err := rs.tree.cutAnnex([]string{annexPrefix + hex.EncodeToString(annexed)}); err == nil {
			r.annex = a
		}
		if again, err := rs.parse(1, rs.encode(r)); err != nil || !reflect.DeepEqual(r, again) {
			t.Fatalf("%+v became %+v: %v", r, again, err)
		}
		paths := r.omitted.paths
		for _, live := range r.live {
			paths = append(paths, live.path)
		}
		for _, path := range paths {
			if !filepath.IsAbs(path) || path != filepath.Clean(path) {
				t.Fatalf("%q is taken for a path", path)
			}
		}
	})
}
