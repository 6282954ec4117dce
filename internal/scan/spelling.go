package scan

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// An encoded spelling shorter than this would turn up by chance in any encoded text.
const minEncoded = 6

// plainSpellings returns value as it is, as a terminal ends its lines, and as
// JSON and URLs escape it.
func plainSpellings(value string) []string {
	list := []string{value}
	if every([]byte(value), func(c byte) bool { return isWord(c) || c == '-' }) {
		return list // no common encoder escapes these
	}
	list = append(list, strings.ReplaceAll(value, "\n", "\r\n"))
	for _, digits := range []string{"%04x", "%04X"} {
		for _, also := range []string{"", "/", "<>&", "<>&'+=`"} {
			list = append(list, jsonEscaped(value, also, digits, false), jsonEscaped(value, also, digits, true))
		}
	}
	// Each library leaves its own choice of punctuation as it is.
	for _, kept := range []string{"", "-_.", "-_.~", "-_.*", "-_.~/", "-_.~!*'()", "-_.~$&+=:@", "-_.~!*'();/?:@&=+$,#"} {
		for _, digits := range []string{"0123456789ABCDEF", "0123456789abcdef"} {
			escaped := urlEscaped(value, kept, digits)
			list = append(list, escaped, strings.ReplaceAll(escaped, "%20", "+"))
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// encodedSpellings returns value in hex and base64, which tools break into lines.
func encodedSpellings(value string) []string {
	padded := append(make([]byte, 2, 2+len(value)), value...)
	lower, whole := hex.EncodeToString(padded[2:]), base64.StdEncoding.EncodeToString(padded[2:])
	list := append(make([]string, 0, 7), lower, strings.ToUpper(lower), whole, strings.TrimRight(whole, "="))
	// Inside a longer blob, these are the characters that the value alone decides.
	for shift := range 3 {
		shifted := whole
		if shift > 0 {
			shifted = base64.StdEncoding.EncodeToString(padded[2-shift:])
		}
		from, to := (8*shift+5)/6, 8*(shift+len(value))/6
		list = append(list, shifted[min(from, to):to])
	}
	for _, standard := range list[2:] {
		if strings.ContainsAny(standard, "+/") {
			list = append(list, strings.ReplaceAll(strings.ReplaceAll(standard, "+", "-"), "/", "_")) // the alphabet for URLs
		}
	}
	return slices.DeleteFunc(slices.Compact(list), func(s string) bool { return len(s) < minEncoded })
}

// jsonEscaped spells value as an encoder would that escapes the characters in
// also, and if ascii is set, all that are not ASCII.
func jsonEscaped(value, also, digits string, ascii bool) string {
	out := make([]byte, 0, len(value))
	for _, r := range value {
		if r < 0x80 && isAlnum(byte(r)) && !strings.ContainsRune(also, r) {
			out = append(out, byte(r))
			continue
		}
		short := strings.IndexRune("\"\\\b\f\n\r\t", r)
		switch {
		case short >= 0:
			out = append(out, '\\', `"\bfnrt`[short])
		case r == '/' && also == "/":
			out = append(out, `\/`...)
		case r < ' ' || ascii && r > '~' || strings.ContainsRune(also, r):
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u`+digits, unit)
			}
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out)
}

func urlEscaped(value, kept, digits string) string {
	out := make([]byte, 0, len(value))
	for _, c := range []byte(value) {
		if isAlnum(c) || strings.IndexByte(kept, c) >= 0 {
			out = append(out, c)
		} else {
			out = append(out, '%', digits[c>>4], digits[c&15])
		}
	}
	return string(out)
}
