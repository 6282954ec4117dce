package clients

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/grit-mcp/grit/internal/base/tomltree"
)

type kind int

const (
	other kind = iota
	str
	list
	table
)

// A node is a JSON or TOML value, and its place in the file.
type node struct {
	kind       kind
	key        string // its name in a table
	start, end int    // not set for a TOML table
	from       int    // where its key starts, if it has one; for the rest in JSON, start
	text       string // A string is unquoted, and any other scalar is as written.
	children   []*node
	// partnerLead is the text that, written right after a command, starts a
	// member named args in the same table and the same style. After args or url in
	// TOML, it starts a command.
	partnerLead string
}

// at returns the value that some keys lead to, or nil.
func (n *node) at(keys []string) *node {
	for _, key := range keys {
		n = n.get(key)
	}
	return n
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

func (n *node) items() []*node {
	if !n.is(list) {
		return nil
	}
	return n.children
}

// says reports whether n is a scalar with this text.
func (n *node) says(value string) bool { return n != nil && n.text == value }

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
	n := &node{from: value.StartOffset, start: value.StartOffset, end: value.EndOffset}
	switch v := value.Value.(type) {
	case hujson.Literal:
		n.text = v.String()
		if v.Kind() == '"' {
			n.kind = str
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
			child.from = member.Name.StartOffset
			child.key = fromJSON(doc, member.Name).text
			if child.key == "command" || child.key == "path" {
				child.partnerLead = separator(doc, member.Name.StartOffset) + `"args": `
			}
			n.children = append(n.children, child)
		}
	}
	return n
}

func parseTOML(doc []byte) (*node, error) {
	top, err := tomltree.Parse("", doc)
	if err != nil {
		return nil, err
	}
	return fromTOML(doc, top), nil
}

func fromTOML(doc []byte, value *tomltree.Node) *node {
	n := &node{key: value.Key, from: value.KeyStart, start: value.Start, end: value.End}
	switch value.Kind {
	case tomltree.String:
		n.kind, n.text = str, value.Text
	case tomltree.Bool, tomltree.Integer, tomltree.Float:
		n.text = value.Text
	case tomltree.Array:
		n.kind = list
	case tomltree.Table:
		n.kind = table
	}
	for _, child := range value.Children {
		n.children = append(n.children, fromTOML(doc, child))
	}
	if partner := map[string]string{"command": "args", "path": "args", "args": "command", "url": "command"}[n.key]; partner != "" && value.KeyStart > 0 {
		lead := separator(doc, value.PairStart)
		if !value.Inline {
			lead, _ = lineBreak(doc, value.PairStart)
		}
		n.partnerLead = lead + string(doc[value.PairStart:value.KeyStart]) + partner + " = "
	}
	return n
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
