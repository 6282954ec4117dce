package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxFields is how many words one glob, or one pair of braces, may give.
const maxFields = 1000

// An expansion turns words into fields as a shell does, except that it goes on
// past what it cannot know.
type expansion struct {
	*reader
	scope *scope
	split bool // unquoted parts are split at spaces, and globbed

	fields []value

	// These describe the field that is being built.
	parts   []value
	pattern strings.Builder // its text, with quoted wildcards escaped
	globs   bool
}

// fields expands the words of a command.
func (r *reader) fields(s *scope, words []*syntax.Word) []value {
	e := expansion{reader: r, scope: s, split: true}
	for _, word := range words {
		// Splitting rewrites the word, and a loop may come back to it.
		braced := &syntax.Word{Parts: word.Parts}
		if !syntax.SplitBraces(braced) {
			e.add(word)
			continue
		}
		count := 0
		for each, err := range expand.BracesSeq(nil, braced) {
			count++
			if err != nil || count > maxFields || r.left < 0 {
				e.fields = append(e.fields, unknownValue())
				break
			}
			e.add(each)
		}
	}
	return e.fields
}

// word expands a word that stays whole, such as the value of an assignment.
func (r *reader) word(s *scope, word *syntax.Word) value {
	if word == nil {
		return value{}
	}
	e := expansion{reader: r, scope: s}
	e.add(word)
	return r.join(e.fields, " ")
}

func (e *expansion) add(word *syntax.Word) {
	for i, part := range word.Parts {
		if !e.spend(nodeCost) {
			e.quoted(unknownValue())
			break
		}
		switch p := part.(type) {
		case *syntax.Lit:
			text := p.Value
			if i == 0 {
				text = e.tilde(text, len(word.Parts) == 1)
			}
			e.literal(text)
		case *syntax.SglQuoted:
			e.quoted(value{text: singleQuoted(p)})
		case *syntax.DblQuoted:
			e.quoted(value{})
			e.quotedParts(p.Parts, "$`\"\\")
		default:
			e.unquoted(e.substitute(part))
		}
	}
	e.finish()
}

// tilde expands a "~" at the start of a word, or of the value in NAME=value,
// and returns the rest of the text. whole says that the word has no more parts.
func (e *expansion) tilde(text string, whole bool) string {
	name, rest, ok := strings.Cut(text, "=~")
	if ok && syntax.ValidName(name) {
		e.quoted(value{text: name + "="})
		text = "~" + rest
	}
	user, _, slash := strings.Cut(text, "/")
	switch {
	case !strings.HasPrefix(user, "~") || !slash && !whole:
		return text
	case user == "~":
		e.quoted(e.scope.variable("HOME"))
	default:
		e.quoted(unknownValue())
	}
	return text[len(user):]
}

// literal adds unquoted text, in which a backslash quotes one character.
func (e *expansion) literal(text string) {
	for text != "" {
		plain, rest, _ := strings.Cut(text, `\`)
		e.bare(value{text: plain})
		n := min(1, len(rest))
		e.quoted(value{text: rest[:n]})
		text = rest[n:]
	}
}

func singleQuoted(q *syntax.SglQuoted) string {
	if !q.Dollar {
		return q.Value
	}
	text, _, err := expand.Format(nil, strings.ReplaceAll(q.Value, "%", "%%"), []string{})
	if err != nil {
		return unknown
	}
	return text
}

// quotedParts adds the inside of double quotes or of a here-document, where a
// backslash quotes only the characters in special.
func (e *expansion) quotedParts(parts []syntax.WordPart, special string) {
	for _, part := range parts {
		if !e.spend(nodeCost) {
			return
		}
		if lit, ok := part.(*syntax.Lit); ok {
			e.quoted(value{text: unescape(lit.Value, special)})
			continue
		}
		p, ok := part.(*syntax.ParamExp)
		if !ok || !isPlain(p) || p.Param.Value != "@" || len(e.scope.arguments) == 0 {
			e.quoted(e.substitute(part))
			continue
		}
		for i, argument := range e.scope.arguments {
			if i > 0 {
				e.finish()
			}
			e.quoted(argument)
		}
	}
}

func unescape(text, special string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(special, text[i+1]) >= 0 {
			i++
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}

func (e *expansion) quoted(v value) {
	if !e.spend(16 + v.size()) {
		return
	}
	e.parts = append(e.parts, v)
	if e.split {
		e.pattern.WriteString(escapeGlob(v.text))
	}
}

// bare adds text whose wildcards count.
func (e *expansion) bare(v value) {
	if !e.spend(16 + v.size()) {
		return
	}
	e.parts = append(e.parts, v)
	e.pattern.WriteString(v.text)
	e.globs = e.globs || e.split && hasWildcard(v.text)
}

// unquoted adds the result of a substitution that has no quotes around it.
func (e *expansion) unquoted(v value) {
	if !e.split {
		e.quoted(v)
		return
	}
	for text := v.text; text != "" && e.spend(nodeCost); {
		end := strings.IndexAny(text, " \t\n")
		if end < 0 {
			e.bare(v.with(text))
			return
		}
		if end > 0 {
			e.bare(v.with(text[:end]))
		}
		e.finish()
		text = strings.TrimLeft(text[end:], " \t\n")
	}
}

// finish ends the field that is being built, and returns all fields so far.
func (e *expansion) finish() []value {
	if len(e.parts) == 0 {
		return e.fields
	}
	field := e.join(e.parts, "")
	var matches []string
	if e.globs && field.known() {
		matches = e.glob(e.scope, e.pattern.String())
	}
	for _, match := range matches {
		e.fields = append(e.fields, value{text: match})
	}
	if len(matches) == 0 {
		e.fields = append(e.fields, field)
	}
	e.parts, e.globs = e.parts[:0], false
	e.pattern.Reset()
	return e.fields
}

// substitute follows a part that starts with $, ` or <(.
func (e *expansion) substitute(part syntax.WordPart) value {
	switch p := part.(type) {
	case *syntax.CmdSubst:
		out := e.statements(e.subshell(e.scope), p.Stmts, value{}).out
		return out.with(strings.TrimRight(out.text, "\n"))
	case *syntax.ProcSubst:
		out := e.statements(e.subshell(e.scope), p.Stmts, unknownValue()).out
		return value{text: "/dev/fd/63", pipe: &out}
	case *syntax.ParamExp:
		return e.parameter(p)
	}
	e.substitutions(e.scope, part)
	return unknownValue()
}

func (e *expansion) parameter(p *syntax.ParamExp) value {
	if isPlain(p) {
		return e.scope.variable(p.Param.Value)
	}
	e.substitutions(e.scope, p)
	if p.Exp == nil || !oneOf(p.Exp.Op.String(), "- :- = := ? :?") {
		return unknownValue()
	}
	// These operators give the variable's own value if it has one.
	bare := *p
	bare.Exp = nil
	if !isPlain(&bare) || e.scope.variable(p.Param.Value).text == "" {
		return unknownValue()
	}
	return e.scope.variable(p.Param.Value)
}

func isPlain(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Names == 0 && p.Exp == nil
}

// substitutions follows the commands inside a node whose own value is not
// worked out, such as arithmetic.
func (r *reader) substitutions(s *scope, node syntax.Node) {
	e := expansion{reader: r, scope: s}
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			r.leave()
			return true
		case *syntax.CmdSubst, *syntax.ProcSubst:
			e.substitute(n.(syntax.WordPart))
			return false
		case *syntax.ExtGlob:
			// The parser leaves the inside of @(...) as text.
			if strings.ContainsAny(n.Pattern.Value, "$`<>") {
				r.mayWrite()
			}
		}
		return r.enter()
	})
}
