package ledger

import (
	"bytes"
	"fmt"
	"slices"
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

// A layout is a line as it is written. The order matters at both ends, where
// parseOwnLayout looks: the members up to window come first, and prev comes last.
// No member before it has that name, so a line that ends in it is not torn.
type layout struct {
	V      int       `json:"v"`
	Seq    ID        `json:"seq"`
	Time   time.Time `json:"time"`
	Kind   Kind      `json:"kind"`
	Writer uint64    `json:"writer"`
	Ref    ID        `json:"ref"`
	Undo   ID        `json:"undo"`
	Late   ID        `json:"late"`
	Window string    `json:"window"`

	Agent        string    `json:"agent"`
	Server       string    `json:"server"`
	Tool         string    `json:"tool"`
	Name         string    `json:"name"`
	Detail       string    `json:"detail"`
	Decision     string    `json:"decision"`
	Outcome      string    `json:"outcome"`
	Step         string    `json:"step"`
	Rule         string    `json:"rule"`
	Reason       string    `json:"reason"`
	Mutates      bool      `json:"mutates"`
	Class        string    `json:"class"`
	AllowNetwork bool      `json:"allow_network"`
	Undoes       ID        `json:"undoes"`
	Policy       string    `json:"policy"`
	Command      []string  `json:"command"`
	Enforced     []string  `json:"enforced"`
	Lacking      []string  `json:"lacking"`
	Arguments    Excerpt   `json:"arguments"`
	Result       Excerpt   `json:"result"`
	Micros       int64     `json:"duration_us"`
	Shared       bool      `json:"shared"`
	RolledBack   bool      `json:"rolled_back"`
	NotCovered   []string  `json:"not_covered"`
	Findings     []Finding `json:"findings"`
	Changes      []Change  `json:"changes"`

	Client       string          `json:"client"`
	Process      lineage.Process `json:"client_process"`
	Conversation string          `json:"conversation"`
	Prompt       ID              `json:"prompt"`
	Summary      string          `json:"summary"`
	User         string          `json:"user"`
	Host         string          `json:"host"`
	Approval     ID              `json:"approval"`
	Approver     string          `json:"approver"`
	UndoesAll    []ID            `json:"undoes_all,omitempty"`
	Partial      bool            `json:"partial"`
	Finishes     ID              `json:"finishes"`
	GitHead      string          `json:"git_head"`
	GitBranch    string          `json:"git_branch"`
	Refs         []RefMove       `json:"refs"`
	Facts        jsontext.Value  `json:"facts"`

	Lines []string `json:"lines"`
	From  ID       `json:"from"`
	To    ID       `json:"to"`

	Prev string `json:"prev"`
}

// layOut returns what does not depend on r's place in the chain, cut to the bounds.
func layOut(r *Record, changes []Change) *layout {
	return &layout{
		Window:       clip(r.Window),
		Agent:        clip(r.Agent),
		Server:       clip(r.Server),
		Tool:         clip(r.Tool),
		Name:         clip(r.Name),
		Detail:       clip(r.Detail),
		Decision:     clip(string(r.Decision)),
		Outcome:      clip(string(r.Outcome)),
		Step:         clip(r.Step),
		Rule:         clip(r.Rule),
		Reason:       clip(r.Reason),
		Mutates:      r.Mutates,
		Class:        clip(r.Class),
		AllowNetwork: r.AllowNetwork,
		Undoes:       r.Undoes,
		Policy:       clip(r.Policy),
		Command:      clipList(r.Command),
		Enforced:     clipList(r.Enforced),
		Lacking:      clipList(r.Lacking),
		Arguments:    r.Arguments.clipped(),
		Result:       r.Result.clipped(),
		Micros:       max(r.Duration.Microseconds(), 0),
		Shared:       r.Shared,
		RolledBack:   r.RolledBack,
		NotCovered:   clipList(r.NotCovered),
		Findings:     each(r.Findings[:min(len(r.Findings), maxItems)], Finding.clipped),
		Changes:      each(changes, Change.clipped),

		Client:       clip(r.Client),
		Conversation: clip(r.Conversation),
		Prompt:       r.Prompt,
		Summary:      clip(r.Summary),
		User:         clip(r.User),
		Host:         clip(r.Host),
		Approval:     r.Approval,
		Approver:     clip(r.Approver),
		UndoesAll:    r.UndoesAll,
		Partial:      r.Partial,
		Finishes:     r.Finishes,
		GitHead:      clip(r.GitHead),
		GitBranch:    clip(r.GitBranch),
		Refs:         each(r.Refs[:min(len(r.Refs), maxItems)], RefMove.clipped),
		Facts:        storable(r.Facts),
	}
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

// encode returns the whole line, without its ending.
func (l *layout) encode(h *header, at time.Time, prev digest) ([]byte, error) {
	l.V, l.Time, l.Prev = 1, at.UTC(), prev.String()
	l.Seq, l.Kind, l.Writer, l.Ref, l.Undo, l.Late = h.seq, h.kind, h.writer, h.ref, h.undo, h.late
	return json.Marshal(l, json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true))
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

func (e Excerpt) clipped() Excerpt {
	if e.Size == 0 {
		return Excerpt{}
	}
	return Excerpt{clip(e.Text), e.Size, clip(e.SHA256)}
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
