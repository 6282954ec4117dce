package policy

import (
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

// Many servers convert an argument to the type that they expect, so "true" and 1
// act as true. To Cedar they are simply unequal, and a forbid would miss them.
// So a call is also judged with each argument in the type that the file compares
// it with.

// noteLookups records the attributes that a policy looks up, and a value that
// each is compared with.
func (c *cedarFile) noteLookups(p *cedar.Policy) {
	for _, condition := range p.AST().Conditions {
		ast.Inspect(ast.NewNode(condition.Body), func(n ast.IsNode) bool {
			switch n := n.(type) {
			case ast.NodeTypeAccess:
				c.attributes = append(c.attributes, string(n.Value))
			case ast.NodeTypeHas:
				c.attributes = append(c.attributes, string(n.Value))
			case ast.NodeTypeEquals:
				c.noteComparison(n.BinaryNode)
			case ast.NodeTypeNotEquals:
				c.noteComparison(n.BinaryNode)
			case ast.NodeTypeContains:
				c.noteComparison(n.BinaryNode)
			case ast.NodeTypeContainsAny:
				c.noteComparison(n.BinaryNode)
			case ast.NodeTypeContainsAll:
				c.noteComparison(n.BinaryNode)
			}
			return true
		})
	}
}

func (c *cedarFile) noteComparison(n ast.BinaryNode) {
	for _, sides := range [][2]ast.IsNode{{n.Left, n.Right}, {n.Right, n.Left}} {
		lookup, ok := sides[0].(ast.NodeTypeAccess)
		if !ok {
			continue
		}
		others := []ast.IsNode{sides[1]}
		if set, ok := sides[1].(ast.NodeTypeSet); ok {
			others = set.Elements
		}
		for _, other := range others {
			name := lookup.Value
			literal, ok := other.(ast.NodeValue)
			// Text converts least, so any other type takes its place.
			if _, text := c.comparedWith[name].(cedar.String); ok && (text || c.comparedWith[name] == nil) {
				c.comparedWith[name] = literal.Value
			}
		}
	}
}

// converted returns v as a lenient server would take it. like is a value of the
// type that is expected there, or nil.
func (c *cedarFile) converted(v, like cedar.Value) cedar.Value {
	switch v := v.(type) {
	case cedar.Record:
		members := cedar.RecordMap{}
		for name, member := range v.All() {
			members[name] = c.converted(member, c.comparedWith[name])
		}
		return cedar.NewRecord(members)
	case cedar.Set:
		var elements []cedar.Value
		for element := range v.All() {
			elements = append(elements, c.converted(element, like))
		}
		return cedar.NewSet(elements...)
	}
	if like == nil {
		return v
	}
	text := v.String()
	if s, ok := v.(cedar.String); ok {
		text = string(s)
	}
	word := strings.ToLower(strings.TrimSpace(text))
	switch like.(type) {
	case cedar.Boolean:
		// These are false to Python's pydantic. What it rejects is true to JavaScript.
		return cedar.Boolean(word != "" && !oneOf(word, "false 0 0.0 f n no off"))
	case cedar.Long:
		if truth, ok := v.(cedar.Boolean); ok && bool(truth) {
			return cedar.Long(1)
		} else if ok {
			return cedar.Long(0)
		}
		word = strings.ReplaceAll(word, "_", "")
		if _, err := strconv.ParseFloat(word, 64); err == nil {
			return cedarNumber(word)
		}
	case cedar.String:
		return cedar.String(text)
	}
	return v
}
