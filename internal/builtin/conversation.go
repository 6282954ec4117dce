package builtin

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/proc/lineage"
	"github.com/grit-mcp/grit/internal/state/conversation"
)

// How much a conversation remembers. An older subagent's calls go to the latest prompt.
const (
	maxPrompts   = 32
	maxSubagents = 256
)

// findProject returns the project of an event, and its main worktree if it is a
// linked one. A conversation keeps its first project, wherever it goes afterwards.
func (h Hook) findProject(known conversation.Conversation, cwd string, projects []string) (root, main string) {
	if slices.Contains(projects, known.Project) {
		return known.Project, known.Main
	}
	if slices.Contains(projects, known.Main) {
		if _, err := os.Lstat(filepath.Join(known.Project, ".git")); err != nil {
			return known.Main, ""
		}
		return known.Project, known.Main
	}
	dir, err := filepath.Abs(cwd)
	if err != nil {
		return "", ""
	}
	for dir = pathglob.Real(dir); dir != "/"; dir = filepath.Dir(dir) {
		main := h.MainWorktree(dir)
		if slices.Contains(projects, dir) || slices.Contains(projects, main) {
			return dir, main
		}
	}
	return "", ""
}

// continued returns the conversation that an unknown one goes on with, as when
// compaction changes the id in the middle of a prompt. It is zero if there is none.
func (h Hook) continued(client *Client, e *event) (found conversation.Conversation) {
	compacted := e.source == "compact"
	if !compacted && (e.promptName == "" || client.momentOf(e.name) == promptStart) {
		return found
	}
	process := clientProcess(client)
	for _, c := range h.Conversations.Since(time.Now().Add(-24 * time.Hour)) {
		inPrompt := !c.Idle && len(c.Prompts) > 0 && c.Prompts[len(c.Prompts)-1].Name == e.promptName
		if c.Client == client.Name && c.Process == process && (compacted || inPrompt) && c.Saved.After(found.Saved) {
			found = c
		}
	}
	return found
}

// clientProcess returns the client that has run this hook, directly or through a shell.
func clientProcess(client *Client) lineage.Process {
	for _, p := range lineage.Ancestors() {
		words := p.Command()
		if len(words) < 3 || !strings.HasSuffix(words[len(words)-1], " hook "+client.Name) {
			return p
		}
	}
	return lineage.Process{}
}

// join makes the event's conversation known, in this project.
func (x *handler) join(known conversation.Conversation, main string) (err error) {
	e, name := x.event, x.client.Name
	x.talk = known
	if known.Project != "" && known.ID != e.session {
		_, err = x.Conversations.Update(name, e.session, func(c *conversation.Conversation) bool {
			changed := c.Continues != known.ID
			c.Continues = known.ID
			return changed
		})
	}
	if err != nil || known.Project == x.root {
		return err
	}
	gate, err := x.gate()
	if err != nil {
		return err
	}
	label, clean, err := gate.StartingLabel(x.client.momentOf(e.name) == sessionStart && (e.source == "startup" || e.source == "clear"))
	if err != nil {
		return err
	}
	if known.Project != "" { // it has moved, and has seen no more than before
		label, clean = known.Label, known.Clean
		x.report(x.forgetCalls(known))
		x.report(x.Recover(known.Project)) // this drops the copy that was kept of a worktree
	}
	process := clientProcess(x.client)
	x.talk, err = x.Conversations.Update(name, cmp.Or(known.ID, e.session), func(c *conversation.Conversation) bool {
		if c.Project == x.root {
			return false
		}
		// The ids of its prompts were those of another ledger.
		*c = conversation.Conversation{Project: x.root, Main: main, Process: process, Agent: gate.Agent(), Label: c.Label.Join(label), Clean: clean}
		return true
	})
	return err
}

// forgetCalls drops the calls that a conversation had open in a project that it has left.
func (x *handler) forgetCalls(left conversation.Conversation) error {
	calls := x.Conversations.Calls(left.Project)
	open, err := calls.List()
	for _, call := range open {
		if call.Client == left.Client && call.Conversation == left.ID {
			err = cmp.Or(err, calls.Remove(call))
		}
	}
	return err
}

func (x *handler) update(edit func(*conversation.Conversation) bool) error {
	now, err := x.Conversations.Update(x.client.Name, x.talk.ID, edit)
	if err == nil {
		x.talk = now
	}
	return err
}

// speaker says whose call the event's is.
func (x *handler) speaker() host.Speaker {
	return host.Speaker{Client: x.client.Name, Conversation: x.talk.ID, Prompt: x.promptID()}
}

func (x *handler) promptID() uint64 {
	for _, s := range x.talk.Subagents {
		if s.Name == x.event.subagent {
			return s.Prompt
		}
	}
	var latest uint64
	for _, p := range slices.Backward(x.talk.Prompts) {
		if p.Name == x.event.promptName {
			return p.ID
		}
		latest = cmp.Or(latest, p.ID)
	}
	return latest
}

// noteSubagent ties a subagent to the prompt that is starting it.
func (x *handler) noteSubagent(name string) error {
	if name == "" {
		return nil
	}
	started := conversation.Subagent{Name: name, Prompt: x.promptID()}
	return x.update(func(c *conversation.Conversation) bool {
		if slices.ContainsFunc(c.Subagents, func(s conversation.Subagent) bool { return s.Name == name }) {
			return false
		}
		c.Subagents = appendKeeping(c.Subagents, started, maxSubagents)
		return true
	})
}

func appendKeeping[T any](list []T, item T, most int) []T {
	return append(list[max(0, len(list)+1-most):], item)
}

// startPrompt records a person's prompt, and tells the agent what has been undone since the last.
func (x *handler) startPrompt() (answer, error) {
	if x.isClientsNotice() {
		return answer{}, nil
	}
	x.report(x.endCallsThatAreOver())
	gate, err := x.gate()
	if err != nil {
		return answer{}, err
	}
	// If the prompt cannot be recorded, its calls get none, and not the one before.
	id, err := gate.RecordPrompt(host.Speaker{Client: x.client.Name, Conversation: x.talk.ID}, x.event.prompt)
	x.report(err)
	process := clientProcess(x.client)
	x.report(x.update(func(c *conversation.Conversation) bool {
		c.Prompts = appendKeeping(c.Prompts, conversation.Prompt{Name: x.event.promptName, ID: id}, maxPrompts)
		c.Process, c.Idle = process, false
		return true
	}))
	notice, err := x.Notice(x.root, x.talk.ID)
	return tell(x.event, notice), err
}

// isClientsNotice reports whether a prompt event holds the client's own words, as when a background task has ended.
func (x *handler) isClientsNotice() bool {
	prompts := x.talk.Prompts
	if x.event.subagent != "" || len(prompts) > 0 && !x.talk.Idle && x.event.promptName != "" && prompts[len(prompts)-1].Name == x.event.promptName {
		return true
	}
	text := strings.TrimSpace(x.event.prompt)
	return slices.ContainsFunc([]string{
		"<task-notification>", "<system-reminder>", "<subagent_notification>", "<teammate-message", "[SYSTEM NOTIFICATION",
		"This session is being continued from a previous conversation",
	}, func(start string) bool { return strings.HasPrefix(text, start) })
}

func (x *handler) endPrompt() error {
	return x.update(func(c *conversation.Conversation) bool {
		changed := !c.Idle
		c.Idle = true
		return changed
	})
}
