package wrap

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/shell"
	"github.com/grit-mcp/grit/snap"
)

// commandAllowed judges the shell commands in the call's arguments.
func (d *decision) commandAllowed() error {
	at := d.place(d.commandFolder())
	// An organisation's layer by itself may not know which argument is the command.
	if !d.rules.alone {
		if err := d.readCommands(at); err != nil {
			return err
		}
	}
	// A hook may have rewritten the command that these were about.
	d.holds = slices.DeleteFunc(d.holds, func(hold *denial) bool { return hold.ofCommand })

	rules := shell.Rules{Paths: d.tool.paths(), Commands: d.rules.Commands, Folders: shell.NewFolders(at), Builtin: d.gate.builtin}
	verdict := rules.Judge(d.commands)
	for _, cause := range verdict.Causes {
		stop := deny(cause.Rule, cause.Reason, cause.Hint)
		if verdict.Action == shell.Deny {
			stop.unwaivable = cause.Own
			return stop
		}
		stop.entry, stop.ofCommand = cause.Entry, true
		d.holds = append(d.holds, stop)
	}
	return nil
}

// readCommands finds what the call's commands would do.
func (d *decision) readCommands(at shell.Place) error {
	scripts, err := d.scripts(d.arguments)
	if err != nil { // It is unwaivable, since the command may be one that reaches grit's own files.
		return deny(d.tool.ruleOf("command_argument"), err.Error(), "give the command as text, once").evenIfMonitoring()
	}
	if d.gate.builtin {
		at.Committed = d.committedSecrets()
	}
	d.commands = d.witness.readCommands(scripts, at)
	d.onlyReads = d.gate.builtin && len(scripts) > 0 && d.commands.ReadOnly
	d.notePrinted()
	return nil
}

// scripts returns the texts that the tool will give a shell. A list is one
// command's words if it starts with a single word, and else a list of commands.
func (d *decision) scripts(arguments []byte) ([]string, error) {
	var scripts []string
	for _, selector := range d.tool.CommandArguments {
		texts, err := argpath.Texts(rawjson.Of(arguments), selector)
		if err != nil {
			return nil, err
		}
		if len(texts) > 1 && !strings.ContainsAny(texts[0], " \t\n") {
			texts = []string{shell.Join(texts)}
		}
		scripts = append(scripts, texts...)
	}
	return scripts, nil
}

// commandFolder returns the folder in which the tool runs its command.
func (d *decision) commandFolder() string {
	start := cmp.Or(d.origin.Dir, d.rules.server.Base)
	arguments, workdir := rawjson.Of(d.arguments), d.tool.Workdir
	if workdir == "" && !d.gate.builtin && arguments.Kind() == rawjson.Object {
		for key := range arguments.Members() {
			if argpath.NamesWorkdir(key.Text()) {
				workdir = key.Text()
			}
		}
	}
	if workdir == "" {
		return start
	}
	// The path step has refused a declared workdir that is not text.
	folders, _ := argpath.Select(arguments, workdir)
	if len(folders) == 0 {
		return start
	}
	return pathglob.Abs(folders[0].Text, start, d.gate.project.Home)
}

// place describes the project for a command that runs in dir.
func (d *decision) place(dir string) shell.Place {
	p := d.gate.project
	return shell.Place{Dir: dir, Project: p.Root, Home: p.Home, Temp: d.witness.temp()}
}

// committedSecrets returns a test of whether a file that is secret by its name
// is committed. Each answer takes a process, so only the first few get one.
func (d *decision) committedSecrets() func(path string) bool {
	left := 32
	return func(path string) bool {
		denial := d.tool.paths().Judge(path, contain.Read)
		if denial == nil || denial.Kind != contain.Secret {
			return false
		}
		left--
		return d.witness.is(committed, path, func() bool { return left >= 0 && shell.Committed(path) })
	}
}

// notePrinted counts the files that a command prints among the call's paths, so
// that they raise a label as they would under a tool that reads them.
func (d *decision) notePrinted() {
	for _, p := range d.commands.Paths {
		if p.Effect != shell.Print {
			continue
		}
		d.paths = append(d.paths, p.Path)
		if p.Alias != "" {
			d.aliases = append(d.aliases, p.Alias)
		}
	}
}

// mutates reports whether this call may write, which its tool alone may overstate.
func (r *review) mutates() bool { return r.tool.Mutates && !r.onlyReads }

// markOffLimits judges what a command was measured to change, however it was
// spelt. It makes a change stray, and returns it, if a rule forbids it. One to a
// file that is only protected by its name is noted.
func (c *completion) markOffLimits(changes []snap.Change) (forbidden []snap.Change) {
	const mostNoted = 10
	if len(c.tool.CommandArguments) == 0 {
		return nil
	}
	root, noted := pathglob.Real(c.gate.project.Root), 0
	for i, change := range changes {
		path := change.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		d := c.tool.paths().Judge(path, contain.WorkIn)
		switch {
		case d == nil || d.Kind == contain.Outside:
		case d.Kind <= contain.ReadOnly:
			changes[i].Stray = true
			forbidden = append(forbidden, changes[i])
		case noted < mostNoted:
			noted++
			c.addFinding("protected", c.gate.project.Mask(change.Path))
		}
	}
	return forbidden
}

// reportOffLimits refuses, or warns of, a command that changed what it may not.
func (c *completion) reportOffLimits(forbidden []snap.Change) error {
	paths := listPaths(c.gate.project.HideInPaths(forbidden))
	if c.tool.UndoStray && !c.cancelled {
		return deny(c.tool.ruleOf("stray"), "it changed what the policy protects: "+paths, `leave those files alone, or set the tool's stray to "warn"`)
	}
	if len(certainOf(forbidden)) > 0 {
		c.addWarning(fmt.Sprintf("this call changed what the policy protects: %s; `grit rollback %s` undoes the call", c.detail(paths), c.id))
	}
	return nil
}
