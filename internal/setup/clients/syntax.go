package clients

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"

	prose "github.com/grit-mcp/grit/internal/base/text"
)

type kind int

const (
	other kind = iota
	text
	list
	table
)

// A node is a JSON or TOML value, and its place in the file.
type node struct {
	kind       kind
	key        string // its name in a table
	start, end int    // not set for a TOML table
	text       string
	children   []*node
	// argsLead is the text that, written right after this value, starts a
	// member named args in the same table and the same style.
	argsLead string
}

// get returns the member named key, or nil. As in the clients, the last one wins.
func (n *node) get(key string) (member *node) {
	for _, m := range n.members() {
		if m.key == key {
			member = m
		}
	}
	return member
}

func (n *node) members() []*node {
	if n == nil || n.kind != table {
		return nil
	}
	return n.children
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

// maxContainers bounds the recursion of hujson, which has no limit of its own.
const maxContainers = 200_000

func parseJSON(doc []byte) (*node, error) {
	if bytes.Count(doc, []byte("["))+bytes.Count(doc, []byte("{")) > maxContainers {
		return nil, fmt.Errorf("more than %d objects and lists", maxContainers)
	}
	// hujson wants a line ending after a comment.
	value, err := hujson.Parse(append(doc, '\n'))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	root := fromJSON(doc, value)
	if !root.is(table) {
		return nil, errors.New("the file is not a JSON object")
	}
	return root, nil
}

func fromJSON(doc []byte, value hujson.Value) *node {
	n := &node{start: value.StartOffset, end: value.EndOffset}
	switch v := value.Value.(type) {
	case hujson.Literal:
		if v.Kind() == '"' {
			n.kind, n.text = text, v.String()
		}
	case *hujson.Array:
		n.kind = list
		for _, element := range v.Elements {
			n.children = append(n.children, fromJSON(doc, element))
		}
	case *hujson.Object:
		n.kind = table
		for _, member := range v.Members {
			child := fromJSON(doc, member.Value)
			if child.key = fromJSON(doc, member.Name).text; child.key == "command" {
				child.argsLead = separator(doc, member.Name.StartOffset) + `"args": `
			}
			n.children = append(n.children, child)
		}
	}
	return n
}

func parseTOML(doc []byte) (*node, error) {
	// Only decoding finds keys that are defined twice.
	if err := toml.Unmarshal(doc, new(map[string]any)); err != nil {
		message := strings.TrimPrefix(err.Error(), "toml: ")
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := at.Position()
			return nil, fmt.Errorf("line %d, column %d: %s", line, column, prose.NameCharacter(message, doc, line, column))
		}
		return nil, errors.New(message)
	}
	root := &node{kind: table}
	current := root
	var parser unstable.Parser
	parser.Reset(doc)
	for parser.NextExpression() {
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			addTOML(doc, current, expression, false)
		} else {
			current, _ = descend(root, expression)
		}
	}
	return root, parser.Error()
}

// descend returns the node that expression's dotted key names, made as a table
// if it is new, and the place of the key's last part.
func descend(n *node, expression *unstable.Node) (*node, unstable.Range) {
	var last unstable.Range
	for parts := expression.Key(); parts.Next(); {
		key := string(parts.Node().Data)
		child := n.get(key)
		if child == nil {
			child = &node{kind: table, key: key}
			n.children = append(n.children, child)
		}
		n, last = child, parts.Node().Raw
	}
	return n, last
}

func addTOML(doc []byte, parent *node, pair *unstable.Node, inline bool) {
	n, key := descend(parent, pair)
	fromTOML(doc, n, pair.Value())
	if n.kind == list {
		// The parser places an array only by way of the pair that holds it.
		afterKey := int(key.Offset + key.Length)
		n.start, n.end = afterKey+bytes.IndexByte(doc[afterKey:], '['), int(pair.Raw.Offset+pair.Raw.Length)
	}
	if n.key == "command" {
		lead := separator(doc, int(pair.Raw.Offset))
		if !inline {
			lead, _ = lineBreak(doc, int(pair.Raw.Offset))
		}
		n.argsLead = lead + string(doc[pair.Raw.Offset:key.Offset]) + "args = "
	}
}

func fromTOML(doc []byte, n *node, value *unstable.Node) {
	switch value.Kind {
	case unstable.String:
		n.kind, n.text = text, string(value.Data)
		n.start, n.end = int(value.Raw.Offset), int(value.Raw.Offset+value.Raw.Length)
	case unstable.Array:
		n.kind = list
		for elements := value.Children(); elements.Next(); {
			child := new(node)
			fromTOML(doc, child, elements.Node())
			n.children = append(n.children, child)
		}
	case unstable.InlineTable:
		n.kind = table
		for pairs := value.Children(); pairs.Next(); {
			addTOML(doc, n, pairs.Node(), true)
		}
	default:
		n.kind = other
	}
}

// lineBreak returns the line ending and indentation that precede offset, and
// whether anything else is between them and it.
func lineBreak(doc []byte, offset int) (space string, first bool) {
	before := bytes.TrimRight(doc[:offset], " \t")
	space = "\n" + string(doc[len(before):offset])
	first = bytes.HasSuffix(before, []byte("\n"))
	if bytes.HasSuffix(before, []byte("\r\n")) || !first && bytes.Contains(doc, []byte("\r\n")) {
		space = "\r" + space
	}
	return space, first
}

// separator returns the comma and space that suit a neighbour of the item at offset.
func separator(doc []byte, offset int) string {
	if space, first := lineBreak(doc, offset); first {
		return "," + space
	}
	return ", "
}
