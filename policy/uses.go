package policy

// HasCedar reports whether the policy names a Cedar file, so that a caller can
// skip gathering what only [Policy.CheckCedar] needs.
func (p *Policy) HasCedar() bool { return p.cedar != nil }
