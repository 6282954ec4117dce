package scan

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// This file judges a value by its form alone: whether it looks generated,
// chosen by a person, or a mere stand-in for a secret.

// followers holds, for each letter, those that often come next in English and in code.
var followers = [26]string{
	"bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstuy", "abdeilorsuy", "abcdefgilmnopqrstvwxy", "aefilorstuy",
	"aeghilnorsu", "aeiortuy", "abcdefgklmnoprstvxz", "aeosu", "aeisu", "adefilostuvy", "abeilmopsuy",
	"acdefgiklnostuvy", "abcdfgiklmnoprstuvwx", "adehiloprstuy", "u", "acdefgiklmnoprstuvy", "acehiklmopqstuwy",
	"acehilmoprstuwy", "abcdefgilmnprst", "aeio", "aehinors", "aceipt", "elmnopst", "aeio",
}

// oddPairs counts the neighbouring characters of text, and those that would be
// odd in a name or a sentence. That is about one in ten there, five in ten in
// random letters, and seven in ten in random letters and digits.
func oddPairs(text []byte) (odd, pairs int) {
	letters := 0 // in the word so far
	for i := 1; i < len(text); i++ {
		a, b := text[i-1], text[i]
		letters++
		if !isLetter(a) {
			letters = 0
		}
		switch {
		case joinsWords(a) || joinsWords(b) || a > '~' || b > '~':
			continue
		case isLower(a) && isUpper(b):
			if letters < 3 || isUpper(byteAt(text, i-2)) {
				odd++
			}
			letters = 0
		case isLetter(a) && isLetter(b):
			if strings.IndexByte(followers[a|0x20-'a'], b|0x20) < 0 {
				odd++
			}
		case !isDigit(a) || !isDigit(b):
			odd++
		}
		pairs++
	}
	return odd, pairs
}

func joinsWords(c byte) bool {
	return c == '_' || c == '-' || c == '.' || c == '/' || c == ':' || c == ' '
}

// isRandom reports whether value as a whole looks generated.
func isRandom(value []byte) bool {
	if len(value) >= 16 && isHexNumber(value) {
		return true
	}
	odd, pairs := oddPairs(value)
	return odd >= 4 && 100*odd >= 35*pairs && 100*inWords(value) < 45*len(value)
}

// inWords counts the letters of text that are in readable words. Numbers and
// abbreviations can give a name such as I32TruncF32S many odd pairs.
func inWords(text []byte) (letters int) {
	for word := range words(text) {
		if len(word) < 4 || isDigit(word[0]) {
			continue
		}
		if odd, _ := oddPairs(word); odd == 0 {
			letters += len(word)
		}
	}
	return letters
}

// hasRandom is isRandom, but also accepts a long generated part behind a readable prefix.
func hasRandom(value []byte) bool {
	if isRandom(value) {
		return true
	}
	last := value[runStart(value, len(value), len(value), isAlnum):]
	return len(last) >= 16 && len(last) < len(value) && isRandom(last)
}

// isIdentifier reports whether value plainly reads as a name in code, with hardly a digit.
func isIdentifier(value []byte) bool {
	odd, pairs := oddPairs(value)
	digits := 0
	for _, c := range value {
		if isDigit(c) {
			digits++
		}
	}
	return 100*odd < 15*pairs && digits <= 4
}

// isHexNumber accepts dashes, as in a UUID, and wants both a letter and a digit.
func isHexNumber(value []byte) bool {
	return every(value, func(c byte) bool { return isHex(c) || c == '-' }) && some(value, isLetter) && some(value, isDigit)
}

func isUUID(value []byte) bool {
	return len(value) == 36 && value[8] == '-' && value[13] == '-' && isHexNumber(value)
}

// isChosen reports whether value could be a password that a person made up, such
// as a word and a year. Readable words alone cannot be told from a name or a label.
func isChosen(value []byte) bool {
	printable := func(c byte) bool { return c > ' ' && c <= '~' && c != '\\' && c != '/' }
	if len(value) < minPassword || !every(value, printable) || bytes.Count(value, []byte(".")) >= 2 || bytes.Contains(value, []byte("0-9")) {
		return false
	}
	if some(value, isDigit) || len(value) >= 10 && bytes.ContainsAny(value[1:len(value)-1], "!#") {
		return true
	}
	odd, pairs := oddPairs(value)
	return len(value) >= 12 && every(value, isLetter) && 4*odd >= pairs && 100*inWords(value) < 45*len(value)
}

var (
	// One of these makes a placeholder of any readable value.
	placeholderWords = vocabularyOf("your example changeme changeit change replace placeholder dummy fake sample redacted" +
		" insert here xxx mock invalid wrong masked hidden")

	// A value of nothing but these is a default, an example or the name of a method.
	stockWords = vocabularyOf("a my the some new old top super very not no is to me any dev local db test testing demo default" +
		" password passwd passphrase pass pwd pw secret token key api access auth oauth basic bearer x user username name" +
		" admin root guest postgres mysql mongo redis foo bar baz qux abc xyz qwerty open sesame value string text" +
		" none null nil true false undefined empty required optional sha md base utf aes rsa argon pbkdf scram id" +
		" mypassword mypass mysecret mysecretpassword mytoken yourpassword supersecret topsecret testpass testpassword" +
		" p ssword int uint byte float secretpassword secretkey apikey dbpass dbpassword rootpassword foobar")
	stockNumbers = vocabularyOf("12 123 1234 12345 456 789 16 32 64 128 256 384 512")
)

// isPlaceholder reports whether value only stands for a secret: a reference to
// one, a blank to fill in, or what every example uses.
func isPlaceholder(value []byte) bool {
	if len(value) == 0 || isReference(value) || isFiller(value) {
		return true
	}
	random, stock := isRandom(value), true
	for word := range words(value) {
		if (len(word) >= 6 || !random) && placeholderWords.has(word) {
			return true
		}
		stock = stock && (stockWords.has(word) || isDigit(word[0]) && (len(word) == 1 || stockNumbers.has(word)))
	}
	return stock || bytes.Contains(value, []byte("EXAMPLE"))
}

// isReference knows the ways in which shells, templates and secret stores name a value.
func isReference(value []byte) bool {
	first, last := value[0], value[len(value)-1]
	inner := bytes.Trim(value, "$%@<>[]{}()!&*#:")
	switch {
	case bytes.HasPrefix(value, []byte(markerStart)) || bytes.HasPrefix(value, []byte(uriMarkerStart)):
		return true
	case strings.IndexByte("$%@<[{(!&*#:", first) >= 0 && every(inner, isName) && !isRandom(inner):
		return first == '$' || !some(inner, isDigit) || !isAlnum(last)
	}
	for _, brackets := range [...][2]string{{"${", "}"}, {"{{", "}}"}, {"<%", "%>"}, {"#{", "}"}, {"$(", ")"}, {"%(", ")s"}, {"%[", "]s"}} {
		_, rest, opens := bytes.Cut(value, []byte(brackets[0]))
		name, _, _ := bytes.Cut(rest, []byte(brackets[1]))
		if opens && (len(name) < len(rest) || len(rest) <= 1 || every(name, isName)) && !isRandom(name) {
			return true
		}
	}
	for _, store := range [...]string{"arn:", "urn:", "op://", "vault:", "ENC[", "ENC(", "env:", "file:", "classpath:"} {
		if bytes.HasPrefix(value, []byte(store)) {
			return true
		}
	}
	return false
}

// isEncodedPlaceholder reports whether value is a placeholder in base64, as in an example of a Kubernetes Secret.
func isEncodedPlaceholder(value []byte) bool {
	plain, err := base64.StdEncoding.AppendDecode(nil, ahead(value, 0, maxLiteral))
	plain = bytes.TrimSpace(plain)
	return err == nil && every(plain, func(c byte) bool { return c >= ' ' && c <= '~' }) && isPlaceholder(plain)
}

// passwordHash is what a server keeps in a password's place. Nobody can log in with it.
var passwordHash = anchored(`(?:\{\w+\})?\$(?:2[abxy]|[156y]|apr1|argon2i?d?|scrypt|pbkdf2[\w-]*)\$|pbkdf2_sha\d+\$`)

// isFiller finds what people type to fill a space: xxxxxx, 123456, abcdef, an ellipsis.
func isFiller(value []byte) bool {
	same, rising := 1, 1
	for i := 1; i < len(value); i++ {
		a, b := value[i-1], value[i]
		same, rising = same+1, rising+1
		if b != a {
			same = 1
		}
		if b != a+1 {
			rising = 1
		}
		// By chance, a long token has a short run now and then.
		long := 6 + len(value)/48
		if rising >= long || same >= long && (b|0x20 == 'x' || b == '0') || same >= 3 && (b == '.' || b == '*') {
			return true
		}
	}
	return same == len(value) || bytes.Contains(value, []byte("…"))
}

// isLocation reports whether value is a path, a file's name or an address.
func isLocation(value []byte) bool {
	if bytes.Contains(value, []byte("://")) {
		return true
	}
	dot := bytes.LastIndexByte(value, '.')
	if dot > 0 && every(value[dot+1:], isLower) && fileExtensions.has(value[dot+1:]) && every(value, inToken) {
		return true
	}
	// Base64 may start with a slash too, but not with a word after it.
	rest := bytes.TrimLeft(value, "~.")
	folder := runEnd(rest, 1, len(rest), isLower)
	return byteAt(rest, 0) == '/' && (folder > 3 && byteAt(rest, folder) == '/' || !isRandom(rest))
}

var fileExtensions = vocabularyOf("js mjs ts go py rb java c h sh md txt json yaml yml toml xml html css pem crt key pub jks" +
	" png svg jpg gz tgz zip jar sock log conf com org net io dev")
