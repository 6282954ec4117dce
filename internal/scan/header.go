package scan

import (
	"bytes"
	"encoding/base64"
)

func headerRules() []*rule {
	return []*rule{
		{name: "auth-header", kind: Secret, rank: rankPlace, match: matchAuthorization, keywords: []string{"authorization"}},
		{name: "auth-header", kind: Secret, rank: rankPlace, match: matchBearer, keywords: []string{"bearer "}},
		{name: "cookie", kind: Secret, rank: rankPlace, matchAll: matchCookies, keywords: []string{"cookie"}},
	}
}

// headerValue returns where the value starts of the header whose name ends at
// i, however a log, a dump or a program spells that, or 0.
func headerValue(text []byte, i int) int {
	if isName(byteAt(text, i)) || !valueMayFollow(text, i) {
		return 0
	}
	link, value := linkAfter(text, i)
	if link == linkNone {
		return 0
	}
	if byteAt(text, value) == '[' {
		value = runEnd(text, value+1, 40, isSpace)
	}
	return skipQuote(text, value)
}

func matchAuthorization(text []byte, at int) (start, end int) {
	value := headerValue(text, at+len("authorization"))
	if value == 0 {
		return 0, 0
	}
	return credentials(text, value)
}

// credentials finds the secret in an Authorization header's value: a scheme and a token, or a token alone.
func credentials(text []byte, i int) (start, end int) {
	schemeEnd := runEnd(text, i, 20, isName)
	scheme := text[i:schemeEnd]
	if isBlank(byteAt(text, schemeEnd)) && !isRandom(scheme) {
		i = skipBlanks(text, schemeEnd)
	} else {
		scheme = nil
	}
	value := tokenAt(text, i)
	token := value.of(text)
	switch {
	case is(scheme, "basic") && isBasicExample(token), len(token) < 8, isPlaceholder(token), isLocation(token):
	case is(scheme, "basic") && len(token)%4 == 0 && some(token[1:], isUpper),
		authSchemes.has(scheme) && (hasRandom(token) || some(token, isDigit)),
		len(token) >= 12 && hasRandom(token):
		return value.start, value.whole(text)
	}
	return value.end, value.end
}

var authSchemes = vocabularyOf("bearer basic token apikey api-key key bot oauth negotiate ntlm digest dpop jwt ssws splunk sharedkey")

// tokenAt reads a token of the characters that headers allow. One that opens a call is code.
func tokenAt(text []byte, i int) literal {
	end := runEnd(text, i, maxLiteral, func(c byte) bool { return inPlainToken(c) || c == ':' || c == '|' || c == '@' || c == '!' })
	if byteAt(text, end) == '(' || isQuote(byteAt(text, end)) && text[end-1] == '=' && isAlnum(byteAt(text, end+1)) {
		return literal{start: end, end: end}
	}
	return literal{start: i, end: end}.trimmed(text, ".:|!")
}

func isBasicExample(token []byte) bool {
	plain, err := base64.StdEncoding.AppendDecode(nil, token)
	user, password, found := bytes.Cut(plain, []byte(":"))
	return err == nil && found && !isPassword(password, user) && !isRandom(user)
}

// matchBearer finds a token after its scheme where the header's name is out of sight.
func matchBearer(text []byte, at int) (start, end int) {
	value := tokenAt(text, at+len("bearer "))
	if token := value.of(text); len(token) < 16 || !hasRandom(token) || isPlaceholder(token) || isLocation(token) {
		return 0, 0
	}
	return value.start, value.whole(text)
}

// matchCookies finds the cookies in a Cookie or Set-Cookie header that could
// be a session, and leaves the others and the attributes.
func matchCookies(text []byte, at int, found func(start, end int)) (read int) {
	i := headerValue(text, at+len("cookie"))
	for i > 0 {
		equals := runEnd(text, i, maxName, isName)
		if equals == i || byteAt(text, equals) != '=' {
			break
		}
		start := skipQuote(text, equals+1)
		read = runEnd(text, start, len(text), func(c byte) bool { return inPlainToken(c) || c == ':' || c == '|' || c == '!' || c == '*' })
		if isSession(text[i:equals], text[start:read]) {
			found(start, read)
		}
		if start > equals+1 {
			read = skipQuote(text, read)
		}
		if byteAt(text, read) != ';' {
			break
		}
		i = skipBlanks(text, read+1)
	}
	return read
}

var (
	sessionName = anywhere(`(?i)sess|sid|auth|token|jwt|login|remember|secret`)
	counterName = anchored(`(?i)_g|_fb|_hj|__utm|ajs_|amp_|path$|domain$|expires$`)
)

func isSession(name, value []byte) bool {
	switch {
	case len(value) < 10 || !hasRandom(value) || isPlaceholder(value):
		return false
	case sessionName.matches(name):
		return true
	}
	return len(value) >= 20 && !counterName.matches(name)
}
