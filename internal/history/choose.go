package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/history/repo"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/snap"
)

// ErrNothing means that no change is left to take back.
var ErrNothing = errors.New("there is nothing to undo")

// A Choice says which calls a diff or an undo is about.
type Choice struct {
	Range Range // if zero, the newest prompt, or call without one, whose changes stand
	Paths Paths

	// Conversation is set if an agent asks. Only that conversation's calls then count.
	Conversation string

	// LeftOpen has the running calls that a dry run passes over, since the undo itself would end them.
	LeftOpen []ledger.ID

	// Pick chooses among the prompts of conversations that overlapped, the newest first.
	Pick func(prompts []*ledger.Call) (int, error)

	// PassedOver is told of each prompt or call that only made or rewrote files that git ignores.
	PassedOver func(*ledger.Call)
}

// A Selection is the calls that were chosen, with their changes that still stand.
type Selection struct {
	Prompt  *ledger.Call   // if they are one prompt's
	Entries []*ledger.Call // oldest first

	changes   changes
	undone    changes // those that a rollback has taken back already
	uncovered []snap.Note
	running   *ledger.Call // a call of theirs that has not ended
}

// Name says what was selected: "prompt 12", "call 14" or "calls 14..20".
func (s *Selection) Name() string {
	first, last := s.Entries[0], s.Entries[len(s.Entries)-1]
	switch {
	case s.Prompt != nil:
		return Title(s.Prompt)
	case first != last && first.Kind == ledger.KindCall:
		return fmt.Sprintf("calls %d..%d", first.ID, last.ID)
	case last.Kind == ledger.KindRollback:
		return fmt.Sprintf("%s %d", cmp.Or(last.Name, "rollback"), last.ID)
	case last.Outcome == ledger.Outside:
		return fmt.Sprintf("outside change %d", last.ID)
	}
	return fmt.Sprintf("call %d", last.ID)
}

// A chooser reads the entries that have snapshots, newest first, and no further back than it must.
type chooser struct {
	Choice
	ctx       context.Context
	project   *project.Project
	undone    *reversals
	onlyLooks bool

	next   func() (*ledger.Call, error, bool)
	stop   func()
	oldest ledger.ID // of the entries read; 0 once there are no more
	groups []*group  // by their newest call, newest first
}

// A group is the calls of one prompt, or one call that has no prompt.
type group struct {
	id           ledger.ID
	isPrompt     bool
	conversation string
	calls        []*ledger.Call // newest first
}

func newChooser(ctx context.Context, p *project.Project, choice Choice) *chooser {
	c := &chooser{Choice: choice, ctx: ctx, project: p, undone: newReversals(), oldest: noEnd}
	c.next, c.stop = iter.Pull2(p.Chain().NewestWithWindows())
	return c
}

// read returns the next entry, or nil at the end.
func (c *chooser) read() (*ledger.Call, error) {
	entry, err, more := c.next()
	if !more || err != nil {
		c.oldest = 0
		return nil, err
	}
	c.oldest = entry.ID
	if entry.Kind == ledger.KindRollback {
		c.undone.add(entry)
	}
	return entry, nil
}

func (c *chooser) inRange() (*Selection, error) {
	s, err := c.Range.resolve(c.project.Chain())
	if err != nil {
		return nil, err
	}
	var entries []*ledger.Call
	for c.oldest > s.from {
		entry, err := c.read()
		if err != nil {
			return nil, err
		}
		if entry != nil && s.takes(entry) && c.worthTaking(entry) && c.mayTake(entry) {
			entries = append(entries, entry)
		}
	}
	// An outside change is not among the entries read, and nor is one of a chain that was set aside.
	if s.single && entries == nil && c.worthTaking(s.entry) && c.mayTake(s.entry) {
		entries = append(entries, s.entry)
	}
	selection, err := c.selection(entries)
	if err == nil && s.single && s.endsPrompt {
		selection.Prompt = s.entry
	}
	return selection, err
}

func (c *chooser) worthTaking(entry *ledger.Call) bool {
	return mayHaveChanged(entry, c.Paths) || entry.Window != "" && entry.Outcome == ledger.Running && !slices.Contains(c.LeftOpen, entry.ID)
}

// selection takes entries newest first.
func (c *chooser) selection(entries []*ledger.Call) (*Selection, error) {
	s := &Selection{}
	for _, entry := range slices.Backward(entries) {
		if entry.Outcome == ledger.Running {
			s.running = entry
			continue
		}
		found, uncovered, err := measured(c.ctx, c.project, entry, c.Paths)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			s.Entries, s.uncovered = append(s.Entries, entry), append(s.uncovered, uncovered...)
		}
		state := c.undone.entry(entry)
		for _, change := range found {
			if (state.UndoneBy != 0 || state.PartlyUndone) && c.undone.at(entry, recordedPath(c.project, change.Path)) != 0 {
				s.undone = append(s.undone, change)
			} else {
				s.changes = append(s.changes, change)
			}
		}
	}
	return s, nil
}

// readGroups reads on until the groups have every call after an id, and there is at least one group.
func (c *chooser) readGroups(after ledger.ID) error {
	for c.oldest > after || c.oldest > 0 && len(c.groups) == 0 {
		entry, err := c.read()
		if err != nil || entry == nil {
			return err
		}
		switch {
		case entry.Kind != ledger.KindCall, !c.worthTaking(entry), !c.isCallers(entry):
		case c.undone.entry(entry).UndoneBy == 0:
			c.addToGroup(entry)
		}
	}
	return nil
}

func (c *chooser) isCallers(entry *ledger.Call) bool {
	return c.Conversation == "" || entry.Conversation == c.Conversation
}

// mayTake is isCallers for a range. An agent may look at anything, but undo only its own work.
func (c *chooser) mayTake(entry *ledger.Call) bool { return c.onlyLooks || c.isCallers(entry) }

func (c *chooser) addToGroup(call *ledger.Call) {
	id := cmp.Or(call.Prompt, call.ID)
	i := slices.IndexFunc(c.groups, func(g *group) bool { return g.id == id })
	if i < 0 {
		i, c.groups = len(c.groups), append(c.groups, &group{id: id, isPrompt: call.Prompt != 0, conversation: call.Conversation})
	}
	c.groups[i].calls = append(c.groups[i].calls, call)
}

// newest returns the prompt or call with the latest change that stands.
func (c *chooser) newest() (*Selection, error) {
	for {
		if err := c.readGroups(noEnd); err != nil {
			return nil, err
		}
		if len(c.groups) == 0 {
			return nil, c.nothing()
		}
		s, err := c.take(c.groups[0])
		if s != nil || err != nil {
			return s, err
		}
	}
}

func (c *chooser) nothing() error {
	switch {
	case c.Conversation != "":
		return hint.With(fmt.Errorf("%w: no change of this conversation stands", ErrNothing), "`grit log` lists the other conversations' prompts; a person can undo those")
	case !c.Paths.All():
		return hint.With(fmt.Errorf("%w at that path", ErrNothing), "`grit log PATH` lists what changed it")
	}
	return hint.With(ErrNothing, "`grit log` shows what each call changed, and what is undone already")
}

// take removes the newest prompt of g's conversation from the groups. That need
// not be g, whose subagent may have worked on after the next prompt began. It
// returns nil if there is nothing in that prompt to take back.
func (c *chooser) take(g *group) (*Selection, error) {
	if err := c.readGroups(g.id); err != nil {
		return nil, err
	}
	for _, other := range c.groups {
		if g.isPrompt && other.isPrompt && other.conversation == g.conversation && other.id > g.id {
			g = other
		}
	}
	c.groups = slices.DeleteFunc(c.groups, func(other *group) bool { return other == g })
	s, err := c.selection(g.calls)
	if err != nil {
		return nil, err
	}
	net := s.changes.joined()
	if len(net) == 0 {
		return nil, nil
	}
	if g.isPrompt {
		s.Prompt = findPrompt(c.project.Chain(), g.id)
	}
	if c.Paths.All() && c.onlyBuilds(net) {
		c.PassedOver(cmp.Or(s.Prompt, s.Entries[0]))
		return nil, nil
	}
	return s, nil
}

// onlyBuilds reports whether changes only make or rewrite files that git ignores, as a build or a test run does.
func (c *chooser) onlyBuilds(net []snap.Change) bool {
	if slices.ContainsFunc(net, func(change snap.Change) bool { return change.Kind == snap.Deleted }) {
		return false
	}
	// git has no view of a folder but by the files in it.
	files := pathsOf(slices.DeleteFunc(slices.Clone(net), func(change snap.Change) bool { return change.After.Mode.IsDir() }))
	if len(files) == 0 {
		files = pathsOf(net)
	}
	return len(repo.Ignored(c.ctx, c.project.Root, files)) == len(files)
}

// amongOverlapping lets the person pick, if other conversations changed files after s's prompt began.
func (c *chooser) amongOverlapping(s *Selection) (*Selection, error) {
	if s.Prompt == nil {
		return s, nil
	}
	choices, prompts := []*Selection{s}, []*ledger.Call{s.Prompt}
	seen := map[string]bool{s.Entries[0].Conversation: true}
	for {
		i := slices.IndexFunc(c.groups, func(g *group) bool { return g.isPrompt && !seen[g.conversation] && g.calls[0].ID > s.Prompt.ID })
		if i < 0 {
			break
		}
		rival, err := c.take(c.groups[i])
		if err != nil {
			return nil, err
		}
		if rival != nil {
			seen[rival.Entries[0].Conversation] = true
			choices, prompts = append(choices, rival), append(prompts, rival.Prompt)
		}
	}
	if len(choices) == 1 {
		return s, nil
	}
	i, err := c.Pick(prompts)
	if err != nil {
		return nil, err
	}
	return choices[i], nil
}

// Range returns the RANGE that selects these calls again.
func (s *Selection) Range() string {
	name := s.Name()
	return name[strings.LastIndexByte(name, ' ')+1:]
}
