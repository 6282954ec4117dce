package scan

import (
	"bytes"
	"encoding/base64"
)

const privateKeyRule = "private-key"

// privateKeyRules find a key from either of its armour lines, since head, tail
// and a limit on size each leave only one. What is between the lines must be key
// material, but may have anything at its sides that a diff, grep or a string adds.
func privateKeyRules() []*rule {
	return []*rule{
		{name: privateKeyRule, kind: Secret, rank: rankProvider, match: matchArmour, keywords: []string{"private key--", "private key block--", "private key --"}},
		{name: privateKeyRule, kind: Secret, rank: rankProvider, match: matchPuTTY, keywords: []string{"private-lines: "}},
		{name: privateKeyRule, kind: Secret, rank: rankProvider, match: matchEncodedKey, keywords: []string{"LS0tLS1CRUdJTi"}},
	}
}

const (
	minKeyLine = 40  // a full line has 64 to 76 characters
	maxKeyGap  = 300 // between two lines, enough for a path that grep prints
	dashes     = "----"
)

func isDash(c byte) bool   { return c == '-' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }

// isKeyLine tells a run of base64 from a long name, a path or a hash. Some
// formats pad a key with zeros, which spell AAAA.
func isKeyLine(run []byte) bool {
	return some(run, isUpper) && some(run, isLower) && (isRandom(run) || bytes.Contains(run, []byte("AAAA")))
}

func matchArmour(text []byte, at int) (start, end int) {
	label := runStart(text, at, 40, func(c byte) bool { return isAlnum(c) || c == ' ' })
	start = runStart(text, label, 5, isDash)
	end = armourEnd(text, at)
	switch words := bytes.TrimLeft(text[label:at], " "); {
	case start == label:
	case hasPrefixFold(words, "begin"):
		if last := keyAfter(text, end); last > end {
			return start, last
		}
	case hasPrefixFold(words, "end"):
		if first := keyBefore(text, start); first < start {
			return first, end
		}
	}
	return 0, 0
}

// armourEnd returns the end of the armour line whose words go on at i.
func armourEnd(text []byte, i int) int {
	return runEnd(text, runEnd(text, i, 60, func(c byte) bool { return isAlnum(c) || c == ' ' }), 5, isDash)
}

// keyAfter returns the end of the key that starts after i, with its closing line if that is there.
func keyAfter(text []byte, i int) (end int) {
	end = i
	lines, breaks, allowed := 0, 0, 6 // headers and a blank line may come before the first line
	short := 0                        // the end of a last, shorter line
	for i < min(len(text), end+maxKeyGap) && breaks <= allowed {
		run := runEnd(text, i, len(text), isBase64)
		switch {
		case bytes.HasPrefix(text[i:], []byte(dashes)):
			label := runEnd(text, i, 7, func(c byte) bool { return c == '-' || c == ' ' })
			if lines > 0 && hasPrefixFold(text[label:], "end") {
				return armourEnd(text, label)
			}
			return max(end, short)
		case run-i >= minKeyLine && isKeyLine(text[i:run]):
			lines, breaks, allowed, end = lines+1, 0, 3, run
		case text[i] == '\n':
			breaks++
		case text[i] == '\\':
			run = i + 2 // the n of \n is no part of the next line
			if isEscapedBreak(text, i) {
				breaks++
			}
		case run > i && breaks <= 1 && isCutLine(text, i, run, lines):
			short = run
		}
		i = max(run, i+1)
	}
	return max(end, short)
}

// isEscapedBreak reports whether the \n of a string is at i. One that closes
// its string does not count, since a real line break follows.
func isEscapedBreak(text []byte, i int) bool {
	return text[i] == '\\' && byteAt(text, i+1) == 'n' && !isQuote(byteAt(text, i+2))
}

// isCutLine reports whether text[start:end] is what a cut left of a key's next line.
func isCutLine(text []byte, start, end, linesBefore int) bool {
	run := text[start:end]
	if len(run) >= 16 && isKeyLine(run) {
		return true
	}
	isPlain := every(run[1:], isLower) || every(run, isDigit)
	return linesBefore > 0 && (!isPlain || end == len(text) && len(run) < 8) && !inLine(text[start-1]) && endsLine(text, end)
}

// keyBefore returns the start of the key material that ends before i.
func keyBefore(text []byte, i int) (start int) {
	start = i
	lines, breaks, short := 0, 0, i
	for i > max(0, start-maxKeyGap) && breaks <= 3 && !bytes.HasSuffix(text[:i], []byte(dashes)) {
		run := runStart(text, i, len(text), isBase64)
		if run < i && byteAt(text, run-1) == '\\' {
			run++ // the n of \n
		}
		switch {
		case i-run >= minKeyLine && isKeyLine(text[run:i]):
			lines, breaks, start = lines+1, 0, run
		case text[i-1] == '\n' || isEscapedBreak(text, i-1):
			breaks++
		case breaks <= 1 && (i-run >= 16 && isKeyLine(text[run:i]) || run == 0 && lines > 0 && !every(text[1:i], isLower)):
			short = run
		}
		i = min(run, i-1)
	}
	return min(start, short)
}

func matchPuTTY(text []byte, at int) (start, end int) {
	count := runEnd(text, at+len("private-lines: "), 4, isDigit)
	start = runEnd(text, count, 2, isSpace)
	end = keyAfter(text, count)
	if end <= start {
		return 0, 0
	}
	return start, end
}

// matchEncodedKey finds a key file that is in base64 again, as in a kubeconfig.
func matchEncodedKey(text []byte, at int) (start, end int) {
	const armour = 56
	end = runEnd(text, at, len(text), isBase64)
	if end-at < armour {
		return 0, 0
	}
	first, _ := base64.StdEncoding.AppendDecode(nil, text[at:at+armour]) // what it could decode is enough
	if !bytes.Contains(first, []byte("PRIVATE KEY")) {
		return end, end
	}
	// base64(1) breaks its output into lines.
	for line := end - at; line >= minKeyLine && line <= 76 && byteAt(text, end) == '\n'; {
		next := runEnd(text, end+1, 76, isBase64)
		line = next - end - 1
		if line == 0 || !endsLine(text, next) {
			break
		}
		end = next
	}
	return at, end
}
