package ledger

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/text"
)

// These bounds keep every line under maxLine, even if each byte needs an escape.
const (
	maxText     = 4 << 10
	maxItems    = 100
	maxItem     = 512
	maxPath     = 64 << 10
	changeBytes = 64 << 10 // of paths in one line
)

// fields is a run of JSON members, each with a comma before it.
type fields []byte

func (f fields) key(name string) fields {
	return append(append(append(f, `,"`...), name...), `":`...)
}

func (f fields) quote(s string, limit int) fields {
	f, _ = jsontext.AppendQuote(f, text.Clip(s, limit)) // the error only reports a U+FFFD
	return f
}

func (f fields) text(name, s string) fields {
	if s == "" {
		return f
	}
	return f.key(name).quote(s, maxText)
}

func (f fields) number(name string, n uint64) fields {
	if n == 0 {
		return f
	}
	return strconv.AppendUint(f.key(name), n, 10)
}

func (f fields) flag(name string, set bool) fields {
	if !set {
		return f
	}
	return append(f.key(name), "true"...)
}

func (f fields) excerpt(name string, e Excerpt) fields {
	if e.Size == 0 {
		return f
	}
	f = append(f.key(name), `{"text":`...).quote(e.Text, maxText)
	return append(f.number("size", uint64(e.Size)).text("sha256", e.SHA256), '}')
}

func list[T any](f fields, name string, items []T, one func(fields, T) fields) fields {
	if len(items) == 0 {
		return f
	}
	f = append(f.key(name), '[')
	for _, item := range items {
		f = append(one(f, item), ',')
	}
	f[len(f)-1] = ']'
	return f
}

func (f fields) texts(name string, items []string) fields {
	if len(items) > maxItems {
		items = append(items[:maxItems:maxItems], fmt.Sprintf("… and %d more", len(items)-maxItems))
	}
	return list(f, name, items, func(f fields, s string) fields { return f.quote(s, maxItem) })
}

func (f fields) change(c Change) fields {
	f = append(f, `{"path":`...).quote(c.Path, maxPath)
	return append(f.text("kind", text.Clip(c.Kind, 16)).flag("stray", c.Stray), '}')
}

func (f fields) finding(n Finding) fields {
	f = append(f, `{"kind":`...).quote(n.Kind, maxItem)
	return append(f.key("rule").quote(n.Rule, maxItem), '}')
}

// record appends what does not depend on r's place in the chain. The window
// comes first, where parseHeader looks for it.
func (f fields) record(r *Record, changes []Change) fields {
	f = f.text("window", r.Window).text("agent", r.Agent).text("server", r.Server).text("tool", r.Tool).
		text("name", r.Name).text("detail", r.Detail).
		text("decision", string(r.Decision)).text("outcome", string(r.Outcome)).
		text("step", r.Step).text("rule", r.Rule).text("reason", r.Reason).
		flag("mutates", r.Mutates).text("class", r.Class).flag("allow_network", r.AllowNetwork).
		number("undoes", uint64(r.Undoes)).text("policy", r.Policy).
		texts("command", r.Command).texts("enforced", r.Enforced).texts("lacking", r.Lacking).
		excerpt("arguments", r.Arguments).excerpt("result", r.Result).
		number("duration_us", uint64(max(r.Duration.Microseconds(), 0))).
		flag("shared", r.Shared).flag("rolled_back", r.RolledBack).texts("not_covered", r.NotCovered)
	f = list(f, "findings", r.Findings[:min(len(r.Findings), maxItems)], fields.finding)
	return list(f, "changes", changes, fields.change)
}

// lineOfChanges divides changes into those that fit one line, and the rest.
func lineOfChanges(changes []Change) (first, rest []Change) {
	size := 0
	for i, c := range changes {
		if size > changeBytes {
			return changes[:i], changes[i:]
		}
		size += len(c.Path) + 32
	}
	return changes, nil
}

// line appends a whole line, without its ending. prev comes last, and no member
// before it has that name, so a line that ends in it is not torn.
func (f fields) line(h *header, at time.Time, body fields, prev digest) fields {
	f = append(f, `{"v":1`...).number("seq", uint64(h.seq))
	f = at.UTC().AppendFormat(append(f, `,"time":"`...), time.RFC3339Nano)
	f = append(append(append(f, `","kind":"`...), h.kind...), '"')
	f = f.number("writer", h.writer).number("ref", uint64(h.ref)).number("undo", uint64(h.undo)).number("late", uint64(h.late))
	f = append(append(f, body...), prevKey...)
	return append(hex.AppendEncode(f, prev[:]), `"}`...)
}
