package report

import (
	"time"

	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/ledger"
)

// A section is a prompt with its calls, or a run of calls or of rollbacks that have no prompt.
type section struct {
	Prompt    ledger.ID
	Text      string
	Client    string
	Time      time.Time
	Rollbacks bool
	Open      bool

	Calls, Stopped int
	Added, Removed int
	Undone         bool // every call that changed a file is undone
	PartlyUndone   bool

	standing bool
	parts    []part
}

// A part is some rendered rows in the temporary file.
type part struct{ offset, size int64 }

func (s *section) extend(offset, size int64) {
	if last := len(s.parts) - 1; last >= 0 && s.parts[last].offset+s.parts[last].size == offset {
		s.parts[last].size += size
	} else {
		s.parts = append(s.parts, part{offset, size})
	}
}

func (s *section) count(e history.Entry, w row) {
	s.Calls++
	s.Added += w.Added
	s.Removed += w.Removed
	if e.Outcome == ledger.Denied || e.Outcome == ledger.Refused || e.Outcome == ledger.Held {
		s.Stopped++
	}
	if len(e.Changes) > 0 && !s.Rollbacks {
		some := s.Undone || s.PartlyUndone || e.UndoneBy != 0 || e.PartlyUndone
		s.standing = s.standing || e.UndoneBy == 0
		s.Undone, s.PartlyUndone = some && !s.standing, some && s.standing
	}
}

func (r *Report) newSection(s *section) *section {
	r.sections = append(r.sections, s)
	r.budget.used += rowSize + int64(sizeOf(s.Text)+sizeOf(s.Client))
	return s
}

func (r *Report) promptSection(prompt history.Entry) *section {
	s := &section{Prompt: prompt.ID, Text: r.words(prompt.Summary, 1000), Client: r.words(prompt.Client, 40), Time: prompt.Time}
	r.byPrompt[prompt.ID] = s
	return r.newSection(s)
}

func (r *Report) sectionOf(e history.Entry) *section {
	if s := r.byPrompt[e.Prompt]; s != nil {
		return s
	}
	if e.Prompt != 0 { // it began before the range did
		r.Prompts++
		return r.promptSection(r.log.Prompt(e.Prompt))
	}
	isRollback := e.Kind == ledger.KindRollback
	if last := len(r.sections) - 1; last >= 0 && r.sections[last].Prompt == 0 && r.sections[last].Rollbacks == isRollback {
		return r.sections[last]
	}
	return r.newSection(&section{Time: e.Time, Rollbacks: isRollback})
}
