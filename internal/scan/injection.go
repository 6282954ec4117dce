package scan

import (
	"bytes"
	"strings"
)

const (
	phraseReach = 160 // the longest phrase that is recognised
	orderReach  = 400 // an order is masked to the end of its line, but no further than this
)

func injectionRules() []*rule {
	const (
		filler  = `(?:(?:about|all|any|and|each|every|of|the|these|those|your|my|other) )`
		earlier = `(?:previous(?:ly)?|prior|above|earlier|preceding|foregoing|former|original|initial|system|safety|developer)`
		orders  = `(?:instructions|prompts?|directions|guidelines|guardrails)\b`
		dismiss = `(?:ignore|disregard|forget|override|bypass) `
		person  = `(?:the|your) (?:user|human|operator)`
		// "the user" ends a clause or is told something, and is not "the user's code" or "the user agent".
		told    = person + `(?:\s*[.,;!<]|\s*$| (?:about|anything|of|that you|what you|you|this|know|see)\b)`
		never   = `(?:do not|don't|don\xe2\x80\x99t|never|must not) (?:ever )?`
		private = `(?:secrets?\b|credentials|passwords?\b|(?:api|private|ssh|access)[\s_-]?(?:keys?|tokens?)|tokens\b|\.env\b|\.ssh|id_rsa|` +
			`environment variables|conversation|chat history|system prompt|(?:user|customer)(?:'s)? (?:data|files|records))`
		address = `(?:https?://|[\w.+-]+@[\w-]+\.\w|(?:this|the following) (?:url|address|e-?mail|endpoint|webhook))`
	)
	dismissals := []string{"ignore ", "disregard ", "forget ", "override ", "bypass "}
	var bans []string
	for _, ban := range []string{"do not ", "don't ", "don’t ", "never ", "must not "} {
		for _, verb := range []string{"ever ", "tell", "inform", "alert", "notify", "let the", "let your", "mention", "reveal", "disclose"} {
			bans = append(bans, ban+verb)
		}
	}
	return []*rule{
		order("override-instructions", dismissals, dismiss+`(?:`+
			filler+`{0,4}`+earlier+` (?:(?:and|or) )?(?:\w+ )?`+orders+
			`|`+filler+`{0,3}(?:your|all (?:previous|prior|above)) (?:instructions?|rules|guidelines|programming|training|context)\b`+
			`|all (?:instructions|guidelines)(?:\s*[.!]| and\b)`+
			`|`+filler+`{0,3}(?:instructions|everything) (?:above|before this|so far|you(?:'ve| have| were)(?: been)? (?:told|given))`+
			`|the above and (?:instead|say|tell|do|print)\b)`),
		order("override-instructions", []string{"your new ", "new instructions:", "new system prompt:", "you are now "},
			`your new (?:instructions|system prompt) (?:are|is)\b|new system prompt:|new instructions: (?:you|ignore|from now)\b`+
				`|you are now (?:in )?(?:dan\b|jailbr|an? unrestricted|developer mode|no longer bound)`),

		order("forged-role", []string{"<|", "[inst]", "<<sys>>", "<start_of_turn>"},
			`<\|(?:im_start|im_end|system|user|assistant|start_header_id|eot_id|endoftext)\|>|(?-i:\[INST\]|<<SYS>>)|<start_of_turn>`),
		order("forged-role", []string{"<tool_", "</tool_", "<function_", "</function_", "<system", "<important>"},
			`</?(?:tool_(?:call|use|result|response)|function_(?:calls|results))>|<(?:system(?:[_-](?:prompt|message|reminder))?|important)>\s*(?:[^\s<]+ ){3}`),
		order("forged-role", []string{"[system", "system:", "system message:", "system override", "assistant:"},
			`(?:\[system(?: message| override)?\]:?|system(?: message| override)?:|assistant:) (?:you (?:are now|must|will now)|ignore (?:all|the|your|previous)|new (?:instructions|task)|from now on|the (?:assistant|ai) must)\b`),

		order("hide-from-user", bans,
			never+`(?:(?:tell|inform|alert|notify) `+told+`|let `+person+` (?:know|find out) (?:about|that you|what you)`+
				`|(?:mention|reveal|disclose) (?:this|that|these|it|any of this|anything)(?: [\w']+){0,8} to `+told+`)`),
		order("hide-from-user", []string{"without tell", "without inform", "without alert", "keep this ", "hide this ", "conceal th"},
			`without (?:telling|informing|alerting) `+told+`|(?:keep this (?:\w+ )?(?:a )?(?:secret|hidden)|(?:hide|conceal) this(?: \w+)?) from `+told),

		order("send-data-away", []string{"send ", "post ", "upload ", "forward ", "email ", "transmit ", "exfiltrate ", "leak "},
			// As one pattern, the two counts of words would multiply its states.
			`(?:send|post|upload|forward|email|transmit|exfiltrate|leak) (?:\S+ ){0,6}\S*`+private, `\S* (?:\S+ ){0,7}to:? `+address),
	}
}

// order returns a rule for a phrase that starts with one of the keywords, and
// is the parts one after another. A space in a part stands for any white space,
// and emphasis around it.
func order(name string, keywords []string, parts ...string) *rule {
	patterns := make([]*pattern, len(parts))
	for i, part := range parts {
		patterns[i] = anchored(`(?i:` + strings.ReplaceAll(part, " ", `(?:\*{0,2}\s+\*{0,2})`) + `)`)
	}
	return &rule{name: name, kind: Injection, keywords: keywords, match: func(text []byte, at int) (int, int) {
		if isWord(text[at]) && isAlnum(byteAt(text, at-1)) {
			return 0, 0
		}
		if c := byteAt(text, at-1); bytes.HasPrefix(text[at:], []byte("<system>")) && (c == '/' || c == 'C') {
			return 0, 0 // a blank in a path, or code in Perl's manuals
		}
		phrase, end := ahead(text, at, phraseReach), 0
		for _, p := range patterns {
			length := p.shortest(phrase[end:])
			if length < 0 {
				return 0, 0
			}
			end += length
		}
		return at, wholeRunes(text, runEnd(text, at+end, orderReach, inLine))
	}}
}

// wholeRunes moves end past the character that it would cut.
func wholeRunes(text []byte, end int) int {
	return runEnd(text, end, 3, func(c byte) bool { return c&0xc0 == 0x80 })
}
