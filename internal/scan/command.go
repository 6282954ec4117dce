package scan

import (
	"bytes"
	"slices"
)

// commandRules find a password that only its place in a command or a file's line gives away.
func commandRules() []*rule {
	rules := []*rule{
		{name: "curl-auth-header", kind: Secret, rank: rankShape, keywords: []string{"curl"}, matchAll: options(curlHeader, "-H", "--header")},
		{name: "curl-auth-user", kind: Secret, rank: rankShape, keywords: []string{"curl"}, matchAll: options(curlUser, "-u", "--user", "-U", "--proxy-user")},
		{name: "netrc-password", kind: Secret, rank: rankPlace, keywords: []string{"password "}, match: matchNetrc},
		{name: "pgpass-password", kind: Secret, rank: rankPlace, keywords: []string{":0000:", ":*:"}, match: matchPgpass},
		{name: "command-password", kind: Secret, rank: rankPlace, keywords: []string{"identified by "}, match: matchIdentifiedBy},
	}
	for _, c := range []struct {
		programs []string
		flag     string
		argument func(text []byte, i int) (start, end int)
	}{
		{[]string{"mysql", "mariadb"}, "-p", attachedPassword},
		{[]string{"sshpass", "mongosh", "mongodump", "mongorestore", "docker login", "podman login", "registry login", "az login"}, "-p", passwordArgument},
		{[]string{"redis-cli", "valkey-cli"}, "-a", passwordArgument},
		{[]string{"sqlcmd", "mosquitto_"}, "-P", passwordArgument},
		{[]string{"ldapsearch", "ldapadd", "ldapmodify"}, "-w", passwordArgument},
	} {
		rules = append(rules, &rule{name: "command-password", kind: Secret, rank: rankPlace, keywords: c.programs, matchAll: options(c.argument, c.flag)})
	}
	return rules
}

// maxCommand is how far after a program's name its options are sought.
const maxCommand = 4096

// options returns a rule's matchAll that calls secretIn with the offset after
// each of the flags, in the command that starts at the keyword.
func options(secretIn func(text []byte, i int) (start, end int), flags ...string) func([]byte, int, func(start, end int)) int {
	return func(text []byte, at int, found func(start, end int)) int {
		if !startsWord(text, at) {
			return 0
		}
		i := at + 1
		for limit := min(len(text), at+maxCommand); i < limit && !endsCommand(text, i); i++ {
			if text[i] != '-' || !isSpace(text[i-1]) {
				continue
			}
			flag := text[i:runEnd(text, i, 16, isName)]
			if byteAt(flag, 1) != '-' {
				flag = ahead(flag, 0, 2)
			}
			if !slices.Contains(flags, string(flag)) {
				continue
			}
			start, end := secretIn(text, i+len(flag))
			if start < end {
				found(start, end)
			}
			i = max(i, end-1)
		}
		return i
	}
}

// endsCommand reports whether the byte at i ends a command. A line that starts with an option continues one.
func endsCommand(text []byte, i int) bool {
	switch text[i] {
	case '\n':
		last := byteAt(text, runStart(text, i, 4, isSpace)-1)
		return last != '\\' && last != '^' && last != '`' && byteAt(text, skipBlanks(text, i+1)) != '-'
	case '|', '&':
		return isBlank(text[i-1])
	}
	return false
}

// argumentAt reads the argument of the flag that ends at i.
func argumentAt(text []byte, i int) literal {
	if byteAt(text, i) == '=' {
		return literalAt(text, i+1)
	}
	return literalAt(text, skipBlanks(text, i)).trimmed(text, ";)")
}

func passwordArgument(text []byte, i int) (start, end int) {
	value := argumentAt(text, i)
	password := value.of(text)
	// A number after -p is a port of some other program on the line.
	if !isPassword(password, nil) || password[0] == '-' || !some(password, isLetter) || isLocation(password) {
		return value.end, value.end
	}
	return value.start, value.end
}

// attachedPassword is for mysql, where a word after "-p " is the database, and -print is another program's.
func attachedPassword(text []byte, i int) (start, end int) {
	if isSpace(byteAt(text, i)) {
		return 0, 0
	}
	start, end = passwordArgument(text, i)
	if password := text[start:end]; !isChosen(password) && !isRandom(password) {
		return end, end
	}
	return start, end
}

func curlUser(text []byte, i int) (start, end int) {
	value := argumentAt(text, i)
	if value.quoted && byteAt(text, value.end+1) == ':' { // "user":"password"
		return passwordArgument(text, value.end+2)
	}
	value.end = value.whole(text)
	user, password, _ := bytes.Cut(value.of(text), []byte(":"))
	switch {
	case len(password) == 0 && bytes.HasSuffix(value.of(text), []byte(":")) && isQuote(byteAt(text, value.end)) && !value.quoted:
		return passwordArgument(text, value.end)
	case isPassword(password, user):
		return value.end - len(password), value.end
	case len(user) >= 12 && hasRandom(user) && !isPlaceholder(user): // a key in the user's place
		return value.start, value.start + len(user)
	}
	return value.end, value.end
}

func curlHeader(text []byte, i int) (start, end int) {
	name := argumentAt(text, i).start
	colon := runEnd(text, name, maxName, isName)
	header := text[name:colon]
	isKey := (hasSuffixFold(header, "key") || hasSuffixFold(header, "token")) && claimOf(header) != claimsOther
	if byteAt(text, colon) != ':' || !isKey && !is(header, "authorization") {
		return 0, 0
	}
	return credentials(text, skipBlanks(text, colon+1))
}

// matchNetrc finds "password VALUE" after "login NAME" or "machine HOST", on one line or several.
func matchNetrc(text []byte, at int) (start, end int) {
	if !isSpace(byteAt(text, at-1)) || text[at] != 'p' {
		return 0, 0
	}
	user, userStart := netrcWordBefore(text, at)
	label, labelStart := netrcWordBefore(text, userStart)
	if hasSuffixFold(label, "login") {
		// A sentence may have "login and password" too, but not after a machine.
		host, hostStart := netrcWordBefore(text, labelStart)
		label, _ = netrcWordBefore(text, hostStart)
		if hasSuffixFold(host, "default") {
			label = []byte("machine")
		}
	} else if !bytes.ContainsRune(user, '.') {
		return 0, 0
	}
	value := literalAt(text, skipBlanks(text, at+len("password")))
	if !bytes.HasSuffix(label, []byte("machine")) || !isPassword(value.of(text), user) {
		return 0, 0
	}
	return value.start, value.end
}

// netrcWordBefore is wordBefore, but passes a line's number or a diff's sign.
func netrcWordBefore(text []byte, i int) (word []byte, start int) {
	word, start = wordBefore(text, i)
	startsLine := !inLine(byteAt(text, runStart(text, start, 8, isBlank)-1))
	if startsLine && !some(word, isLetter) {
		return wordBefore(text, start)
	}
	return word, start
}

// matchPgpass finds the last field of a line host:port:database:user:password.
func matchPgpass(text []byte, at int) (start, end int) {
	port := text[at+1 : at+1+bytes.IndexByte(text[at+1:], ':')]
	if string(port) != "*" && !bytes.HasPrefix(port, []byte("543")) && string(port) != "6432" {
		return 0, 0
	}
	inField := func(c byte) bool { return isName(c) || c == '*' }
	database := at + len(port) + 2
	user := runEnd(text, database, maxName, inField) + 1
	start = runEnd(text, user, maxName, inField) + 1
	if byteAt(text, user-1) != ':' || byteAt(text, start-1) != ':' || !inField(byteAt(text, at-1)) {
		return 0, 0
	}
	end = runEnd(text, start, maxUserinfo, inBare)
	password := text[start:end]
	isAddress := every(text[database:end], func(c byte) bool { return isHex(c) || c == ':' })
	if isAddress || !endsLine(text, end) || !isChosen(password) && !isRandom(password) || isPlaceholder(password) {
		return end, end
	}
	return start, end
}

// matchIdentifiedBy finds the password in SQL's CREATE USER … IDENTIFIED BY '…'.
func matchIdentifiedBy(text []byte, at int) (start, end int) {
	value := literalAt(text, at+len("identified by "))
	password := value.of(text)
	if !value.quoted || !isUpper(text[at]) && !isRandom(password) || !isPassword(password, nil) {
		return 0, 0
	}
	return value.start, value.end
}
