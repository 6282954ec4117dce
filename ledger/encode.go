package ledger

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// These bounds keep every line under maxLine, even if each byte needs an escape.
const (
	maxText     = 4 << 10
	maxItems    = 100
	maxItem     = 512
	maxUndone   = 200_000
	maxPath     = 64 << 10
	maxFacts    = 256 << 10
	changeBytes = 64 << 10 // of paths in one line
)

// A body is the members of a line that do not depend on its place in the chain,
// each after a comma. An empty one is left out. They are appended one by one,
// since reflection over so many fields took a tenth of a small call's time.
type body []byte

// bodyOf cuts r to the bounds. Its window comes first, where parseOwnLayout looks.
func bodyOf(r *Record, changes []Change, client lineage.Process) body {
	b := make(body, 0, 512+len(r.Arguments.Text)+len(r.Result.Text)+len(r.Facts))
	b.text("window", r.Window)
	b.text("agent", r.Agent)
	b.text("server", r.Server)
	b.text("tool", r.Tool)
	b.text("name", r.Name)
	b.text("detail", r.Detail)
	b.text("decision", string(r.Decision))
	b.text("outcome", string(r.Outcome))
	b.text("step", r.Step)
	b.text("rule", r.Rule)
	b.text("reason", r.Reason)
	b.flag("mutates", r.Mutates)
	b.text("class", r.Class)
	b.flag("allow_network", r.AllowNetwork)
	b.number("undoes", uint64(r.Undoes))
	b.text("policy", r.Policy)
	addList(&b, "command", clipList(r.Command))
	addList(&b, "enforced", clipList(r.Enforced))
	addList(&b, "lacking", clipList(r.Lacking))
	b.excerpt("arguments", r.Arguments)
	b.excerpt("result", r.Result)
	b.number("duration_us", uint64(max(r.Duration.Microseconds(), 0)))
	b.flag("shared", r.Shared)
	b.flag("rolled_back", r.RolledBack)
	addList(&b, "not_covered", clipList(r.NotCovered))
	addList(&b, "findings", each(r.Findings[:min(len(r.Findings), maxItems)], Finding.clipped))
	addList(&b, "changes", each(changes, Change.clipped))

	b.text("client", r.Client)
	if client != (lineage.Process{}) {
		addValue(&b, "client_process", client)
	}
	b.text("conversation", r.Conversation)
	b.number("prompt", uint64(r.Prompt))
	b.text("summary", r.Summary)
	b.text("user", r.User)
	b.text("host", r.Host)
	b.number("approval", uint64(r.Approval))
	b.text("approver", r.Approver)
	addList(&b, "undoes_all", r.UndoesAll)
	b.flag("partial", r.Partial)
	b.number("finishes", uint64(r.Finishes))
	b.text("git_head", r.GitHead)
	b.text("git_branch", r.GitBranch)
	addList(&b, "refs", each(r.Refs[:min(len(r.Refs), maxItems)], RefMove.clipped))
	b.raw("facts", storable(r.Facts))
	return b
}

// plainBody is bodyOf for a record that the ledger writes by itself.
func plainBody(r Record) body { return bodyOf(&r, nil, lineage.Process{}) }

// line returns the whole line, without its ending, but with room for it. The order
// matters at both ends, where parseOwnLayout looks. No member before prev has that
// name, so a line that ends in it is not torn.
func (b body) line(h *header, at time.Time, prev digest) []byte {
	line := append(make(body, 0, len(b)+256), `{"v":1`...)
	line.number("seq", uint64(h.seq))
	line.text("time", at.UTC().Format(time.RFC3339Nano))
	line.text("kind", string(h.kind))
	line.number("writer", h.writer)
	line.number("ref", uint64(h.ref))
	line.number("undo", uint64(h.undo))
	line.number("late", uint64(h.late))
	line = append(line, b...)
	line.text("prev", prev.String())
	return append(line, '}')
}

func (b *body) name(name string) {
	*b = append(append(append(*b, `,"`...), name...), `":`...)
}

func (b *body) text(name, value string) {
	if value != "" {
		b.name(name)
		*b, _ = jsontext.AppendQuote(*b, clip(value)) // it fails only to report a U+FFFD
	}
}

func (b *body) number(name string, value uint64) {
	if value != 0 {
		b.name(name)
		*b = strconv.AppendUint(*b, value, 10)
	}
}

func (b *body) flag(name string, set bool) {
	if set {
		b.raw(name, []byte("true"))
	}
}

func (b *body) raw(name string, value []byte) {
	if len(value) > 0 {
		b.name(name)
		*b = append(*b, value...)
	}
}

func (b *body) excerpt(name string, e Excerpt) {
	if e.Size <= 0 {
		return
	}
	b.name(name)
	start := len(*b)
	b.text("text", e.Text)
	b.number("size", uint64(e.Size))
	b.text("sha256", e.SHA256)
	(*b)[start] = '{' // in the place of the first member's comma
	*b = append(*b, '}')
}

func addList[T any](b *body, name string, items []T) {
	if len(items) > 0 {
		addValue(b, name, items)
	}
}

func addValue[T any](b *body, name string, value T) {
	encoded, _ := json.Marshal(value, json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true)) // text and numbers can always be encoded
	b.raw(name, encoded)
}

// storable returns nil for facts that are too long, or that could make a part of a line pass for a whole record.
func storable(facts []byte) []byte {
	if len(facts) == 0 {
		return nil
	}
	compact := jsontext.Value(slices.Clone(facts))
	if len(facts) > maxFacts || compact.Compact(jsontext.PreserveRawStrings(false)) != nil ||
		bytes.Contains(compact, []byte(`"prev":`)) || bytes.Contains(compact, []byte(`"v":`)) {
		return nil
	}
	return compact
}

// each returns nil for an empty list, which is then left out of the line.
func each[T any](items []T, change func(T) T) (changed []T) {
	for _, item := range items {
		changed = append(changed, change(item))
	}
	return changed
}

func clip(s string) string     { return text.Clip(s, maxText) }
func clipItem(s string) string { return text.Clip(s, maxItem) }

func clipList(items []string) []string {
	if len(items) > maxItems {
		items = append(items[:maxItems:maxItems], fmt.Sprintf("… and %d more", len(items)-maxItems))
	}
	return each(items, clipItem)
}

func (c Change) clipped() Change {
	c.Path, c.Kind = text.Clip(c.Path, maxPath), text.Clip(c.Kind, 16)
	return c
}

func (f Finding) clipped() Finding { return Finding{clipItem(f.Kind), clipItem(f.Rule)} }

func (m RefMove) clipped() RefMove {
	return RefMove{clipItem(m.Ref), clipItem(m.Old), clipItem(m.New)}
}

// linesOfChanges divides changes into runs that each fit a line. There is always one.
func linesOfChanges(changes []Change) (lines [][]Change) {
	start, size := 0, 0
	for i, c := range changes {
		if size > changeBytes {
			lines, start, size = append(lines, changes[start:i]), i, 0
		}
		size += len(c.Path) + 32
	}
	return append(lines, changes[start:])
}
