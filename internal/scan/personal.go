package scan

import (
	"bytes"
	"strings"
)

const emailRule = "email"

func personalRules() []*rule {
	var mail, banks []string
	for _, c := range "abcdefghijklmnopqrstuvwxyz0" {
		mail = append(mail, "@"+string(c))
	}
	for country := range strings.FieldsSeq(ibanLengths) {
		banks = append(banks, country[:2]+"00")
	}
	return []*rule{
		{name: emailRule, kind: PII, keywords: mail, match: matchEmail},
		{name: "phone", kind: PII, match: matchInternationalPhone, keywords: []string{
			"+00000000", "+0 ", "+00 ", "+000 ", "+0-0", "+00-0", "+000-0", "+0.000.", "+0(0", "+00(0"}},
		{name: "phone", kind: PII, match: matchAmericanPhone, keywords: []string{
			"000-000-0000", "000.000.0000", "(000) 000-0000", "(000)000-0000", "(000) 000 0000"}},
		{name: "card", kind: PII, match: matchCard, keywords: []string{
			"0000000000000", "0000 0000 0000", "0000-0000-0000", "0000 000000 0", "0000-000000-0"}},
		{name: "iban", kind: PII, keywords: banks, match: matchIBAN},
		{name: "us-ssn", kind: PII, keywords: []string{"000-00-0000"}, match: matchSSN},
	}
}

// startsAlone reports whether what starts at i is not the rest of a word, a
// decimal or an identifier.
func startsAlone(text []byte, i int) bool { return apart(byteAt(text, i-1), byteAt(text, i-2)) }

func endsAlone(text []byte, i int) bool { return apart(byteAt(text, i), byteAt(text, i+1)) }

func apart(next, beyond byte) bool {
	return !isWord(next) && (next != '.' && next != '-' || !isDigit(beyond))
}

func matchEmail(text []byte, at int) (start, end int) {
	start = runStart(text, at, 64, func(c byte) bool { return isName(c) || c == '+' || c == '%' })
	start = runEnd(text, start, at-start, func(c byte) bool { return !isWord(c) })
	if start == at || string(text[start:at]) == "git" {
		return 0, 0
	}
	end = runEnd(text, at+1, 253, func(c byte) bool { return isAlnum(c) || c == '.' || c == '-' })
	domain := bytes.TrimRight(text[at+1:end], ".-")
	dot := bytes.LastIndexByte(domain, '.')
	top := domain[dot+1:]
	if dot < 1 || len(top) < 2 || runEnd(top, 0, len(top), isLetter) < len(top) || byteAt(text, end) == '(' {
		return 0, 0
	}
	switch string(top) {
	case "png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "tgz", "patch", "service":
		return 0, 0 // a file, such as icon@2x.png
	}
	return start, at + 1 + len(domain)
}

func matchInternationalPhone(text []byte, at int) (start, end int) {
	if c := byteAt(text, at-1); isWord(c) || c == ')' || c == ']' || text[at+1] == '0' {
		return 0, 0
	}
	digits, gap := 0, 0
	for i := at + 1; i < len(text) && digits <= 15 && gap <= 2; i++ {
		if isDigit(text[i]) {
			digits, gap, end = digits+1, 0, i+1
			continue
		}
		if strings.IndexByte(" -.()", text[i]) < 0 {
			break
		}
		gap++
	}
	// Unbroken digits could be a signed number, so they must be as long as most phones'.
	unbroken := end-at-1 == digits
	if digits < 9 || digits > 15 || unbroken && digits < 11 || bytes.Count(text[at:end], []byte(".")) == 1 || !endsAlone(text, end) {
		return 0, 0
	}
	return at, end
}

func matchAmericanPhone(text []byte, at int) (start, end int) {
	area := at
	if text[at] == '(' {
		area++
	}
	exchange := runEnd(text, area+3, 2, func(c byte) bool { return !isDigit(c) })
	end = exchange + len("000-0000")
	if at >= 2 && string(text[at-2:at]) == "1-" {
		at -= 2
	}
	if text[area] < '2' || text[exchange] < '2' || !startsAlone(text, at) || !endsAlone(text, end) {
		return 0, 0
	}
	return at, end
}

func matchCard(text []byte, at int) (start, end int) {
	if !startsAlone(text, at) {
		return 0, 0
	}
	separator := text[at+4]
	digits := make([]byte, 0, 19)
	for i := at; i < len(text) && len(digits) < cap(digits); i++ {
		if !isDigit(text[i]) {
			if text[i] != separator || !isDigit(text[i-1]) {
				break
			}
			continue
		}
		digits = append(digits, text[i])
		if len(digits) >= 13 && endsAlone(text, i+1) && issued(digits) && luhn(digits) {
			return at, i + 1
		}
	}
	return 0, 0
}

// issued reports whether a card network gives out numbers with this prefix and length.
func issued(digits []byte) bool {
	in := func(low, high string) bool {
		prefix := string(digits[:len(low)])
		return low <= prefix && prefix <= high
	}
	switch len(digits) {
	case 14: // Diners Club
		return in("300", "305") || in("36", "36") || in("38", "39")
	case 15: // American Express
		return in("34", "34") || in("37", "37")
	case 16: // Visa, Mastercard, Mir, JCB, Discover, UnionPay
		return in("4", "4") || in("51", "55") || in("2221", "2720") || in("2200", "2204") ||
			in("3528", "3589") || in("6011", "6011") || in("644", "659") || in("62", "62")
	case 19:
		return in("62", "62")
	}
	return false
}

func luhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		d := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			d = 2*d%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}

// ibanLengths holds each country's code and the length of its account numbers.
const ibanLengths = `AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27
DK18 DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 IE22 IL23 IQ23 IS26
IT27 JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15
OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26
UA29 VA22 VG24 XK20 YE30`

func matchIBAN(text []byte, at int) (start, end int) {
	if isWord(byteAt(text, at-1)) {
		return 0, 0
	}
	_, entry, ok := strings.Cut(ibanLengths, string(text[at:at+2]))
	if !ok {
		return 0, 0
	}
	length := int(entry[0]-'0')*10 + int(entry[1]-'0')
	number := make([]byte, 0, 40)
	for end = at; len(number) < length; end++ {
		if byteAt(text, end) == ' ' && len(number)%4 == 0 {
			end++
		}
		c := byteAt(text, end)
		if !isDigit(c) && !isUpper(c) {
			return 0, 0
		}
		number = append(number, c)
	}
	rest := 0
	for _, c := range append(number[4:], number[:4]...) {
		if isDigit(c) {
			rest = (rest*10 + int(c-'0')) % 97
		} else {
			rest = (rest*100 + int(c-'A') + 10) % 97
		}
	}
	if rest != 1 || isWord(byteAt(text, end)) {
		return 0, 0
	}
	return at, end
}

func matchSSN(text []byte, at int) (start, end int) {
	end = at + len("000-00-0000")
	area, group, serial := string(text[at:at+3]), string(text[at+4:at+6]), string(text[at+7:end])
	if area == "000" || area == "666" || area >= "900" || group == "00" || serial == "0000" ||
		!startsAlone(text, at) || !endsAlone(text, end) {
		return 0, 0
	}
	return at, end
}
