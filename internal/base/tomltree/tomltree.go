// Package tomltree reads TOML into values that remember where they were
// written, so that a message can name a line and an edit can keep every other
// byte. go-toml's own decoder keeps no positions, and matches keys without
// their case.
package tomltree

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/grit-mcp/grit/internal/base/text"
)

// A Kind is the type of a value.
type Kind int

// The kinds. Time stands for each of TOML's dates and times.
const (
	Table Kind = iota
	Array
	String
	Integer
	Float
	Bool
	Time
)

// A Node is a TOML value and its place.
type Node struct {
	Kind     Kind
	Key      string  // An element has its array's.
	Text     string  // A string is unquoted, and any other scalar is as written.
	Children []*Node // The members or elements are in the order written.

	File string
	Line int // It is 0 in a tree from [Embedded].

	// Start and End are the offsets of a string, with its quotes, or of an
	// array that is the value of a key, with its brackets.
	Start, End int

	// For the value of a "key = value" pair, PairStart is the offset of the
	// key, and KeyStart that of its last dotted part. Inline is set if the pair
	// stands between braces.
	PairStart, KeyStart int
	Inline              bool

	byKey map[string]*Node
}

// Place names where n was written, as file:line.
func (n *Node) Place() string {
	if n.Line == 0 {
		return n.File
	}
	return fmt.Sprintf("%s:%d", n.File, n.Line)
}

// Get returns a member of a table, or nil. n may be nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	return n.byKey[key]
}

// Members returns the children of n, which may be nil.
func (n *Node) Members() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// A SyntaxError is a fault in a document whose place is known.
type SyntaxError struct {
	Line, Column int
	Message      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Parse reads a document in UTF-8, and returns its top table. The name of the
// file is only kept for [Node.Place].
func Parse(file string, doc []byte) (*Node, error) {
	// The syntax tree alone does not show a key or table that is defined twice.
	err := toml.Unmarshal(doc, new(map[string]any))
	if err != nil {
		message := strings.TrimPrefix(err.Error(), "toml: ")
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := at.Position()
			return nil, &SyntaxError{line, column, text.NameCharacter(message, doc, line, column)}
		}
		return nil, errors.New(message)
	}
	b := builder{file: file, doc: doc, lineStarts: []int{0}}
	for i, c := range doc {
		if c == '\n' {
			b.lineStarts = append(b.lineStarts, i+1)
		}
	}
	return b.build(), nil
}

// Embedded reads a document that is built into grit, and that a test has shown
// to be valid. It counts no lines, since a person cannot open the file.
func Embedded(name string, doc []byte) *Node {
	b := builder{file: name, doc: doc}
	return b.build()
}

// A builder turns valid TOML into nodes. With no lineStarts, every line is 0.
type builder struct {
	file       string
	doc        []byte
	lineStarts []int
}

func (b *builder) build() *Node {
	top := &Node{File: b.file}
	table := top
	var parser unstable.Parser
	parser.Reset(b.doc)
	for parser.NextExpression() {
		switch e := parser.Expression(); e.Kind {
		case unstable.Table:
			table, _ = b.descend(top, e)
			table.Line = b.line(e.Child())
		case unstable.ArrayTable:
			array, _ := b.descend(top, e)
			table = &Node{Key: array.Key, File: b.file, Line: b.line(e.Child())}
			array.Kind = Array
			array.Children = append(array.Children, table)
		default:
			b.addPair(table, e, false)
		}
	}
	return top
}

// descend follows the dotted key of e from n, and makes a table of each part
// that is not yet there. It also returns the place of the last part.
func (b *builder) descend(n *Node, e *unstable.Node) (*Node, unstable.Range) {
	var last unstable.Range
	for parts := e.Key(); parts.Next(); {
		if n.Kind == Array {
			n = n.Children[len(n.Children)-1]
		}
		key := string(parts.Node().Data)
		if n.byKey == nil {
			n.byKey = map[string]*Node{}
		}
		if n.byKey[key] == nil {
			n.byKey[key] = &Node{Key: key, File: b.file, Line: b.line(parts.Node())}
			n.Children = append(n.Children, n.byKey[key])
		}
		n, last = n.byKey[key], parts.Node().Raw
	}
	return n, last
}

func (b *builder) addPair(table *Node, pair *unstable.Node, inline bool) {
	n, key := b.descend(table, pair)
	n.PairStart, n.KeyStart, n.Inline = int(pair.Raw.Offset), int(key.Offset), inline
	b.fill(n, pair.Value())
	if n.Kind == Array {
		// The parser places an array only by way of the pair that holds it.
		afterKey := end(key)
		n.Start, n.End = afterKey+bytes.IndexByte(b.doc[afterKey:], '['), end(pair.Raw)
	}
}

func (b *builder) fill(n *Node, value *unstable.Node) {
	switch value.Kind {
	case unstable.InlineTable:
		for pairs := value.Children(); pairs.Next(); {
			b.addPair(n, pairs.Node(), true)
		}
	case unstable.Array:
		n.Kind = Array
		for elements := value.Children(); elements.Next(); {
			element := &Node{Key: n.Key, File: b.file, Line: max(n.Line, b.line(elements.Node()))}
			b.fill(element, elements.Node())
			n.Children = append(n.Children, element)
		}
	case unstable.String:
		n.Kind, n.Text = String, string(value.Data)
		n.Start, n.End = int(value.Raw.Offset), end(value.Raw)
	case unstable.Integer:
		n.Kind, n.Text = Integer, string(value.Data)
	case unstable.Float:
		n.Kind, n.Text = Float, string(value.Data)
	case unstable.Bool:
		n.Kind, n.Text = Bool, string(value.Data)
	default:
		n.Kind, n.Text = Time, string(value.Data)
	}
}

func (b *builder) line(n *unstable.Node) int {
	line, _ := slices.BinarySearch(b.lineStarts, int(n.Raw.Offset)+1)
	return line
}

func end(r unstable.Range) int { return int(r.Offset + r.Length) }
