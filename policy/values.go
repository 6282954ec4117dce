package policy

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/period"
	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// A decoder reads typed values from nodes, and keeps the first error. After
// one, what its methods return does not matter.
type decoder struct {
	options Options
	err     error

	// These are set only while a whole file is read.
	layer  *layer
	loader *loader
}

func (d *decoder) abs(path string) string {
	return pathglob.Abs(path, d.options.Root, d.options.Home)
}

func (d *decoder) fail(n *node, problem, advice string, args ...any) {
	if d.err == nil {
		d.err = hint.With(fmt.Errorf("%s: %s", n.Place(), problem), advice, args...)
	}
}

func (d *decoder) is(n *node, kind tomltree.Kind, what, example string) bool {
	if n.Kind != kind {
		d.fail(n, fmt.Sprintf("%q must be %s", n.Key, what), "write it like %s = %s", n.Key, example)
	}
	return n.Kind == kind
}

// keys maps each key that a table may have to what reads its value.
type keys map[string]func(*node)

func (d *decoder) table(n *node, known keys) {
	for _, member := range d.entries(n) {
		if read, ok := known[member.Key]; ok {
			read(member)
			continue
		}
		problem := fmt.Sprintf("unknown key %q", member.Key)
		if home := homeOf(member.Key); home != "" {
			d.fail(member, problem, "%s belongs %s", member.Key, home)
		}
		words := slices.Sorted(maps.Keys(known))
		if member.Kind == tomltree.Table && n.Line == member.Line && nearest(member.Key, words) == "" {
			d.fail(member, problem, "if %s.%s is one name, put it in quotes; else use one of: %s", n.Key, member.Key, strings.Join(words, ", "))
		}
		d.unknown(member, problem, member.Key, words)
	}
}

// homeOf places the keys that are most often put under the wrong heading.
func homeOf(key string) string {
	switch key {
	case "version", "read_only", "unprotect", "require_token", "cedar", "prompts", "notify":
		return "at the top of the file, above the first [heading]"
	case "allow", "deny":
		return "at the top of the file, above the first [heading], or under [servers.NAME.tools.TOOL]"
	case "action", "mutates", "paths", "allow_network", "command_argument":
		return "under [servers.NAME.tools.TOOL] or [servers.NAME.defaults]"
	case "profile", "sandbox", "pin", "secret_env":
		return "directly under [servers.NAME]"
	}
	return ""
}

func (d *decoder) unknown(n *node, problem, word string, known []string) {
	if likely := nearest(word, known); likely != "" {
		d.fail(n, problem, "did you mean %q?", likely)
	}
	d.fail(n, problem, "use one of: %s", strings.Join(known, ", "))
}

// nearest returns the known word that word is most likely a slip for, or "".
func nearest(word string, known []string) string {
	if len(word) > 64 {
		return ""
	}
	word = strings.ToLower(word)
	best, least := "", len(word)/3+2
	for _, k := range known {
		if cost := distance(word, strings.ToLower(k)); cost < least {
			best, least = k, cost
		}
	}
	return best
}

// distance counts the insertions, deletions and replacements from a to b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func (d *decoder) entries(n *node) []*node {
	if !d.is(n, tomltree.Table, "a table", "{ key = value }") {
		return nil
	}
	return n.Children
}

func (d *decoder) text(n *node) string {
	if d.is(n, tomltree.String, "text", `"text"`) && (n.Text == "" || strings.ContainsRune(n.Text, 0)) {
		d.fail(n, fmt.Sprintf("%q has a value that is empty or holds a NUL", n.Key), "give it a value, or remove it")
	}
	return n.Text
}

func (d *decoder) boolean(n *node) bool {
	return d.is(n, tomltree.Bool, "true or false, without quotes", "true") && n.Text == "true"
}

func (d *decoder) count(n *node) int {
	i, err := strconv.ParseInt(n.Text, 0, 0)
	if d.is(n, tomltree.Integer, "a whole number, without quotes", "1") && (err != nil || i <= 0) {
		d.fail(n, fmt.Sprintf("%q must be above zero", n.Key), "give it a larger value, or remove it")
	}
	return int(i)
}

func choice[T ~string](d *decoder, n *node, choices ...T) T {
	if n.Kind != tomltree.String || !slices.Contains(choices, T(n.Text)) {
		var known []string
		for _, c := range choices {
			known = append(known, string(c))
		}
		d.unknown(n, fmt.Sprintf("unknown value %q for %s", n.Text, n.Key), n.Text, known)
	}
	return T(n.Text)
}

// list reads each element of a list. The result is never nil, so that an empty
// list can be told from an absent one.
func list[T any](d *decoder, n *node, read func(*node) T) []T {
	values := []T{}
	if d.is(n, tomltree.Array, "a list", fmt.Sprintf("[%q]", n.Text)) {
		for _, element := range n.Children {
			values = append(values, read(element))
		}
	}
	return values
}

func (d *decoder) glob(n *node) string {
	d.checkGlob(n, d.text(n))
	return n.Text
}

func (d *decoder) checkGlob(n *node, glob string) {
	if err := pathglob.Check(glob); err != nil {
		d.fail(n, fmt.Sprintf("%.200q %v", glob, err), "%s", hint.Of(err))
	}
}

// path reads a path that is to be taken as written, apart from a leading "~/".
func (d *decoder) path(n *node) string {
	if path := d.text(n); strings.HasPrefix(path, "$") || strings.HasPrefix(path, "~") && path != "~" && path[1] != '/' {
		d.fail(n, fmt.Sprintf("%q is not expanded", path), `write "~/" for the home folder, or "./" before a name that really starts so`)
	}
	return n.Text
}

func (d *decoder) root(n *node) string {
	if strings.ContainsAny(n.Text, "*?") {
		d.fail(n, fmt.Sprintf("%s takes plain paths, and %q is a glob", n.Key, n.Text), "name the folder; all that is below it is covered")
	}
	return d.abs(d.path(n))
}

func (d *decoder) roots(n *node) Roots {
	return Roots{list(d, n, d.root), n.Place()}
}

// pattern refuses what would be read as a rule that matches nothing.
func (d *decoder) pattern(n *node) Pattern {
	if strings.HasPrefix(d.path(n), "!") {
		d.fail(n, fmt.Sprintf("%s has no exceptions, so %q would match nothing", n.Key, n.Text), `remove it, or write "./" before a name that really starts so`)
	}
	return Pattern{d.glob(n), n.Place()}
}

func (d *decoder) size(n *node) int64 {
	units := map[string]float64{
		"": 1, "B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12,
		"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40,
	}
	unit := strings.TrimLeft(n.Text, "0123456789._")
	number, err := strconv.ParseFloat(strings.TrimSuffix(n.Text, unit), 64)
	bytes := number * units[strings.TrimSpace(unit)]
	if err != nil || bytes < 1 || bytes >= math.MaxInt64 || n.Kind == tomltree.Float {
		d.fail(n, fmt.Sprintf("%q is not a size", n.Text), `write it like %s = "8MiB", in B, KiB, MiB, GiB, TiB, KB, MB, GB or TB`, n.Key)
	}
	return int64(bytes)
}

func (d *decoder) duration(n *node) time.Duration {
	length, ok := period.Parse(n.Text)
	if !ok {
		d.fail(n, fmt.Sprintf("%q is not a length of time", n.Text), `write it like %s = "30s", in ms, s, m, h or d`, n.Key)
	}
	return length
}

func (d *decoder) rate(n *node) Rate {
	number, length, _ := strings.Cut(n.Text, "/")
	if len(length) == 1 && length > "9" {
		length = "1" + length
	}
	calls, err := strconv.Atoi(number)
	per, ok := period.Parse(length)
	if err != nil || calls <= 0 || !ok {
		d.fail(n, fmt.Sprintf("%q is not a rate", n.Text), `write it like rate = "60/1m": calls, then a length of time`)
	}
	return Rate{calls, per, n.Place()}
}
