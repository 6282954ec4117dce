package policy

import (
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// A node is a value in a policy or a profile. Its place is the name of its rule.
type node = tomltree.Node

// utf8Text drops a byte order mark, and decodes UTF-16 if the mark says so.
func utf8Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// parse reads a TOML document that a person wrote.
func parse(file string, data []byte) (*node, error) {
	const advice = "the policy is TOML in UTF-8, with each key once and text in straight quotes; see grit-policy(5)"
	doc, err := utf8Text(data)
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s: %v", file, err), advice)
	}
	top, err := tomltree.Parse(file, doc)
	if at, ok := errors.AsType[*tomltree.SyntaxError](err); ok {
		return nil, hint.With(fmt.Errorf("%s:%d: %s", file, at.Line, at.Message), advice)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s: %v", file, err), advice)
	}
	return top, nil
}
