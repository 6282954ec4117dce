package policy

import (
	"slices"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// deniedByEach returns the tools' own deny patterns that hold for every one of
// them. One sandbox serves all the tools, so it can enforce no others.
func (p *Policy) deniedByEach(tools []*Tool) []string {
	var own []string
	for _, t := range tools {
		own = append(own, globs(t.Deny)...)
	}
	top := globs(p.Deny)
	shared := slices.DeleteFunc(set(own), func(glob string) bool {
		return slices.Contains(top, glob) || slices.ContainsFunc(tools, func(t *Tool) bool { return !p.deniesAll(t, glob) })
	})
	return set(shared)
}

// deniesAll reports whether a tool denies a pattern itself, or a folder above it.
func (p *Policy) deniesAll(t *Tool, glob string) bool {
	abs := func(pattern string) string { return pathglob.Abs(pattern, p.project, p.options.Home) }
	return slices.ContainsFunc(t.Deny, func(d Pattern) bool { return pathglob.Under(abs(glob), abs(d.Glob)) })
}
