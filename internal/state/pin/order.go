package pin

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/jsonfile"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// In a JSON schema these keywords hold sets, which some servers list in another order at each start.
var setKeywords = []string{"required", "enum", "type"}

func hashed(text []byte) definition {
	sum := sha256.Sum256(text)
	return definition{"sha256:" + hex.EncodeToString(sum[:]), string(text)}
}

// sorted returns d with each set in its schemas in one order.
func (d definition) sorted() definition {
	const maxDepth = 32 // each level reads all that is below it again
	text := []byte(d.Text)
	var edits []rawjson.Edit
	var walk func(v rawjson.Value, depth int)
	walk = func(v rawjson.Value, depth int) {
		if depth > maxDepth {
			return
		}
		for element := range v.Elements() {
			walk(element, depth+1)
		}
		for key, member := range v.Members() {
			switch {
			case member.Kind() == rawjson.Array && slices.ContainsFunc(setKeywords, key.Is):
				edits = append(edits, member.Replace(sortedList(member)))
			case depth > 0 || key.Is("inputSchema") || key.Is("outputSchema"):
				walk(member, depth+1)
			}
		}
	}
	walk(rawjson.Of(text), 0)
	return hashed(rawjson.Splice(text, edits))
}

func sortedList(list rawjson.Value) []byte {
	var elements [][]byte
	for element := range list.Elements() {
		elements = append(elements, element.Bytes())
	}
	slices.SortFunc(elements, bytes.Compare)
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// hashes returns the pins that accept d: its sorted form's, which accepts it
// in any order, and its own, which is the only one that the first release knows.
func (d definition) hashes() []string {
	sorted := d.sorted()
	if sorted.Text == d.Text {
		return []string{d.Hash}
	}
	return slices.Sorted(slices.Values([]string{d.Hash, sorted.Hash}))
}

// pinnedForm returns the form of d that is among pins, if it differs from d
// only in order, and otherwise d. known is the accepted definition last listed,
// which is all that can tell this of a pin that the first release made.
func pinnedForm(d definition, pins []string, known definition) definition {
	if slices.Contains(pins, d.Hash) {
		return d
	}
	switch sorted := d.sorted(); {
	case slices.Contains(pins, sorted.Hash):
		return sorted
	case slices.Contains(pins, known.Hash) && known.sorted() == sorted:
		return known
	}
	return d
}

// Readable lays a definition out for a diff that shows only what has changed:
// its sets are in one order, and a long text has a line for each sentence.
func Readable(text string) string {
	const longLine = 100
	var b strings.Builder
	for line := range strings.Lines(jsonfile.Indented([]byte(definition{Text: text}.sorted().Text)) + "\n") {
		if len(line) > longLine {
			next := "\n" + line[:len(line)-len(strings.TrimLeft(line, " "))] + "    "
			line = strings.NewReplacer(`\\`, `\\`, `\n`, `\n`+next, ". ", ". "+next).Replace(line)
		}
		b.WriteString(line)
	}
	return b.String()
}
