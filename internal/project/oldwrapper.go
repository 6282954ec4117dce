package project

import (
	"slices"

	"github.com/grit-mcp/grit/internal/base/smallfile"
)

// UnknownToFirstRelease names what binds the project's calls now, and a wrapper of the first release ignores.
func (p *Project) UnknownToFirstRelease() []string {
	return slices.DeleteFunc([]string{p.OrganisationPolicy(), p.PersonPolicy()}, smallfile.Absent)
}
