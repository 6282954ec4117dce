package scan

import "bytes"

// secretObject finds the values under data and stringData in a Kubernetes
// Secret, whatever their names. kubectl prints the data before the kind, and
// people write it after, so the rule looks both ways from the kind. It stops at
// the next Secret, so no byte is read more than twice.
var secretObject = &rule{name: "kubernetes-secret", kind: Secret, rank: rankPlace, matchAll: matchSecretObject, keywords: []string{
	"kind: secret", `kind: "secret`, "kind: 'secret", `kind":"secret`, `kind": "secret`, `kind\":\"secret`, `kind\": \"secret`,
}}

func matchSecretObject(text []byte, at int, found func(start, end int)) int {
	end := at + bytes.IndexAny(text[at:], "sS") + len("secret")
	kind := text[at:end]
	switch {
	case !bytes.HasSuffix(kind, []byte("Secret")) || isWord(byteAt(text, end)):
	case kind[len("kind")] == ':':
		yamlSecret(text, at, kind, found)
	default:
		jsonSecret(text, at, kind, found)
	}
	return end
}

func holdsSecretData(key []byte) bool { return string(key) == "data" || string(key) == "stringData" }

// isSecretData reports whether a value of a Secret, in base64 or not, is more
// than a placeholder, or what travels with a secret and is none.
func isSecretData(name, value []byte) bool {
	var last []byte
	for word := range words(ahead(name, 0, maxName)) {
		last = word
	}
	if openData.has(last) || bytes.HasPrefix(name, []byte("truststore.")) {
		return false
	}
	return len(value) >= 4 && !isPlaceholder(ahead(value, 0, maxLiteral)) && !isEncodedPlaceholder(value)
}

var openData = vocabularyOf("user username host hostname port namespace crt")

// A yamlLine is a line without what cat -n or a diff puts before it.
type yamlLine struct {
	start, content, end int // content is past the indentation and a list's dash
	indent              int
}

func yamlLineAt(text []byte, i int) yamlLine {
	start := bytes.LastIndexByte(text[:i], '\n') + 1
	end := len(text)
	if n := bytes.IndexByte(text[i:], '\n'); n >= 0 {
		end = i + n
	}
	margin := start
	digits := skipBlanks(text, start)
	if number := runEnd(text, digits, 7, isDigit); number > digits && number < end && bytes.IndexByte([]byte("\t:-|"), text[number]) >= 0 {
		margin = number + 1
	}
	content := runEnd(text, margin, end-margin, func(c byte) bool { return c == ' ' || c == '-' || c == '+' })
	return yamlLine{start, content, end, content - margin}
}

func (l yamlLine) of(text []byte) []byte { return bytes.TrimRight(text[l.content:l.end], " \r") }

func (l yamlLine) startsItem(text []byte) bool {
	return bytes.HasSuffix(text[l.start:l.content], []byte("- "))
}

// leaves reports whether l is outside the object whose members have this indentation.
func (l yamlLine) leaves(text []byte, indent int, kind []byte) bool {
	content := l.of(text)
	if len(content) == 0 || content[0] == '#' || content[0] == '{' {
		return bytes.Contains(text[l.start:l.content], []byte("---")) || bytes.Contains(content, kind)
	}
	return l.indent < indent || l.indent == indent && bytes.HasPrefix(content, []byte("kind:")) || bytes.Contains(content, kind)
}

func yamlSecret(text []byte, at int, kind []byte, found func(start, end int)) {
	if runStart(text, at, maxName, inLine) == at-maxName {
		return
	}
	own := yamlLineAt(text, at)
	if own.content != at {
		return
	}
	line := own
	for line.start > 0 && (line.indent > own.indent || !line.startsItem(text)) {
		above := yamlLineAt(text, line.start-1)
		if above.leaves(text, own.indent, kind) {
			break
		}
		line = above
	}
	for inData := false; ; {
		content := line.of(text)
		switch {
		case len(content) == 0 || content[0] == '#' || content[0] == '{':
		case line.indent == own.indent:
			inData = holdsSecretData(bytes.TrimSuffix(content, []byte(":")))
		case inData:
			line = yamlValue(text, line, kind, found)
		}
		if line.end == len(text) {
			return
		}
		line = yamlLineAt(text, line.end+1)
		if line.start > own.start && (line.leaves(text, own.indent, kind) || line.indent == own.indent && line.startsItem(text)) {
			return
		}
	}
}

// yamlValue reports the value of the member on line, and returns its last line.
func yamlValue(text []byte, line yamlLine, kind []byte, found func(start, end int)) yamlLine {
	content := line.of(text)
	colon := bytes.IndexByte(content, ':')
	if colon < 0 {
		return line
	}
	start, end := skipBlanks(text, line.content+colon+1), line.content+len(content)
	switch c := byteAt(text, start); {
	case start >= end || c == '|' || c == '>':
		start, end = 0, 0
		for indent := line.indent; line.end < len(text); {
			below := yamlLineAt(text, line.end+1)
			if len(below.of(text)) > 0 && below.indent <= indent || bytes.Contains(below.of(text), kind) {
				break
			}
			line = below
			if start == 0 {
				start = line.content
			}
			if len(line.of(text)) > 0 {
				end = line.content + len(line.of(text))
			}
		}
	case isQuote(c):
		start, end = start+1, start+bytes.LastIndexByte(text[start:end], c)
	default:
		value, _, _ := bytes.Cut(text[start:end], []byte(" #"))
		end = start + len(bytes.TrimRight(value, " "))
	}
	if start < end && isSecretData(content[:colon], text[start:end]) {
		found(start, end)
	}
	return line
}

func jsonSecret(text []byte, at int, kind []byte, found func(start, end int)) {
	quote := kind[len("kind"):bytes.IndexByte(kind, ':')] // with a backslash, if the object is inside a string
	// depth counts from the object's own members, in the direction of step.
	for _, step := range []int{-1, 1} {
		depth := 0
		for i := at + step; i >= 0 && i < len(text) && depth >= 0; i += step {
			switch text[i] {
			case '{':
				depth += step
				if depth == max(0, step) {
					jsonData(text, i, quote, found)
				}
			case '}':
				depth -= step
			case 'k':
				if bytes.HasPrefix(text[i:], kind) {
					depth = -1
				}
			}
		}
	}
}

// jsonData reports the strings of the object that opens at brace, if its key is data or stringData.
func jsonData(text []byte, brace int, quote []byte, found func(start, end int)) {
	keyEnd := runStart(text, brace, 8, func(c byte) bool { return !isLetter(c) })
	if !holdsSecretData(text[runStart(text, keyEnd, 12, isLetter):keyEnd]) {
		return
	}
	var name []byte
	for i, isValue := brace+1, false; ; isValue = !isValue {
		gap := bytes.Index(ahead(text, i, maxName), quote)
		if gap < 0 || bytes.ContainsAny(text[i:i+gap], "{}") {
			return
		}
		start := i + gap + len(quote)
		end := closingQuote(text, start, quote)
		if end < 0 {
			return
		}
		if isValue && isSecretData(name, text[start:end]) {
			found(start, end)
		}
		name, i = text[start:end], end+len(quote)
	}
}

// closingQuote returns the offset of the next quote that is not escaped, or -1.
// Where the quote is itself spelt with a backslash, each backslash is doubled.
func closingQuote(text []byte, i int, quote []byte) int {
	for {
		n := bytes.Index(text[i:], quote)
		if n < 0 {
			return -1
		}
		backslashes := n - len(bytes.TrimRight(text[i:i+n], `\`))
		if backslashes%(2*len(quote)) == 0 {
			return i + n
		}
		i += n + len(quote)
	}
}
