package project

import (
	"slices"

	"github.com/grit-mcp/grit/internal/base/smallfile"
)

// UnknownToFirstRelease names what binds the project's calls now, and a wrapper of the first release ignores.
func (p *Project) UnknownToFirstRelease() []string {
	unknown := slices.DeleteFunc([]string{p.OrganisationPolicy(), p.PersonPolicy()}, smallfile.Absent)
	main, _ := p.PausedMain() // A failure refuses every call, which then names it.
	if main != "" {
		unknown = append(unknown, "the pause of "+main)
	}
	return unknown
}
