package scan

// harmless knows kinds of false alarm that gitleaks leaves to a person to
// dismiss. Here nobody reviews a finding, and a wrong mask breaks an agent's
// work. lead is the part of the match before the secret.
func harmless(id string, lead, secret []byte) bool {
	switch id {
	case genericRule:
		return namesCode().Match(secret) && wordy(secret) || bookmarkName().Match(lead) || checksumLabel().Match(lead) ||
			bareKey().Match(lead) && identifier().Match(secret)
	case "curl-auth-header":
		return placeholder().Match(secret)
	case "private-key":
		return !keyMaterial().Match(secret) // code or prose that names both armour lines
	}
	return false
}

var (
	// An identifier given to a key or a token is usually called one too.
	namesCode = lazy(`(?i)key|token|auth|access|api`)

	// A token that marks a place or a request grants nothing, and the agent must send it back.
	bookmarkName = lazy(`(?i)(?:page|paging|pagination|next|continuation|cursor|sync|resume|progress|idempotency|cache|partition|sort)[_.-]?(?:token|key)\W*$`)

	// A lock file gives the checksum of a package, which may well be called auth or api.
	checksumLabel = lazy(`[ =](?:h1|sha(?:1|256|384|512)):$`)

	// A hash or a UUID under a plain "key" names a record.
	bareKey    = lazy(`(?i)^keys?\W*$`)
	identifier = lazy(`^(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40})$`)

	placeholder = lazy(`^(?:[A-Z_]+|[a-z_-]+)$|(?i:your|example|placeholder|xxxx|\.\.\.)`)
	keyMaterial = lazy(`[A-Za-z0-9+/]{40}`)
)

// wordy reports whether text reads as an identifier: a few words and at most
// two short numbers. In random text, case and digits change far more often.
func wordy(text []byte) bool {
	words, numbers := 0, 0
	for i := 0; i < len(text); {
		switch c := text[i]; {
		case isDigit(c):
			numbers, i = numbers+1, runEnd(text, i, 5, isDigit)
		case isLetter(c):
			i = runEnd(text, i, 12, isUpper)
			words, i = words+1, runEnd(text, i, 14, func(c byte) bool { return isLetter(c) && !isUpper(c) })
		case c == '.' || c == '_':
			i++
		default:
			return false
		}
	}
	return numbers <= 2 && 4*words <= len(text)
}
