package wrap

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/internal/state"
)

// A witness tells the steps what neither the policy nor the request can: how the
// disk and the shared state are. For a live call it is the present, which notes
// each answer among the call's facts. For a recorded one it is a replay, which
// answers from those. So the same steps judge both.
type witness interface {
	take(buckets []state.Rate) (*state.Shortage, error)
	pinAccepted() (bool, error)
	label() (state.Label, error)
	checkPath(rules *contain.Rules, q contain.Request) (contain.Result, *contain.Denial)
	staged(repository string, pathspecs []string) ([]string, error)
	readCommands(scripts []string, at shell.Place) shell.Facts
	temp() string

	// is answers a question about a path. Only the present calls find.
	is(q question, path string, find func() bool) bool
}

// A question has yes or no for its answer.
type question string

const (
	committed question = "committed" // git has the file
	folder    question = "folder"
	workplace question = "workplace" // another worktree, or the client's own notes
	marked    question = "marked"    // of the arguments, which carry a redaction marker
)

func (q question) about(path string) string {
	if path == "" {
		return string(q)
	}
	return string(q) + " " + path
}

type present struct{ *decision }

func (p present) take(buckets []state.Rate) (*state.Shortage, error) {
	short, err := p.gate.project.State.Take(buckets...)
	p.facts.Rates = append(p.facts.Rates, bucketNames(buckets)...)
	if short != nil {
		p.facts.Empty = short.Rate.Bucket()
	}
	return short, err
}

func bucketNames(rates []state.Rate) (names []string) {
	for _, rate := range rates {
		names = append(names, rate.Bucket())
	}
	return names
}

func (p present) pinAccepted() (bool, error) {
	accepted, err := p.gate.project.Pins.Accepted(p.gate.name, p.name)
	p.facts.Redefined = err == nil && !accepted
	return accepted, err
}

func (p present) label() (state.Label, error) {
	seen, err := p.gate.label(p.speaker)
	p.facts.Label = &seen
	return seen.Label, err
}

func (p present) checkPath(rules *contain.Rules, q contain.Request) (contain.Result, *contain.Denial) {
	res, denial := rules.Check(q)
	if len(p.facts.Paths) == maxPathFacts {
		p.facts.Partial = true
		return res, denial
	}
	fact := pathFact{
		Given: q.Path, Write: q.Access == contain.Write, Rewrite: q.Rewrite,
		Resolved: res.Paths, Aliases: res.Aliases, Sent: res.Forward, Below: res.Below, MoreBelow: res.MoreBelow,
	}
	if !filepath.IsAbs(q.Path) && !slices.Equal(q.Bases, []string{p.startOf(p.rules.server.Base)}) {
		fact.From = q.Bases
	}
	if denial != nil && denial.Kind == contain.Unresolved {
		fact.Unresolved = denial.Reason
	}
	// A call that has waited for its turn is checked twice, and so is one that several layers judge.
	if !slices.ContainsFunc(p.facts.Paths, fact.repeats) {
		p.facts.Paths = append(p.facts.Paths, fact)
	}
	return res, denial
}

func (p present) staged(repository string, pathspecs []string) ([]string, error) {
	names, err := p.wouldStage(repository, pathspecs)
	if err == nil {
		p.facts.Staged = append([]string{}, names...)
	}
	return names, err
}

func (p present) readCommands(scripts []string, at shell.Place) shell.Facts {
	found := shell.ReadAll(scripts, at)
	p.facts.Shell = &shellFacts{Arguments: p.tool.CommandArguments, Facts: found, at: at}
	return found
}

func (p present) temp() string {
	p.facts.Temp = os.TempDir()
	return p.facts.Temp
}

func (p present) is(q question, path string, find func() bool) bool {
	answer := find()
	if q == marked && !answer { // That is so of nearly every write, and goes without saying.
		return false
	}
	if p.facts.Answers == nil {
		p.facts.Answers = map[string]bool{}
	}
	p.facts.Answers[q.about(path)] = answer
	return answer
}
