package snap

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

// acl is user::rw-, user:12345:rw-, group::---, mask::rw-, other::---, as the kernel stores it.
func acl() string {
	const nobody = 1<<32 - 1
	b := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{1, 6, nobody}, {2, 6, 12345}, {4, 0, nobody}, {0x10, 6, nobody}, {0x20, 0, nobody}} {
		b = binary.LittleEndian.AppendUint32(b, e[0]|e[1]<<16)
		b = binary.LittleEndian.AppendUint32(b, e[2])
	}
	return string(b)
}

func attributeFixture(t *testing.T) *fixture {
	f := newFixture(t, true)
	if err := errors.Join(unix.Setxattr(f.out, "user.test", nil, 0), unix.Setxattr(f.out, defaultACL, []byte(acl()), 0)); err != nil {
		t.Skipf("the temporary folder has no ACLs or extended attributes: %v", err)
	}
	f.must(unix.Removexattr(f.out, defaultACL))
	return f
}

func (f *fixture) setAttribute(name, attribute, value string) {
	f.Helper()
	f.must(unix.Setxattr(f.path(name), attribute, []byte(value), 0))
}

// hasAttribute takes "" for one that is not set.
func (f *fixture) hasAttribute(name, attribute, want string) {
	f.Helper()
	value := make([]byte, 256)
	n, _ := unix.Getxattr(f.path(name), attribute, value)
	if got := string(value[:max(n, 0)]); got != want {
		f.Fatalf("%s of %s is %q, want %q", attribute, name, got, want)
	}
}

func (f *fixture) linked(a, b string) bool {
	f.Helper()
	one, err := os.Lstat(f.path(a))
	f.must(err)
	other, err := os.Lstat(f.path(b))
	f.must(err)
	return os.SameFile(one, other)
}

func TestAttributesAndLinksGoBack(t *testing.T) {
	t.Parallel()
	tools := map[string]func(*fixture){
		"written in place": func(f *fixture) { f.write("d/a", "a longer text") },
		"renamed over":     func(f *fixture) { f.write("new", "x"); f.must(os.Rename(f.path("new"), f.path("d/a"))) },
		"one name deleted": func(f *fixture) { f.remove("d") },
		"all deleted":      func(f *fixture) { f.remove("d", "b") },
		"deleted, and the other name written": func(f *fixture) {
			f.remove("d/a")
			f.write("b", "x")
		},
		"stripped": func(f *fixture) {
			f.must(errors.Join(unix.Removexattr(f.path("b"), accessACL), unix.Removexattr(f.path("b"), "user.note"), os.Chmod(f.path("b"), 0o644)))
		},
	}
	for name, tool := range tools {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := attributeFixture(t)
			f.write("d/a", "1")
			f.setAttribute("d/a", accessACL, acl())
			f.setAttribute("d/a", "user.note", "mine")
			f.setAttribute("d", defaultACL, acl())
			f.must(os.Link(f.path("d/a"), f.path("b")))
			before := f.picture()
			id, _ := f.call(func() { tool(f) })
			after := f.picture()

			report := f.rollback(id, Rollback{})
			f.looksLike(before)
			f.notes(report.Warnings)
			f.hasAttribute("d/a", accessACL, acl())
			f.hasAttribute("d/a", "user.note", "mine")
			f.hasAttribute("d", defaultACL, acl())
			if !f.linked("d/a", "b") {
				t.Error("the link is split")
			}
			f.rollback(report.ID, Rollback{})
			f.looksLike(after)
			f.sound()
		})
	}
}

func TestLinkFromOutsideTheSnapshot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, true)
	f.write("a", "1")
	f.must(os.Link(f.path("a"), f.out+"/a"))
	id, _ := f.call(func() { f.write("a", "22") }, "a")
	f.notes(f.rollback(id, Rollback{}).Warnings)
	f.holds("../OUT/a", "1")

	id, _ = f.call(func() { f.remove("a") })
	f.notes(f.rollback(id, Rollback{}).Warnings, Note{"a", "it comes back as a copy, apart from 1 of its other names (hard links)"})
	f.holds("a", "1")
}

func TestAttributesThatCameLater(t *testing.T) {
	t.Parallel()
	f := attributeFixture(t)
	f.write("d/a", "1")
	f.write("d/b", "1")
	f.setAttribute("d", defaultACL, acl())
	before := f.picture()
	id, _ := f.call(func() {
		f.write("d/a", "2")
		f.setAttribute("d/a", "user.calls", "x")
		f.setAttribute("d/b", accessACL, acl())
	})
	f.setAttribute("d/a", "user.mine", "y")
	f.rollback(id, Rollback{})
	f.looksLike(before)
	f.hasAttribute("d/a", "user.calls", "")
	f.hasAttribute("d/a", "user.mine", "y")
	f.hasAttribute("d/a", accessACL, "")
	f.hasAttribute("d/b", accessACL, "")
}

func TestReadOnlyFileWithAttributesAndALink(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	f := attributeFixture(t)
	for _, name := range []string{"a", "single"} {
		f.write(name, "1")
		f.setAttribute(name, "user.note", "mine")
		f.must(os.Chmod(f.path(name), 0o444))
	}
	f.must(os.Link(f.path("a"), f.path("b")))
	before := f.picture()
	id, _ := f.call(func() {
		f.must(os.Chmod(f.path("a"), 0o644))
		f.write("a", "2")
		f.must(os.Chmod(f.path("a"), 0o400))
		f.remove("single")
	})
	f.notes(f.rollback(id, Rollback{}).Warnings)
	f.looksLike(before)
	f.hasAttribute("single", "user.note", "mine")
}

func TestOnlyAStoreWithAttributesHasFormat2(t *testing.T) {
	t.Parallel()
	f := attributeFixture(t)
	format := func() string {
		var line []byte
		f.must(f.store.locked(background, func() error { line = f.store.objects.last.firstLine(); return nil }))
		return string(line)
	}
	f.write("a", "1")
	old, _ := f.call(func() { f.write("a", "2") })
	if format() != packMagic {
		t.Fatal(format())
	}
	f.setAttribute("a", "user.note", "mine")
	id, _ := f.call(func() { f.remove("a") })

	// A process that has met no attribute itself rewrites every pack.
	f.store = f.open()
	f.must(f.store.locked(background, func() error {
		_, err := f.store.objects.put([]byte(strings.Repeat("garbage", 9)), nil)
		return err
	}))
	_, err := f.store.Prune(background, Limits{})
	f.must(err)
	if format() != packMagic2 {
		t.Fatal(format())
	}
	f.rollback(id, Rollback{})
	f.rollback(old, Rollback{})
	f.holds("a", "1")
	f.hasAttribute("a", "user.note", "mine")
}
