package clients

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/builtin"
)

// A HookClient is a coding client that can run `grit hook` around its own tools.
type HookClient struct {
	*builtin.Client
	Title string // as Location.Client gives it

	// Review is what a person must do in the client once a hook's command has changed, if anything.
	Review string

	file      string        // in the client's folder
	unit      time.Duration // of a hook's timeout
	onFailure bool          // a hook that fails can be made to stop its call

	// untrusted returns the step that a person must still take before the client runs the hooks at root, or "".
	untrusted func(c HookClient, hooks *File, home, root string) string
}

// HookClients returns the clients that have hooks.
func HookClients() []HookClient {
	return []HookClient{
		{builtin.Named("claude"), "Claude Code", "", "settings.json", time.Second, true, claudeUntrusted},
		{builtin.Named("codex"), "Codex", codexReview, "hooks.json", time.Second, true, codexUntrusted},
		{builtin.Named("gemini"), "Gemini CLI", "", "settings.json", time.Millisecond, false, geminiUntrusted},
	}
}

// Present reports whether the person has the client: its folder, or its program.
func (c HookClient) Present(home string) bool {
	_, folderErr := os.Stat(c.Folder(home))
	_, programErr := exec.LookPath(c.Name)
	return folderErr == nil || programErr == nil || isFile(c.Folder(home)+".json")
}

// Location returns the person's own file of hooks. A project's would not be loaded from its subfolders.
func (c HookClient) Location(home string) Location {
	return Location{Client: c.Title, Path: filepath.Join(c.Folder(home), c.file)}
}

// ReadOrNew is Read for a file that Save is to make if it is absent.
func ReadOrNew(l Location) (*File, error) {
	if _, err := os.Lstat(l.Path); errors.Is(err, fs.ErrNotExist) {
		return &File{Location: l, root: new(node), absent: true}, nil
	}
	return Read(l)
}

// hookProgram returns the grit that a hook starts for the client, or "" if the hook is not grit's.
func (c HookClient) hookProgram(hook *node) string {
	command := hook.get("command")
	if !command.is(str) {
		return ""
	}
	program, ok := strings.CutSuffix(command.text, " hook "+c.Name)
	if quoted := len(program) > 1 && strings.ContainsAny(program[:1], `'"`); quoted {
		program = strings.ReplaceAll(program[1:len(program)-1], `'\''`, "'")
	}
	if !ok || !IsGrit(program) {
		return ""
	}
	return program
}

func checkHookProgram(program string) error {
	if !filepath.IsAbs(program) {
		return fmt.Errorf("%s is not an absolute path", program)
	}
	return CheckPath(program)
}

// ownHooks returns grit's hooks on one event.
func (c HookClient) ownHooks(f *File, event string) (found []*node) {
	for _, group := range f.root.get("hooks").get(event).items() {
		for _, hook := range group.get("hooks").items() {
			if c.hookProgram(hook) != "" {
				found = append(found, hook)
			}
		}
	}
	return found
}

// AddHooks has the client run program, an absolute path, on each event that
// grit needs. A hook that would not start this grit is pointed at it.
func (c HookClient) AddHooks(f *File, program string) error {
	// It is always quoted, since the client gives it to a shell.
	command := Quote(text.ShellQuote(program) + " hook " + c.Name)
	events := f.root.get("hooks")
	if events != nil && !events.is(table) {
		return hint.With(fmt.Errorf(`%s: "hooks" is not an object`, f.Name()), "mend the file; grit has not changed it")
	}
	var members []string
	for _, event := range c.Events {
		own := c.ownHooks(f, event.Name)
		for _, hook := range own {
			if old := c.hookProgram(hook); old != program && checkHookProgram(old) != nil {
				f.edit(hook.get("command").start, hook.get("command").end, command)
			}
		}
		switch groups := events.get(event.Name); {
		case own != nil:
		case groups == nil:
			members = append(members, fmt.Sprintf("%q: [ %s ]", event.Name, c.group(event, command)))
		case groups.is(list):
			f.add(groups, c.group(event, command))
		default:
			return hint.With(fmt.Errorf("%s: the hooks of %s are not a list", f.Name(), event.Name), "mend the file; grit has not changed it")
		}
	}
	all := "\"hooks\": {\n\t" + strings.Join(members, ",\n\t") + "\n}"
	switch {
	case members == nil:
	case events != nil:
		f.add(events, members...)
	case f.root.is(table):
		f.add(f.root, all)
	case f.absent:
		f.edit(0, 0, f.indent(wholeFile(all)+"\n", 0))
	default: // the space tells a file that was there, but blank
		f.edit(len(f.data), len(f.data), " "+f.indent(wholeFile(all), 0))
	}
	return nil
}

func wholeFile(member string) string {
	return "{\n\t" + strings.ReplaceAll(member, "\n", "\n\t") + "\n}"
}

func (c HookClient) group(event builtin.Event, command string) string {
	more := ""
	if c.onFailure && event.Decides() {
		more = `, "onFailure": "block"`
	}
	return fmt.Sprintf(`{ "hooks": [ {"type": "command", "command": %s, "timeout": %d%s} ] }`, command, event.Timeout()/c.unit, more)
}

// RemoveHooks undoes AddHooks, and removes their like written by hand.
func (c HookClient) RemoveHooks(f *File) {
	events := f.root.get("hooks")
	var ownEvents []*node
	for _, groups := range events.members() {
		var ownGroups []*node
		for _, group := range groups.items() {
			hooks := group.get("hooks")
			own := slices.DeleteFunc(slices.Clone(hooks.items()), func(hook *node) bool { return c.hookProgram(hook) == "" })
			if len(own) > 0 && len(own) == len(hooks.children) {
				ownGroups = append(ownGroups, group)
			} else if len(own) > 0 {
				f.remove(hooks, own)
			}
		}
		if f.holdsOnly(groups, ownGroups) {
			ownEvents = append(ownEvents, groups)
		} else {
			f.remove(groups, ownGroups)
		}
	}
	switch {
	case ownEvents == nil:
	case !f.holdsOnly(events, ownEvents):
		f.remove(events, ownEvents)
	case !f.holdsOnly(f.root, []*node{events}) || !bytes.Equal(bytes.TrimSpace(f.data), f.data[f.root.start:f.root.end]) && f.root.end != len(f.data):
		f.remove(f.root, []*node{events})
	case f.root.start > 0 && f.data[f.root.start-1] == ' ':
		f.edit(f.root.start-1, f.root.end, "")
	default:
		f.edit(0, len(f.data), "")
		f.unwanted = true
	}
}

// holdsOnly reports whether a list or an object is grit's own, and has nothing else in it.
func (f *File) holdsOnly(container *node, own []*node) bool {
	if len(own) != len(container.children) || !f.wasMade(container) {
		return false
	}
	at := container.start + 1
	for _, child := range own {
		if f.commentsIn(at, child.from) != "" {
			return false
		}
		at = child.end
	}
	return f.commentsIn(at, container.end-1) == ""
}

// A HookStatus says how far a client's hooks are set up.
type HookStatus struct {
	Missing   []string // the events that have no hook of grit's
	Programs  []string // what the others start
	Astray    error    // why one of those is not this grit
	Disabled  bool     // a setting switches all hooks off
	Untrusted string   // what a person must still do in the client, if anything
}

// Status examines the client's hooks in f, for the project at root.
func (c HookClient) Status(f *File, home, root string) HookStatus {
	s := HookStatus{
		Untrusted: c.untrusted(c, f, home, root),
		Disabled:  f.literal(f.root.get("disableAllHooks")) == "true" || f.literal(f.root.get("hooksConfig").get("enabled")) == "false",
	}
	for _, event := range c.Events {
		own := c.ownHooks(f, event.Name)
		if own == nil {
			s.Missing = append(s.Missing, event.Name)
		}
		for _, hook := range own {
			if program := c.hookProgram(hook); !slices.Contains(s.Programs, program) {
				s.Programs = append(s.Programs, program)
				s.Astray = cmp.Or(s.Astray, checkHookProgram(program))
			}
		}
	}
	return s
}

// literal returns a JSON value as it is written, or "" if there is none.
func (f *File) literal(n *node) string {
	if n == nil {
		return ""
	}
	return string(f.data[n.start:n.end])
}
