package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A node is a TOML value that remembers where it was written. go-toml's own
// decoder keeps no lines, and matches keys without their case.
type node struct {
	kind     unstable.Kind // Table, Array, or that of a scalar
	key      string        // an element has its list's
	text     string
	children []*node // members or elements, in the order written
	byKey    map[string]*node
	file     string
	line     int // 0 in a built-in profile
}

// rule names the place where n was written.
func (n *node) rule() string {
	if n.line == 0 {
		return n.file
	}
	return fmt.Sprintf("%s:%d", n.file, n.line)
}

// get returns a member of a table, or nil. n may be nil.
func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	return n.byKey[key]
}

// members returns the children of n, which may be nil.
func (n *node) members() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// utf8Text drops a byte order mark, and decodes UTF-16 if the mark says so.
func utf8Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// parse reads a TOML document that a person wrote.
func parse(file string, data []byte) (*node, error) {
	doc, err := utf8Text(data)
	if err == nil {
		// The syntax tree alone does not show a key or table defined twice.
		err = toml.Unmarshal(doc, new(map[string]any))
	}
	if err != nil {
		message := strings.TrimPrefix(err.Error(), "toml: ")
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := e.Position()
			file, message = fmt.Sprintf("%s:%d", file, line), text.NameCharacter(message, doc, line, column)
		}
		return nil, hint.With(fmt.Errorf("%s: %s", file, message),
			"the policy is TOML in UTF-8, with each key once and text in straight quotes; see grit-policy(5)")
	}
	b := builder{file: file, lineStarts: []int{0}}
	for i, c := range doc {
		if c == '\n' {
			b.lineStarts = append(b.lineStarts, i+1)
		}
	}
	return b.build(doc), nil
}

// A builder turns valid TOML into nodes. With no lineStarts, every line is 0.
type builder struct {
	file       string
	lineStarts []int
}

func (b *builder) build(text []byte) *node {
	top := &node{kind: unstable.Table, file: b.file}
	table := top
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		switch e := parser.Expression(); e.Kind {
		case unstable.Table:
			table = b.descend(top, e)
			table.line = b.line(e.Child())
		case unstable.ArrayTable:
			list := b.descend(top, e)
			table = &node{kind: unstable.Table, key: list.key, file: b.file, line: b.line(e.Child())}
			list.kind, list.children = unstable.Array, append(list.children, table)
		default:
			b.fill(b.descend(table, e), e.Value())
		}
	}
	return top
}

// descend follows the dotted key of e from n, and makes what is not yet there.
func (b *builder) descend(n *node, e *unstable.Node) *node {
	for keys := e.Key(); keys.Next(); {
		if n.kind == unstable.Array {
			n = n.children[len(n.children)-1]
		}
		key := string(keys.Node().Data)
		if n.byKey == nil {
			n.byKey = map[string]*node{}
		}
		if n.byKey[key] == nil {
			n.byKey[key] = &node{kind: unstable.Table, key: key, file: b.file, line: b.line(keys.Node())}
			n.children = append(n.children, n.byKey[key])
		}
		n = n.byKey[key]
	}
	return n
}

func (b *builder) fill(n *node, value *unstable.Node) {
	switch n.kind = value.Kind; value.Kind {
	case unstable.InlineTable:
		n.kind = unstable.Table
		for members := value.Children(); members.Next(); {
			b.fill(b.descend(n, members.Node()), members.Node().Value())
		}
	case unstable.Array:
		for elements := value.Children(); elements.Next(); {
			element := &node{key: n.key, file: b.file, line: max(n.line, b.line(elements.Node()))}
			b.fill(element, elements.Node())
			n.children = append(n.children, element)
		}
	default:
		n.text = string(value.Data)
	}
}

func (b *builder) line(n *unstable.Node) int {
	line, _ := slices.BinarySearch(b.lineStarts, int(n.Raw.Offset)+1)
	return line
}
