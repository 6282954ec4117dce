package snap

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"

	"github.com/grit-mcp/grit/internal/base/hint"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const sampleID = 1_800_000_000_000_000

// sample fills a store with one window, from fixed metadata: it deleted a folder and a link, and changed a file.
func sample(f *fixture) (*record, *tracker) {
	s := f.store
	t := s.scanner.newTracker(root{path: f.root, persistent: true})
	r := &record{id: sampleID, ended: sampleID*1000 + 5, shared: true, budget: 2 << 30, exclude: []string{"build"},
		named: []string{f.path("a")}, files: []string{"/srv/state.json"}, gaps: []gap{{f.path("pipe"), special}}}
	f.must(os.MkdirAll(s.objects.dir, 0o700))
	f.must(s.locked(background, func() (err error) {
		add := func(parent *node, name string, e entry, content string) *node {
			if e.stored() {
				e.size = int64(len(content))
				e.key, err = s.objects.put([]byte(content), nil)
				f.must(err)
			}
			n := &node{hashedName: hashName(name), parent: parent, stamp: stamp{7, e.size, 8, 9}}
			if i, found := parent.dir.search(n.hashedName); found {
				n = parent.dir.children[i]
			} else {
				parent.dir.children = slices.Insert(parent.dir.children, i, n)
			}
			t.set(n, e)
			return n
		}
		plain, dir := entry{kind: file, mode: 0o644, uid: 1000, gid: 1000}, entry{kind: folder, mode: 0o755, uid: 1000, gid: 1000}
		t.set(t.top, dir)
		add(t.top, "a", plain, "new\n")
		f.must(storeFolder(s.objects, t.top))
		r.after = []root{{f.root, false, true, t.top.entry}}
		add(t.top, "a", plain, "old\n")
		add(t.top, "link", entry{kind: link}, "a")
		many := add(t.top, "many", dir, "")
		for i := range leafSize + 1 {
			add(many, fmt.Sprint(i), plain, "")
		}
		f.must(storeFolder(s.objects, t.top))
		r.before = []root{{f.root, false, true, t.top.entry}}
		f.must(s.objects.set(windowKey(0), horizon{sampleID - 5, []uint64{sampleID - 9}, 1234}.encode(), nil))
		f.must(s.records.save(r))
		return s.objects.writeIndex()
	}))
	return r, t
}

func golden(f *fixture, name string) []byte {
	text, err := os.ReadFile("testdata/" + name + ".hex")
	f.must(err)
	data, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	f.must(err)
	return data
}

func TestFormatsAreFrozen(t *testing.T) {
	f := newFixture(t, false)
	_, tracker := sample(f)
	f.must(tracker.saveCache())
	for name, path := range map[string]string{"pack": f.store.objects.path(packName(1)), "index": f.store.objects.path("index"), "stat": tracker.cachePath()} {
		data, err := os.ReadFile(path)
		f.must(err)
		if *update {
			var text []byte
			for line := range slices.Chunk(data, 48) {
				text = append(hex.AppendEncode(text, line), '\n')
			}
			f.must(os.WriteFile("testdata/"+name+".hex", text, 0o644))
		}
		if !bytes.Equal(data, golden(f, name)) {
			t.Errorf("the %s format has changed", name)
		}
	}
}

func TestGoldenStoreRollsBack(t *testing.T) {
	f := newFixture(t, false)
	f.write(".grit/snapshots/"+packName(1), string(golden(f, "pack")))
	f.write(".grit/snapshots/index", string(golden(f, "index")))
	f.write("a", "new\n")
	f.must(os.Chmod(f.path("a"), 0o644))
	f.sound()
	f.rollback(formatID(sampleID), Rollback{})
	f.holds("link", "old\n")
	f.holds("many/16", "")
}

// A compressor's output may change with its version, so this golden file is only read.
func TestGoldenCompressedObjects(t *testing.T) {
	f := newFixture(t, false)
	f.write(".grit/snapshots/"+packName(1), string(golden(f, "compressed")))
	f.must(f.store.locked(background, func() error {
		for codec, repeats := range map[byte]int{codecSnappy: 50, codecZstd: 500} {
			want := bytes.Repeat([]byte("some text "), repeats)
			h, payload, _, err := f.store.objects.raw(sha256.Sum256(want))
			if got, ok := f.store.objects.expand(h, payload); err != nil || !ok || h.codec != codec || !bytes.Equal(got, want) {
				t.Errorf("codec %d: %v", codec, err)
			}
		}
		return nil
	}))
}

func TestNewerPackIsRefused(t *testing.T) {
	f := newFixture(t, false)
	f.write(".grit/snapshots/"+packName(1), "grit pack 3\nanything")
	_, err := f.store.Begin(background, f.scope)
	if f.fails(err, "has format 3"); hint.Of(err) != "upgrade grit" {
		t.Fatal(hint.Of(err))
	}
	_, err = f.store.Prune(background, Limits{})
	f.fails(err, "has format 3")
	f.holds(".grit/snapshots/"+packName(1), "grit pack 3\nanything")
}

func TestAnyChangedByteFailsVerify(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false)
	pack := golden(f, "pack")
	f.write(".grit/snapshots/"+packName(1), string(pack))
	file, err := os.OpenFile(f.store.objects.path(packName(1)), os.O_WRONLY, 0)
	f.must(err)
	defer file.Close()
	for i, b := range pack {
		_, err = file.WriteAt([]byte{b ^ 0x10}, int64(i))
		f.must(err)
		s := Open(f.root, Options{})
		if h, err := s.Verify(background); err != nil || len(h.Damage) != 1 {
			t.Fatalf("byte %d: %+v, %v", i, h, err)
		}
		f.must(s.Close())
		_, err = file.WriteAt([]byte{b}, int64(i))
		f.must(err)
	}
}

func TestDamagedCachesAreRebuilt(t *testing.T) {
	for _, damage := range []string{"", "grit index 1\nrubbish, and no checksum"} {
		f := newFixture(t, false)
		f.write("a", "1")
		id, _ := f.call(func() { f.remove("a") })
		cache := f.store.scanner.tracker(root{path: f.root, persistent: true}).cachePath()
		f.must(f.store.Close())
		f.write(cache, damage)
		f.write(".grit/snapshots/index", damage)
		f.store = f.open()
		f.call(func() {})
		f.rollback(id, Rollback{})
		f.holds("a", "1")
	}
}

func TestStoredNamesAreDistrusted(t *testing.T) {
	for _, name := range []string{"", ".", "..", "a/b", "/etc", "a\x00", ".grit", ".GRIT"} {
		if _, err := parseListing(listing{children: []child{{hashName(name), entry{kind: file}}}}.encode()); err == nil {
			t.Errorf("%q passed", name)
		}
	}
}

func FuzzPack(f *testing.F) {
	o, text := newObjects(""), bytes.Repeat([]byte("some text "), 50)
	z, err := o.compressor()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(golden(newFixture(f, false), "pack"), byte(codecNone), uint16(0))
	f.Add(z.EncodeAll(text, nil), byte(codecZstd), uint16(len(text)))
	f.Add(s2.EncodeSnappy(nil, text), byte(codecSnappy), uint16(len(text)))
	f.Fuzz(func(t *testing.T, data []byte, codec byte, plain uint16) {
		// Checksums keep a fuzzer out, so the input is also tried as the payload of a sound record.
		h := header{codec: codec, stored: uint32(len(data)), plain: max(uint32(len(data)), uint32(plain)), sum: xxhash.Sum64(data)}
		wrapped := append(h.appendAt([]byte(packMagic), int64(len(packMagic))), data...)
		for _, pack := range [][]byte{data, wrapped} {
			var next int64
			follow := func(at extent) {
				if int64(at.offset) != next && (next != 0 || at.offset != uint32(len(packMagic))) {
					t.Fatalf("%+v does not start at %d", at, next)
				}
				next = int64(at.offset + at.length)
			}
			end, err := scanPack(bytes.NewReader(pack), 1, 0, int64(len(pack)), func(h header, payload []byte, at extent) {
				if follow(at); !bytes.Equal(append(h.appendAt(nil, int64(at.offset)), payload...), pack[at.offset:next]) {
					t.Fatalf("%+v does not encode as it was read", at)
				}
				o.expand(h, payload)
			}, follow)
			if err != nil || end > int64(len(pack)) || next != 0 && end != next {
				t.Fatal(end, next, err)
			}
		}
	})
}

func FuzzTree(f *testing.F) {
	f.Add(listing{parts: make([]key, fanOut)}.encode())
	f.Add(listing{children: []child{{hashName("a"), entry{kind: file, mode: 0o644, size: 3}}}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := parseListing(data)
		if err != nil {
			return
		}
		if again, err := parseListing(l.encode()); err != nil || !reflect.DeepEqual(l, again) {
			t.Fatal(l, again, err)
		}
		for _, c := range l.children {
			if path := join("/w", c.name); Open("/", Options{}).tree.absolute(path) != path || len(components(path, "/w")) != 1 {
				t.Fatalf("%q leaves its folder", c.name)
			}
		}
	})
}

func FuzzWindow(f *testing.F) {
	fix := newFixture(f, false)
	r, _ := sample(fix)
	s := fix.store
	f.Add(s.records.encode(r))
	r.annex = annex{uncertain: true, detached: 1, overlaps: []uint64{2}, live: []liveFile{{path: "/log", ending: 3}}, omitted: omission{paths: []string{"/out"}}}
	f.Add(s.records.encode(r))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := s.records.parse(1, data); err == nil {
			if again, err := s.records.parse(1, s.records.encode(r)); err != nil || !reflect.DeepEqual(r, again) {
				t.Fatal(r, again, err)
			}
		}
	})
}

func FuzzStatCache(f *testing.F) {
	fix := newFixture(f, false)
	body, _ := cacheBody(golden(fix, "stat"), cacheMagic)
	f.Add(body)
	f.Fuzz(func(t *testing.T, data []byte) {
		tracker := fix.store.scanner.newTracker(root{path: "/w"})
		if tracker.decodeCache(data); int64(tracker.files) != tracker.top.weigh(true) {
			t.Fatal(tracker.files, tracker.top.weigh(true))
		}
	})
}
