package scan

import "bytes"

func urlRules() []*rule {
	return []*rule{
		{name: "url-password", kind: Secret, rank: rankPlace, match: matchURLPassword, keywords: []string{"://", `:\/\/`}},
		{name: "url-password", kind: Secret, rank: rankPlace, match: matchMySQLSource, keywords: []string{"@tcp(", "@unix("}},
		{name: "url-password", kind: Secret, rank: rankPlace, match: matchOracleSource, keywords: []string{"oracle:thin:"}},
		{name: "url-signature", kind: Secret, rank: rankPlace, match: matchURLSignature, keywords: []string{"sig=", "signature="}},
	}
}

const maxUserinfo = 256

func inUser(c byte) bool {
	return isName(c) || c == '%' || c == '+' || c == '~' || c == '$' || c == '@' || c == '{' || c == '}'
}

// matchURLPassword finds the password in scheme://user:password@host, or a token in the user's place.
func matchURLPassword(text []byte, at int) (start, end int) {
	user := runEnd(text, at+1, len(`\/\/`), func(c byte) bool { return c == '/' || c == '\\' })
	colon := runEnd(text, user, maxUserinfo, inUser)
	if byteAt(text, colon) == ':' {
		start, end = colon+1, passwordEnd(text, colon+1)
		if end > start && isPassword(text[start:end], text[user:colon]) {
			return start, end
		}
	}
	token, host, hasHost := bytes.Cut(text[user:colon], []byte("@"))
	// The key in the address of an error tracker is published with the program.
	if (hasHost || end > 0) && len(token) >= 20 && hasRandom(token) && !isPlaceholder(token) && !bytes.Contains(host, []byte("sentry")) {
		return user, user + len(token)
	}
	return 0, 0
}

// passwordEnd returns the offset of the @ that ends the password at start, or 0.
// People do not always escape a password, so it may hold @, # or even a slash.
func passwordEnd(text []byte, start int) (end int) {
	port := runEnd(text, start, 5, isDigit)
	if c := byteAt(text, port); c == '/' || port > start+1 && (c == ',' || c == '?' || c == '#') {
		return 0
	}
	for i := start; i < min(len(text), start+maxUserinfo) && inBare(text[i]); i++ {
		c := text[i]
		if c == '@' && (isWord(byteAt(text, i+1)) || bytes.IndexByte([]byte("[/$%{<"), byteAt(text, i+1)) >= 0) {
			end = i
		}
		if c == '/' && (end > 0 || byteAt(text, i+1) == '/') || end > 0 && c == '?' && isLower(byteAt(text, i+1)) && every(text[end+1:i], inHost) {
			break
		}
	}
	if end > 0 && bytes.ContainsAny(text[start:end], "/,") && !isRandom(text[start:end]) {
		return 0
	}
	return end
}

func inHost(c byte) bool { return isName(c) || c == ':' }

// isPassword judges a value in a place that can only hold a password, where even a word is one.
func isPassword(value, user []byte) bool {
	isBlankToFill := !some(value, isLower) && !some(value, isDigit) && !isRandom(value)
	return len(value) >= 4 && !bytes.Equal(value, user) && !isBlankToFill && !isPlaceholder(value)
}

// matchMySQLSource finds the password in user:password@tcp(host)/database.
func matchMySQLSource(text []byte, at int) (start, end int) {
	start = runStart(text, at, maxUserinfo, inBare)
	if bytes.Contains(text[start:at], []byte("://")) {
		return 0, 0 // This is a URL, which matchURLPassword reads.
	}
	user, password, _ := bytes.Cut(text[start:at], []byte(":"))
	if bytes.ContainsRune(password, '(') && bytes.ContainsRune(password, '@') || !isPassword(password, user) {
		return 0, 0
	}
	return at - len(password), at
}

// matchOracleSource finds the password in jdbc:oracle:thin:user/password@host.
func matchOracleSource(text []byte, at int) (start, end int) {
	user := at + len("oracle:thin:")
	slash := runEnd(text, user, maxName, isWord)
	if byteAt(text, slash) != '/' {
		return 0, 0
	}
	end = passwordEnd(text, slash+1)
	if end == 0 || !isPassword(text[slash+1:end], text[user:slash]) {
		return 0, 0
	}
	return slash + 1, end
}

// matchURLSignature finds what makes a signed link work for whoever has it.
func matchURLSignature(text []byte, at int) (start, end int) {
	name := runStart(text, at, maxName, isName)
	start = at + bytes.IndexByte(text[at:], '=') + 1
	if c := byteAt(text, name-1); c != '?' && c != '&' && c != ';' && !bytes.HasPrefix(text[name:], []byte("u0026")) {
		return 0, 0
	}
	end = runEnd(text, start, len(text), inPlainToken)
	if value := text[start:end]; len(value) < 20 || !isRandom(value) || isPlaceholder(value) {
		return end, end
	}
	return start, end
}
