// Package argpath finds the arguments of a call that a policy speaks of, and
// the words of a hook's command that may be paths.
//
// A selector is a chain of keys, such as "path" or "files[].name". A list is
// entered wherever one is met, so "[]" only documents it. A null is absent.
//
// Some servers parse a string as JSON when they want a list or an object, so
// a selected string that holds JSON counts both as itself and as what it holds.
package argpath

import (
	"errors"
	"fmt"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// Limits on the work that one call can cause.
const (
	maxValues = 10_000
	maxScan   = 512 << 20
)

// A Value is a string in a call's arguments.
type Value struct {
	Text string

	// Start and End are the offsets of the JSON string that is, or holds, Text.
	Start, End int

	// Rewrite is set if those bytes may be replaced by another form of Text:
	// the value was selected, and neither holds JSON nor is held in a string.
	Rewrite bool
}

// Valid reports whether selector is well formed.
func Valid(selector string) bool {
	for key := range strings.SplitSeq(selector, ".") {
		key = bare(key)
		if key == "" || strings.ContainsAny(key, "[]*") {
			return false
		}
	}
	return true
}

func bare(key string) string {
	for strings.HasSuffix(key, "[]") {
		key = key[:len(key)-2]
	}
	return key
}

// Select returns the strings that selectors name in the object args, each
// once. It is an error if one is not text, or if a key differs from a selected
// one only in letter case.
func Select(args rawjson.Value, selectors ...string) ([]Value, error) {
	var f finder
	for _, selector := range selectors {
		if err := f.pick(args, place{name: selector}, selector); err != nil {
			return nil, err
		}
	}
	if len(selectors) < 2 {
		return f.found, nil
	}
	// Two edits of the same bytes could not both be made.
	seen, once := map[int]bool{}, f.found[:0]
	for _, v := range f.found {
		if !v.Rewrite || !seen[v.Start] {
			once = append(once, v)
		}
		seen[v.Start] = true
	}
	return once, nil
}

// Texts is Select for an argument whose strings are never JSON, such as a shell
// command, which may well start with a bracket.
func Texts(args rawjson.Value, selector string) ([]string, error) {
	f := finder{literal: true}
	if err := f.pick(args, place{name: selector}, selector); err != nil {
		return nil, err
	}
	var texts []string
	for _, v := range f.found {
		texts = append(texts, v.Text)
	}
	return texts, nil
}

type finder struct {
	found   []Value
	scanned int
	literal bool // a selected string is not opened
}

// A place is how a walk came to a value.
type place struct {
	name   string
	holder rawjson.Value // the outermost string that the value is held in, if any
}

// enter counts v's bytes, which are read again for each level that holds them.
func (f *finder) enter(v rawjson.Value) error {
	f.scanned += v.End - v.Start
	if f.scanned > maxScan {
		return hint.With(errors.New("the arguments are too large and deeply nested to search"), "split the call into smaller ones")
	}
	return nil
}

// open returns the list or object that the string v holds, if it holds one.
func (p place) open(v rawjson.Value, text string) (rawjson.Value, place, error) {
	// With no quotation mark it holds no string, so "[id]" is just a name.
	text = strings.TrimSpace(text)
	if !strings.Contains(text, `"`) || text[0] != '[' && text[0] != '{' {
		return rawjson.Value{}, p, nil
	}
	inner, err := rawjson.Parse([]byte(text))
	if err != nil {
		return inner, p, hint.With(fmt.Errorf("argument %q holds JSON that servers could read in different ways", p.name),
			"send the list or object itself, not in a string")
	}
	if p.holder.Kind() == rawjson.Absent {
		p.holder = v
	}
	return inner, p, nil
}

func (f *finder) add(v rawjson.Value, p place, text string, rewrite bool) error {
	if len(f.found) == maxValues {
		return hint.With(fmt.Errorf("the call has over %d values to check", maxValues), "split it into smaller calls")
	}
	if p.holder.Kind() != rawjson.Absent {
		v, rewrite = p.holder, false
	}
	f.found = append(f.found, Value{text, v.Start, v.End, rewrite})
	return nil
}

// pick follows what is left of a selector from v.
func (f *finder) pick(v rawjson.Value, p place, rest string) error {
	if err := f.enter(v); err != nil {
		return err
	}
	switch kind := v.Kind(); {
	case kind == rawjson.Absent || kind == rawjson.Null:
		return nil
	case kind == rawjson.Array:
		for element := range v.Elements() {
			if err := f.pick(element, p, rest); err != nil {
				return err
			}
		}
		return nil
	case kind == rawjson.Object && rest != "":
		return f.pickMembers(v, p, rest)
	case kind == rawjson.String && f.literal && rest == "":
		return f.add(v, p, v.Text(), false)
	case kind == rawjson.String:
		text := v.Text()
		inner, held, err := p.open(v, text)
		plain := inner.Kind() == rawjson.Absent
		// A string where an object was expected may be the short form of it.
		if err == nil && (rest == "" || plain) {
			err = f.add(v, p, text, plain && rest == "")
		}
		if err != nil {
			return err
		}
		return f.pick(inner, held, rest)
	}
	return notText(p.name)
}

func (f *finder) pickMembers(object rawjson.Value, p place, selector string) error {
	first, rest, _ := strings.Cut(selector, ".")
	for key, member := range object.Members() {
		name, want, rest := key.Text(), bare(first), rest
		if !strings.EqualFold(name, want) {
			want, rest = bare(selector), "" // a key may have dots of its own
		}
		if !strings.EqualFold(name, want) {
			continue
		}
		if name != want {
			return hint.With(fmt.Errorf("argument %q differs from %q only in letter case", name, want), "spell it %q", want)
		}
		if err := f.pick(member, p, rest); err != nil {
			return err
		}
	}
	return nil
}

func notText(name string) error {
	return hint.With(fmt.Errorf("argument %.100q is not text", name), "send a string, or a list of strings")
}
