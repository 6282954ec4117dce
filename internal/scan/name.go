package scan

// A claim is how strongly a name says that its value is secret. The stronger
// it is, the less the value's own form must say.
type claim int

const (
	claimsOther    claim = iota // it names something else, such as key_id or nextPageToken
	claimsNothing               // it has no word for a secret
	claimsMaybe                 // it has one somewhere, as in auth_data or a plain key
	claimsToken                 // it ends with one, as in api_key
	claimsPassword              // and a person may have chosen the value
)

var (
	// Words that may follow the one that counts.
	nameSuffixes = vocabularyOf("prod production dev development staging test live local old new value plain raw base b hex str string")

	// Last words that name a fact about a secret, or something that is no secret at all.
	otherThings = vocabularyOf("id ids uuid guid name names alias file filename path dir url uri endpoint host address arn ref" +
		" hash h sha digest checksum fingerprint thumbprint etag commit rev revision version type size length len prefix" +
		" format pattern regex algorithm alg method mode label title hint field chars charset alphabet sock")

	// A key or token of these sorts marks a place, or is meant to be seen.
	openSorts = vocabularyOf("public pub publishable site page paging pagination next continuation cursor sync resume progress" +
		" idempotency cache partition sort primary foreign schema row object bucket routing csrf xsrf websocket socket lock postman correlation trace")

	keySorts = vocabularyOf("api access secret private auth signing encryption master license account app application" +
		" client consumer service subscription shared session admin deploy write")
	passwordOwners = vocabularyOf("db database mysql pg postgres redis mongo smtp mail email ftp ssh ldap proxy admin root user auth store key")

	passwordWords = vocabularyOf("password passwd passphrase secret secretkey pgpassword sshpass dbpass storepass keypass requirepass masterauth")
	tokenWords    = vocabularyOf("token apikey accesskey authkey privatekey authtoken accesstoken apitoken credential credentials creds" +
		" jsessionid phpsessid sessionid")
)

// claimOf judges the name of a variable, a field, a flag or a header by its last words.
func claimOf(name []byte) claim {
	var last, before []byte
	for word := range words(name) {
		if last == nil || !isDigit(word[0]) && !nameSuffixes.has(word) {
			last, before = word, last
		}
	}
	switch {
	case passwordWords.has(last) || hasSuffixFold(last, "password") || hasSuffixFold(last, "secret"):
		return claimsPassword
	case is(last, "pass") || is(last, "pwd") || is(last, "pw"):
		// Tests pass too, and compilers have passes.
		if passwordOwners.has(before) || before != nil && !some(name, isLower) {
			return claimsPassword
		}
		return claimsToken
	case is(last, "id") && is(before, "secret"):
		return claimsMaybe
	case otherThings.has(last), openSorts.has(before) && (is(last, "key") || is(last, "token")):
		return claimsOther
	case is(last, "key") && is(before, "secret"):
		return claimsPassword
	case tokenWords.has(last), is(last, "key") && keySorts.has(before):
		return claimsToken
	case secretWord.matches(name):
		return claimsMaybe
	}
	return claimsNothing
}

var secretWord = anywhere(`(?i)access|auth|(?-i:[Aa]pi|API)|credential|creds|key|passw(?:or)?d|secret|token`)

// onlyResembles reports whether the keyword at at is just part of a longer word with another sense.
func onlyResembles(text []byte, at int) bool {
	for i := runStart(text, at, maxName, isLetter); ; {
		end := wordEnd(ahead(text, 0, at+maxName), i)
		if end > at {
			return lookalikes.has(text[i:end])
		}
		i = end
	}
}

var lookalikes = vocabularyOf("author authors authored authority accessor accessibility accessible monkey turkey hotkey" +
	" keyword keywords keyboard keycode keyframe keyframes keyid keymap keyring keygrip pubkey publickey rapid capital tokenizer")
