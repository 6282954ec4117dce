package scan

import (
	"bytes"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// minKnown is the length of the shortest value that is masked wherever it
	// turns up. A shorter one would turn up by chance.
	minKnown = 12
	maxKnown = 8 << 10
)

// SecretsInEnvironment returns the values in env, a list of NAME=VALUE, whose name or form says that they are secret.
func SecretsInEnvironment(env []string) []string {
	var secrets []string
	for _, variable := range env {
		name, value, _ := bytes.Cut([]byte(variable), []byte("="))
		secrets = append(secrets, secretsOf(name, value)...)
	}
	return secrets
}

// SecretsInFile returns the values in a file whose name or form says that they
// are secret. The file's own name says how to read it.
func SecretsInFile(name string, content []byte) []string {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if bytes.IndexByte(content, 0) >= 0 {
		return nil
	}
	name = filepath.Base(name)
	if only := bytes.TrimSpace(content); !some(only, isSpace) && !bytes.ContainsAny(bytes.TrimRight(only, "="), `=:"`) {
		stem := strings.TrimSuffix(name, filepath.Ext(name))
		return slices.Concat(secretsOf([]byte(name), only), secretsOf([]byte(stem), only)) // a file for each secret, as Docker has
	}
	if !holdsSettings(name) {
		return matchedSecrets(content)
	}
	// The rules read only the lines that a name did not decide, which spares a short-lived process most of their cost.
	var secrets []string
	var rest []byte
	for len(content) > 0 {
		name, value, size := setting(content)
		found := secretsOf(name, value)
		if len(found) == 0 && !isPublic(name) {
			rest = append(rest, content[:size]...)
		}
		secrets, content = append(secrets, found...), content[size:]
	}
	return append(secrets, matchedSecrets(rest)...)
}

// holdsSettings reports whether a file has names and values, and no code, in which a value may be an expression.
func holdsSettings(name string) bool {
	extension := strings.TrimPrefix(filepath.Ext(name), ".")
	return strings.HasPrefix(strings.ToLower(name), ".env") || extension == "" || settingsExtensions.has([]byte(extension))
}

var settingsExtensions = vocabularyOf("env envrc vars yaml yml json toml ini cfg conf properties tfvars npmrc pypirc txt secrets")

// setting reads the NAME=VALUE or NAME: VALUE that text starts with, also in a
// comment. size is that of its line, or its lines if the value is quoted.
func setting(text []byte) (name, value []byte, size int) {
	lineEnd := func(i int) int {
		return min(len(text), runEnd(text, i, len(text), func(c byte) bool { return c != '\n' })+1)
	}
	size = lineEnd(0)
	i := runEnd(text, 0, size, func(c byte) bool { return isBlank(c) || c == '#' || c == '-' || isQuote(c) })
	if bytes.HasPrefix(text[i:], []byte("export ")) {
		i = skipBlanks(text, i+len("export "))
	}
	nameEnd := runEnd(text, i, 2*maxName, isName)
	operator := skipBlanks(text, skipQuote(text, nameEnd))
	if c := byteAt(text, operator); nameEnd == i || c != '=' && c != ':' || bytes.HasPrefix(text[operator:], []byte("://")) {
		return nil, nil, size
	}
	start := skipBlanks(text, operator+1)
	if quote := byteAt(text, start); isQuote(quote) {
		if end := closingQuote(ahead(text, 0, start+maxKnown), start+1, text[start:start+1]); end >= 0 && endsLine(text, runEnd(text, end+1, 1, isComma)) {
			return text[i:nameEnd], text[start+1 : end], lineEnd(end)
		}
		return nil, nil, size
	}
	value, _, _ = bytes.Cut(text[start:size], []byte(" #"))
	value = bytes.TrimSpace(value)
	if i > 0 && isQuote(text[i-1]) && !isQuote(text[nameEnd]) { // Compose's - "NAME=VALUE"
		value = bytes.TrimSuffix(value, text[i-1:i])
	}
	return text[i:nameEnd], value, size
}

func isComma(c byte) bool { return c == ',' }

// secretsOf returns what is secret in the value of a name: all of it, or a part such as a URL's password.
func secretsOf(name, value []byte) []string {
	if len(value) < minKnown || len(value) > maxKnown {
		return nil
	}
	claim := claimOf(name)
	hasParts := bytes.Contains(value, []byte("://")) || bytes.Contains(value, []byte(dashes)) ||
		bytes.ContainsAny(bytes.TrimRight(value, "="), "=:") && claim < claimsToken
	switch {
	case isPlaceholder(ahead(value, 0, maxLiteral)) && !hasParts || isPublic(name):
		return nil
	case hasParts:
		return secretParts(value)
	case isLocation(value):
		return nil
	case claim == claimsPassword && !isPlainWord(value),
		claim == claimsToken && (hasRandom(value) || some(value, isDigit)),
		claim == claimsMaybe && hasRandom(value) && every(value, inPlainToken),
		claim == claimsNothing && len(value) >= 24 && isRandom(value) && every(value, inPlainToken) && !isUUID(value):
		return []string{string(value)}
	}
	return nil
}

// isPublic knows the variables that a build puts in a web page, and so in many of the project's files.
func isPublic(name []byte) bool {
	for word := range words(name) {
		if publicSorts.has(word) {
			return claimOf(name) != claimsPassword
		}
	}
	return false
}

var publicSorts = vocabularyOf("public publishable")

// isPlainWord reports whether value is one word, or a number with a unit or the like.
func isPlainWord(value []byte) bool {
	oneWord := every(value[1:], isLower) || every(value, isUpper)
	return oneWord && isLetter(value[0]) && !isRandom(value)
}

// secretParts returns the secrets inside a longer value, such as a URL. If one
// is too short to be masked everywhere, the whole value is.
func secretParts(value []byte) []string {
	spans := findSecrets(value)
	secrets := secretsAt(value, spans)
	if len(spans) > 0 && len(secrets) == 0 {
		return []string{string(value)}
	}
	return secrets
}

func matchedSecrets(text []byte) []string { return secretsAt(text, findSecrets(text)) }

func findSecrets(text []byte) []span {
	p := pass{levels: Levels{Secrets: Redact}}
	return p.find(text)
}

func secretsAt(text []byte, spans []span) (secrets []string) {
	for _, s := range spans {
		secret := text[s.start:s.end]
		switch {
		case s.rule.name == privateKeyRule:
			secrets = append(secrets, keyLines(secret)...)
		case len(secret) >= minKnown && len(secret) <= maxKnown && !isPlainWord(secret):
			secrets = append(secrets, string(secret))
			if plain, err := url.PathUnescape(string(secret)); err == nil && len(plain) >= minKnown && len(plain) < len(secret) {
				secrets = append(secrets, plain)
			}
		}
	}
	return secrets
}

// keyLines returns each line of a private key, so that any part of the file is
// masked, though neither armour line is in sight.
func keyLines(key []byte) (lines []string) {
	key = bytes.ReplaceAll(key, []byte(`\n`), []byte("\n"))
	for i := 0; i < len(key); i++ {
		end := runEnd(key, i, len(key), isBase64)
		if end-i >= 16 && end-i <= maxKnown && some(key[i:end], isLower) && !isIdentifier(key[i:end]) {
			lines = append(lines, string(key[i:end]))
		}
		i = end
	}
	return lines
}
