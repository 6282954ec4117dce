package scan

import (
	"bytes"
	"strings"
)

// genericRule finds a value by the name that it is given. It has gitleaks' name
// for that, and reads what that pattern reads, besides other ways to give a
// value a name: elements, flags, query strings, and name and value pairs.
const genericRule = "generic-api-key"

func assignedRule() *rule {
	return &rule{name: genericRule, kind: Secret, rank: rankGeneric, match: matchAssigned, keywords: []string{
		"access", "auth", "api", "credential", "creds", "key", "pass", "secret", "token", "pwd", "_pw", "sessionid=", "sessid=",
	}}
}

// A link is what stands between a name and its value.
type link int

const (
	linkNone    link = iota
	linkAssign       // name = value, name: value
	linkElement      // <name>value</name>
	linkList         // "name", "value" and name("value")
	linkSpace        // --name value
	linkDistant      // name and a few more words = value
)

// A binding is a name, and the value that some text gives it.
type binding struct {
	text      []byte
	nameStart int
	name      []byte
	link      link
	value     literal
}

func matchAssigned(text []byte, at int) (start, end int) {
	nameEnd := runEnd(text, at, maxName, isName)
	if nameEnd == at+maxName {
		return nameEnd - maxName/2, nameEnd - maxName/2
	}
	if !valueMayFollow(text, nameEnd) {
		return nameEnd, nameEnd
	}
	read := nameEnd
	for _, b := range [...]binding{nextValue(text, nameEnd), distantValue(text, nameEnd)} {
		if b.link == linkNone || b.value.start < read {
			continue
		}
		if onlyResembles(text, at) {
			return 0, 0
		}
		b.text, b.nameStart = text, runStart(text, at, maxName, isName)
		b.name = text[b.nameStart:nameEnd]
		b.value = b.bounded()
		if b.isSecret() {
			return b.value.start, b.value.whole(text)
		}
		read = b.value.start + 1
		// A short value may hold another name. A long one is not read again for each.
		if b.value.end-b.value.start > maxName && !some(b.value.of(text), isBlank) {
			return b.value.end - maxName/2, b.value.end - maxName/2
		}
	}
	return nameEnd, nameEnd
}

// valueMayFollow is the cheap check that spares most names in code the rest.
func valueMayFollow(text []byte, nameEnd int) bool {
	switch c := byteAt(text, nameEnd); c {
	case ')', '[', ';', '{', '}', '*', '/':
		return false
	case '(':
		return isQuote(byteAt(text, nameEnd+1))
	}
	return true
}

// The lengths of the shortest values that a name can make a secret.
const (
	minPassword   = 6
	minPlainToken = 12
)

// nextValue returns the link and the value that come right after a name, if that is long enough.
func nextValue(text []byte, nameEnd int) binding {
	link, start := linkAfter(text, nameEnd)
	if link == linkSpace && bytes.HasPrefix(text[start:], []byte("is ")) {
		link, start = linkDistant, start+len("is ")
	}
	if link == linkNone || link >= linkSpace && !looksGiven(text, start) {
		return binding{}
	}
	value := literalAt(text, start)
	if value.end-value.start < minPassword {
		return binding{}
	}
	return binding{link: link, value: value}
}

// distantValue is nextValue for an operator that comes after a few more words, as in "token for staging: …".
func distantValue(text []byte, nameEnd int) binding {
	start := assignedValue(text, nameEnd, 20)
	if start < 0 {
		return binding{}
	}
	end := runEnd(text, start, maxLiteral, inPlainToken)
	if end-start < minPlainToken || byteAt(text, end) == '(' {
		return binding{}
	}
	return binding{link: linkDistant, value: literal{start: start, end: end}}
}

func isDollar(c byte) bool { return c == '$' }

func isOperator(c byte) bool {
	return c == '=' || c == ':' || c == ',' || c == '>' || c == '|' || c == '?'
}

// linkAfter reads what follows the name that ends at i, and returns where its value starts.
func linkAfter(text []byte, nameEnd int) (link, int) {
	i := skipQuote(text, nameEnd)
	quoted := i > nameEnd
	if quoted && byteAt(text, i) == ']' {
		i++
	}
	if value := pairedValue(text, i); value > 0 {
		return linkAssign, value
	}
	i = skipBlanks(text, i)
	switch c, next := byteAt(text, i), byteAt(text, i+1); {
	case c == ':' && next == '-' && byteAt(text, runStart(text, nameEnd, maxName, isName)-1) == '{':
		return linkAssign, i + 2 // ${NAME:-default}
	case c == '=' || c == ':' || next == '=' && c == '?' || next == '|' && c == '|' || next == '?' && c == '?':
		return linkAssign, afterOperator(text, i)
	case c == '>' && bytes.HasPrefix(text[i+1:], []byte("<![CDATA[")):
		return linkElement, i + len("><![CDATA[")
	case c == '>':
		return linkElement, runEnd(text, i+1, 40, isSpace)
	case c == ',' || c == '(' && isQuote(next):
		return linkList, runEnd(text, i+1, 40, isSpace)
	case i > nameEnd && !quoted:
		return linkSpace, i
	}
	return linkNone, 0
}

// afterOperator passes the operator at i, and a type or a bracket before the value.
func afterOperator(text []byte, i int) int {
	end := runEnd(text, i, 4, func(c byte) bool { return c == text[i] || c == '=' })
	if text[end-1] == '=' && byteAt(text, end) == '>' && !inBare(byteAt(text, end+1)) {
		end++
	}
	end = skipBlanks(text, end)
	typeEnd := runEnd(text, end, 16, func(c byte) bool { return isLetter(c) || c == '&' })
	if text[i] == ':' && typeEnd > end && bytes.HasPrefix(text[typeEnd:], []byte(" = ")) {
		end = typeEnd + len(" = ")
	}
	// A formatter puts a long string on a line of its own.
	if next := runEnd(text, end, 40, isSpace); isQuote(byteAt(text, next)) {
		return next
	}
	if c := byteAt(text, end); (c == '[' || c == '(' || c == 'b' || c == '@') && isQuote(byteAt(text, end+1)) {
		end++
	}
	return end
}

// pairedValue returns the start of the value where a name is itself a value, as in
// key="name" value="…", in "name: NAME" above "value: …", and in a property list.
func pairedValue(text []byte, i int) int {
	if byteAt(text, i) == '<' && bytes.HasPrefix(text[i:], []byte("</key>")) {
		i = runEnd(text, i+len("</key>"), 40, isSpace)
		if bytes.HasPrefix(text[i:], []byte("<string>")) {
			return i + len("<string>")
		}
		return 0
	}
	word := skipQuote(text, runEnd(text, i, 60, func(c byte) bool { return isSpace(c) || c == ',' || c == '+' }))
	if word == i || byteAt(text, word)|0x20 != 'v' || !hasPrefixFold(text[word:], "value") {
		return 0
	}
	i = skipBlanks(text, skipQuote(text, word+len("value")))
	if c := byteAt(text, i); c != '=' && c != ':' {
		return 0
	}
	return skipBlanks(text, i+1)
}

// looksGiven reports whether what starts at i could be a value, and not the next word of a sentence.
func looksGiven(text []byte, i int) bool {
	end := runEnd(text, i, 16, isLetter)
	next := byteAt(text, end)
	switch {
	case end == i:
		return inBare(next) || isQuote(next)
	case end >= i+minPlainToken || isDigit(next):
		return true
	}
	return inBare(next) && inBare(byteAt(text, end+1)) && next != '=' || end-i >= 8 && isRandom(text[i:end])
}

// bounded returns the value without what follows it, by the grammar that its name is in.
func (b *binding) bounded() literal {
	text, value := b.text, b.value
	switch before := byteAt(text, b.nameStart-1); {
	case value.quoted:
		return value
	case b.link == linkElement || text[value.start-1] == '>':
		if n := bytes.Index(value.of(text), []byte("]]>")); n >= 0 {
			value.end = value.start + n
		}
		return value.cutAt(text, "<")
	case before == '?' || before == '&':
		value = value.cutAt(text, "&#<")
	case before == ';':
		value = value.cutAt(text, ";<")
	case before == '{' && byteAt(text, b.nameStart-2) == '$':
		value = value.cutAt(text, "}")
	case b.fillsLine():
		return value.withoutNextField(text).trimmed(text, ",;")
	}
	if n := bytes.Index(value.of(text), []byte("</")); n >= 0 {
		value.end = value.start + n
	}
	return value.withoutNextField(text).trimmed(text, closers)
}

// fillsLine reports whether the binding is a line of a configuration file. A
// list's dash, a diff's sign, export, and what grep prints may come before it.
func (b *binding) fillsLine() bool {
	if !endsLine(b.text, b.value.end) {
		return false
	}
	lead := runStart(b.text, b.nameStart, 40, isBlank)
	c := byteAt(b.text, lead-1)
	return lead == 0 || !inLine(c) || strings.IndexByte("-+:#", c) >= 0 || isDigit(c) ||
		hasSuffixFold(b.text[:lead], "export") || hasSuffixFold(b.text[:lead], "env") || hasSuffixFold(b.text[:lead], `\n`)
}

func (b *binding) isSecret() bool {
	value := b.value.of(b.text)
	random := len(value) >= 8 && hasRandom(value)
	chosen := isChosen(value)
	if !random && !chosen || some(value, isSpace) {
		return false
	}
	claim := claimOf(b.name)
	if sort, _ := wordBefore(b.text, b.nameStart); claim == claimsMaybe && openSorts.has(sort) {
		return false // "public key: …"
	}
	if claim == claimsMaybe && isLocation(b.name) || b.inResourceName() {
		return false
	}
	if b.link == linkDistant {
		claim = min(claim, claimsMaybe, claimOf(b.text[b.nameStart:b.value.start]))
	}
	var secret bool
	switch claim {
	case claimsPassword:
		secret = random && b.takesAnyToken() || chosen && b.takesChosen()
	case claimsToken:
		secret = random && len(value) >= 10 && b.takesAnyToken()
	case claimsMaybe:
		secret = random && b.link != linkSpace && b.text[b.nameStart+len(b.name)] != '(' && b.isPlainToken()
	}
	return secret && !b.isCode() && !isPlaceholder(value) && !isLocation(value) &&
		!(len(value) < maxName && isEncodedPlaceholder(value)) && !(some(value, isDollar) && passwordHash.matches(value))
}

// inResourceName reports whether the name is only a field of an identifier, as in arn:aws:…:secret:NAME.
func (b *binding) inResourceName() bool {
	start := runStart(b.text, b.nameStart, 2*maxName, inBare)
	return byteAt(b.text, b.nameStart-1) == ':' && bytes.Contains(b.text[start:b.nameStart], []byte("arn:"))
}

// takesAnyToken reports whether the link is firm enough for a generated value of any form.
func (b *binding) takesAnyToken() bool {
	switch b.link {
	case linkList:
		return b.value.quoted || b.isPlainToken()
	case linkSpace:
		return b.name[0] == '-' || b.isStatement() || b.isPlainToken() && b.value.end-b.value.start >= 20
	}
	return true
}

// takesChosen reports whether the link is firm enough for a value that could also be a name in code.
func (b *binding) takesChosen() bool {
	value := b.value.of(b.text)
	isVariable := !some(b.name, isLower)
	switch {
	case every(value, isName) && secretWord.matches(value):
		return false // newPassword2, app.secret.v2
	case b.link == linkList:
		return b.value.quoted && (isVariable || b.name[0] == '-' || b.text[b.value.start-2] == '(')
	case b.link == linkSpace:
		return b.name[0] == '-' || b.isStatement()
	case b.value.quoted || b.link == linkElement || strings.IndexByte(">-", b.text[b.value.start-1]) >= 0:
		return true
	case every(value, isDigit):
		return isVariable && b.text[b.value.start-1] == '='
	}
	tight := b.text[b.value.start-1] == '=' && inBare(b.text[b.value.start-2])
	inCode := strings.IndexByte(",;)", byteAt(b.text, b.value.end)) >= 0 && byteAt(b.text, b.nameStart-1) != ';'
	return (tight || b.fillsLine()) && (!inCode || tight && isVariable) && !(every(value, isName) && bytes.ContainsRune(value, '.'))
}

// isStatement knows where a space alone gives a value: in SQL, a Dockerfile, the settings
// of Redis, and a line of .netrc that grep has taken from its place.
func (b *binding) isStatement() bool {
	if string(b.name) == "password" && b.fillsLine() && isAlnum(b.text[b.value.start]) && !bytes.ContainsRune(b.value.of(b.text), '.') {
		return true
	}
	before, _ := wordBefore(b.text, b.nameStart)
	return is(b.name, "password") && b.text[b.value.start-1] == '\'' || string(before) == "ENV" ||
		is(b.name, "requirepass") || is(b.name, "masterauth")
}

// isPlainToken reports whether the value has the form of a generated token, and of nothing else.
func (b *binding) isPlainToken() bool {
	value := b.value.of(b.text)
	if len(value) < minPlainToken || !every(value, inPlainToken) || !some(value, isDigit) && !bytes.ContainsAny(value, "=+/") {
		return false
	}
	if field, rest, _ := bytes.Cut(value, []byte("=")); len(rest) > 2 && len(field) > 2 && every(field, isLower) {
		return false // the next argument, with a name of its own
	}
	if bytes.HasPrefix(value, []byte("0x")) && len(value) <= len("0x")+16 {
		return false // a machine word
	}
	// A hash or a UUID under a plain "key", or some words away from one, names a record.
	names := is(b.name, "key") || is(b.name, "keys") || b.link == linkDistant && !isUUID(value)
	return !names || !isUUID(value) && (len(value) != 40 || !isHexNumber(value))
}

func inPlainToken(c byte) bool {
	return isName(c) || c == '+' || c == '/' || c == '=' || c == '~' || c == '%'
}

// isCode reports whether the value is an expression, or the code between two strings.
func (b *binding) isCode() bool {
	value := b.value.of(b.text)
	if b.value.quoted {
		if bytes.Contains(value, []byte(`\x`)) || bytes.Contains(value, []byte(`\u`)) && !some(value, isUpper) {
			return true
		}
		first, last := value[0], value[len(value)-1]
		return strings.IndexByte("+.,;:)", first) >= 0 && strings.IndexByte("+.,:(=", last) >= 0 && !isRandom(bytes.Map(onlyAlnum, value))
	}
	if selector.matches(value) || b.text[b.value.start-1] == ' ' && call.matches(ahead(b.text, b.value.start, len(value)+3)) {
		return true
	}
	// In a statement, a secret would have quotes.
	if bytes.HasSuffix(b.text[:b.value.start], []byte(" = ")) && byteAt(b.text, b.value.end) == ';' || bytes.Contains(value, []byte("})")) && !b.fillsLine() {
		return true
	}
	if every(value, inPlainToken) {
		return false
	}
	// Punctuation makes any expression look random, so its names are judged alone.
	names := bytes.Map(onlyAlnum, value)
	hasSyntax := bytes.ContainsAny(value, "([{<|") || bytes.Contains(value, []byte("->")) || bytes.Contains(value, []byte("::")) ||
		bytes.Contains(value, []byte("&&")) || bytes.Contains(value, []byte("?.")) || bytes.ContainsAny(value, ",;") && !b.fillsLine()
	return hasSyntax && !isRandom(names)
}

var (
	selector = anchored(`[*&!]?[a-z]{3,12}\.[A-Za-z_]\w{0,30}(?:\.\w{1,30})*$`)
	call     = anchored(`[A-Za-z_][\w.:]*\((?:["']|[\w.&*$]*(?:\)[;,]?|,)(?:\s|$))`)
)

func onlyAlnum(r rune) rune {
	if r < 0x80 && isAlnum(byte(r)) {
		return r
	}
	return ' '
}
