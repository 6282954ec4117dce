package pathglob

import (
	"errors"
	"fmt"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// The matcher tries each choice among a glob's braces in turn, and their number
// multiplies with each pair.
const (
	maxLength  = 4096
	maxChoices = 1024
)

// Check returns an error unless a glob is well formed, and quick to match.
func Check(glob string) error {
	const advice = "write it as several globs"
	if len(glob) > maxLength {
		return hint.With(fmt.Errorf("is longer than %d bytes", maxLength), advice)
	}
	if !doublestar.ValidatePattern(glob) {
		return hint.With(errors.New("is not a valid glob"), `close each [ and {, or put a \ before it`)
	}
	if choices(glob) > maxChoices {
		return hint.With(fmt.Errorf("has over %d choices in braces", maxChoices), advice)
	}
	return nil
}

// choices counts the globs without braces that a valid glob stands for.
func choices(glob string) int {
	// An open list has the choices of its finished alternatives, and of the current one.
	type list struct{ finished, current int }
	open := []list{{0, 1}}
	inClass := false
	for i := 0; i < len(glob); i++ {
		top := &open[len(open)-1]
		switch c := glob[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			open = append(open, list{0, 1})
		case c == ',' && len(open) > 1:
			*top = list{top.finished + top.current, 1}
		case c == '}' && len(open) > 1:
			open = open[:len(open)-1]
			outer := &open[len(open)-1]
			outer.current = min(outer.current*(top.finished+top.current), maxChoices+1)
		}
	}
	return open[0].current
}
