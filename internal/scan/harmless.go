package scan

// harmless knows kinds of false alarm that gitleaks leaves to a person to
// dismiss. Here nobody reviews a finding, and a wrong mask breaks an agent's
// work. lead is the part of the match before the secret.
func harmless(id string, lead, secret []byte) bool {
	switch id {
	case genericRule:
		return bookmarkName().Match(lead) || bareKey().Match(lead) && identifier().Match(secret)
	case "curl-auth-header":
		return placeholder().Match(secret)
	case "private-key":
		return !keyMaterial().Match(secret) // code or prose that names both armour lines
	}
	return false
}

var (
	// A token that marks a place or a request grants nothing, and the agent must send it back.
	bookmarkName = lazy(`(?i)(?:page|paging|pagination|next|continuation|cursor|sync|resume|progress|idempotency|cache|partition|sort)[_.-]?(?:token|key)\W*$`)

	// A hash or a UUID under a plain "key" names a record.
	bareKey    = lazy(`(?i)^keys?\W*$`)
	identifier = lazy(`^(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40})$`)

	placeholder = lazy(`^(?:[A-Z_]+|[a-z_-]+)$|(?i:your|example|placeholder|xxxx|\.\.\.)`)
	keyMaterial = lazy(`[A-Za-z0-9+/]{40}`)
)
