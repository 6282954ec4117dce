package project

import "strings"

// IsUpper reports whether a rule, as file:line, is in a layer above the project's. Such a
// layer serves many projects, so a rule of it that matches nothing in this one is no mistake.
func (p *Project) IsUpper(rule string) bool {
	return strings.HasPrefix(rule, p.OrganisationPolicy()+":") || strings.HasPrefix(rule, p.PersonPolicy()+":")
}
