package project

import "strings"

// IsUpper reports whether a rule, as file:line, is in a layer above the project's.
func (p *Project) IsUpper(rule string) bool {
	return strings.HasPrefix(rule, p.OrganisationPolicy()+":") || strings.HasPrefix(rule, p.PersonPolicy()+":")
}
