package snap

import (
	"crypto/sha256"
	"fmt"
	"os"
)

// After this line comes the root's node: an entry, then for a folder a list of
// names with their nodes, and for anything else its inode, mtime and ctime.
const (
	cacheMagic  = "grit stat 1\n"
	cacheSuffix = ".stat"
)

// cachePath has a 2 in it because a cache without one, from a grit that kept no attributes, would hide them.
func (t *tracker) cachePath() string {
	sum := sha256.Sum256([]byte(t.scanner.tree.relative(t.top.name)))
	return t.scanner.objects.path(fmt.Sprintf("%x.2%s", sum[:8], cacheSuffix))
}

// cacheDue reports whether a new process would spend more on reading files again than saving costs.
func (t *tracker) cacheDue() bool { return t.persistent && t.unsaved > int64(t.nodes)*64 }

func (t *tracker) saveCache() error {
	o := t.scanner.objects
	if err := o.attempt("cache", func() error { return o.writeCache(t.cachePath(), t.encodeCache()) }); err != nil {
		return err
	}
	t.unsaved = 0
	return nil
}

func (t *tracker) encodeCache() []byte {
	e := append(make(encoder, 0, t.nodes*88+64), cacheMagic...)
	var encode func(*node)
	encode = func(n *node) {
		e.entry(n.entry)
		if n.dir != nil {
			encodeList(&e, n.dir.children, func(c *node) {
				e.string(c.name)
				encode(c)
			})
			return
		}
		at := n.stamp
		if n.racy || n.mapped || !n.stored() {
			at = stamp{} // matches no file
		}
		e.number(at.inode)
		e.signed(at.mtime)
		e.signed(at.ctime)
	}
	encode(t.top)
	return e
}

// loadCache fills a new tracker. Every node is still checked against the disk, and every key against the store.
func (t *tracker) loadCache() {
	if data, err := os.ReadFile(t.cachePath()); err == nil {
		if body, ok := cacheBody(data, cacheMagic); ok {
			t.decodeCache(body)
		}
	}
}

func (t *tracker) decodeCache(body []byte) {
	d := decoder{rest: body}
	var decode func(n *node, depth int)
	decode = func(n *node, depth int) {
		d.require(depth < 4096)
		t.replace(n, d.entry())
		if n.dir == nil {
			n.stamp = stamp{d.number(), n.size, d.signed(), d.signed()}
			return
		}
		var previous *node
		n.dir.children = decodeList(&d, func() *node {
			c := &node{hashedName: hashName(d.name()), parent: n}
			decode(c, depth+1)
			d.require(c.kind != absent && (previous == nil || previous.compare(c.hashedName) < 0))
			previous = c
			return c
		})
	}
	decode(t.top, 0)
	if d.finish() != nil {
		t.replace(t.top, entry{})
	}
}
