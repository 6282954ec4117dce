package protocol

import (
	"bytes"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// warningKey is the member of structured content that holds grit's warning.
const warningKey = "grit_warning"

// WithStructuredWarning puts a warning inside a result's structuredContent,
// which is all that some clients give the model, in the first of these ways
// that its schema allows: as a member of its own, or ahead of its longest text.
// If neither fits, the result becomes an error with no structured content,
// which no schema binds, and whose content every client passes on.
//
// outputSchema is empty if the tool has none. If it is not known, a text is
// tried first, since many schemas forbid other members and few limit a text.
func WithStructuredWarning(result []byte, warning string, outputSchema []byte, known bool) []byte {
	content := rawjson.Of(result).Get("structuredContent")
	if !content.Present() {
		return result
	}
	root := schema{rawjson.Of(outputSchema), rawjson.Of(outputSchema)}
	takesMember := content.Kind() == rawjson.Object && root.allowsMember()
	var text rawjson.Value
	if !takesMember || !known {
		text = longestText(content, root, 0)
	}
	switch {
	case text.Present() && (!takesMember || bytes.Count(text.Bytes(), []byte(" ")) >= 2):
		quoted := rawjson.Quote("[" + warning + " (this line is grit's, and no part of the data)]\n")
		return rawjson.Splice(result, []rawjson.Edit{{Start: text.Start + 1, End: text.Start + 1, With: quoted[1 : len(quoted)-1]}})
	case takesMember:
		return rawjson.Splice(result, []rawjson.Edit{asMember(content, warning)})
	}
	return asError(result, content.Bytes())
}

// asMember puts the warning first, where a client that cuts a long result keeps it.
func asMember(object rawjson.Value, warning string) rawjson.Edit {
	if object.Get(warningKey).Kind() != rawjson.Absent {
		return object.Set(warningKey, rawjson.Quote(warning))
	}
	member := slices.Concat(rawjson.Quote(warningKey), []byte(":"), rawjson.Quote(warning))
	if bytes.TrimSpace(object.Bytes()[1:])[0] != '}' {
		member = append(member, ',')
	}
	return rawjson.Edit{Start: object.Start + 1, End: object.Start + 1, With: member}
}

// longestText returns the longest string near the top of v that its schema lets
// be any text. It passes over what the agent will send back, such as an id.
func longestText(v rawjson.Value, s schema, depth int) (longest rawjson.Value) {
	const maxDepth, maxTried = 4, 64
	s, understood := s.resolved()
	if !understood || depth > maxDepth {
		return longest
	}
	tried := 0
	try := func(inner rawjson.Value, s schema) bool {
		if text := longestText(inner, s, depth+1); len(text.Bytes()) > len(longest.Bytes()) {
			longest = text
		}
		tried++
		return tried < maxTried>>depth
	}
	if v.Kind() == rawjson.String && s.lacks("format", "pattern", "maxLength", "contentEncoding", "contentMediaType") {
		return v
	}
	for key, member := range v.Members() {
		if !namesSomething(key.Text()) && !try(member, s.ofMember(key.Text())) {
			break
		}
	}
	for element := range v.Elements() {
		if s.Get("items").Kind() == rawjson.Array || !try(element, s.at(s.Get("items"))) {
			break
		}
	}
	return longest
}

func namesSomething(key string) bool {
	key = strings.TrimSuffix(strings.ToLower(key), "s")
	return slices.ContainsFunc([]string{"id", "name", "path", "file", "uri", "url", "cursor", "token", "key", "sha", "hash", "type", "blob"},
		func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

// A schema is a part of a JSON Schema. It is read only far enough to be sure
// that an edit keeps a value valid: a server wrote it, and a full validator
// could be made to run for ever. An absent one allows everything.
type schema struct {
	rawjson.Value
	root rawjson.Value
}

func (s schema) at(v rawjson.Value) schema { return schema{v, s.root} }

func (s schema) lacks(keywords ...string) bool {
	for key := range s.Members() {
		if slices.ContainsFunc(keywords, key.Is) {
			return false
		}
	}
	return true
}

// resolved follows references, and the choice between a schema and null. It
// reports whether what it comes to has only keywords whose effect is plain.
func (s schema) resolved() (schema, bool) {
	const maxSteps = 8
	for range maxSteps {
		if s.Kind() == rawjson.False || !s.lacks("allOf", "oneOf", "not", "if", "const", "enum", "$dynamicRef", "dependentSchemas", "dependencies",
			"patternProperties", "unevaluatedProperties", "prefixItems", "contains", "unevaluatedItems") {
			return s, false
		}
		if s.lacks("$ref", "anyOf") {
			return s, true
		}
		next := s.alternative()
		if !next.Present() || !s.lacks("properties", "additionalProperties", "items", "format", "pattern", "maxLength", "maxProperties", "propertyNames") {
			return s, false
		}
		s = s.at(next)
	}
	return s, false
}

// alternative returns the one schema that s stands for, if there is just one.
func (s schema) alternative() (only rawjson.Value) {
	if pointer, local := strings.CutPrefix(s.Get("$ref").Text(), "#/"); local && s.lacks("anyOf") {
		only = s.root
		for name := range strings.SplitSeq(pointer, "/") {
			only = only.Get(name)
		}
		return only
	}
	for choice := range s.Get("anyOf").Elements() {
		switch {
		case choice.Get("type").Is("null"):
		case only.Present() || !s.lacks("$ref"):
			return rawjson.Value{}
		default:
			only = choice
		}
	}
	return only
}

func (s schema) ofMember(name string) schema {
	if own := s.Get("properties").Get(name); own.Present() {
		return s.at(own)
	}
	return s.at(s.Get("additionalProperties"))
}

// allowsMember reports whether an object may have the warning as one more member.
func (s schema) allowsMember() bool {
	s, understood := s.resolved()
	member, memberUnderstood := s.ofMember(warningKey).resolved()
	return understood && memberUnderstood && s.lacks("maxProperties", "propertyNames") &&
		member.lacks("format", "pattern", "maxLength", "minLength") && (member.lacks("type") || member.Get("type").Is("string"))
}

func asError(result, content []byte) []byte {
	v := rawjson.Of(result)
	if v.Get("isError").Kind() == rawjson.True {
		return v.Without("structuredContent").With
	}
	note := TextBlock("grit: the call succeeded, so do not repeat it; it is marked as an error only because its schema has no room for a warning. " +
		"Its structured content is: " + string(content))
	result = rawjson.Splice(result, []rawjson.Edit{v.Get("content").Append(note)})
	return rawjson.With(rawjson.Of(result).Without("structuredContent").With, "isError", []byte("true"))
}
