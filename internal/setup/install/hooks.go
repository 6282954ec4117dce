package install

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/ledger"
)

// addHooks plans to guard the own tools of each client that the person has.
func (in *installer) addHooks() error {
	here := in.here
	registered, err := here.Conversations().Projects()
	if err != nil {
		return err
	}
	for _, c := range clients.HookClients() {
		if !c.Present(here.Home) {
			continue
		}
		part, f := in.read(c.Location(here.Home), clients.ReadOrNew)
		if f == nil {
			continue
		}
		status := c.Status(f, here.Home, here.Root)
		said := "guard its own tools"
		switch {
		case status.Astray != nil:
			said = fmt.Sprintf("point them at %s, since %v", in.self, status.Astray)
			status.Untrusted = cmp.Or(status.Untrusted, c.Review)
		case status.Missing == nil:
			said = "installed already"
		}
		if status.Disabled {
			said += "; but a setting in this file switches all hooks off"
		}
		if status.Untrusted != "" {
			said += "; you must still " + status.Untrusted
		}
		err := c.AddHooks(f, in.self)
		if err != nil {
			err = failure{err}
		}
		part.say("hooks", said, err)
	}
	if !slices.Contains(registered, here.Root) || smallfile.Absent(here.Path()) {
		in.Project = "guard clients' own tools in " + here.Root
		in.changeProject = func() error {
			if err := here.Prepare(); err != nil {
				return err
			}
			return here.Conversations().Register(here.Root)
		}
	}
	return nil
}

// RemoveHooks plans for the hooks to stop acting here, and to go if no other
// project uses them. When the plan is applied, record gets the event for the ledger.
func (p *Plan) RemoveHooks(record func(ledger.Record) error) error {
	here := p.here
	registered, err := here.Conversations().Projects()
	if err != nil {
		return err
	}
	if slices.Contains(registered, here.Root) {
		p.Project = "stop guarding clients' own tools in " + here.Root
		p.changeProject = func() error {
			if err := here.Conversations().Unregister(here.Root); err != nil {
				return err
			}
			// A broken ledger must not keep anyone in, so this is recorded afterwards.
			return record(ledger.Record{Name: "uninstall", Detail: "the hooks no longer act here"})
		}
	}
	others := slices.DeleteFunc(registered, func(root string) bool {
		_, err := os.Lstat(root)
		return root == here.Root || errors.Is(err, fs.ErrNotExist)
	})
	for _, c := range clients.HookClients() {
		l := c.Location(here.Home)
		f, err := clients.Read(l)
		if errors.Is(err, fs.ErrNotExist) || err == nil && c.Status(f, here.Home, here.Root).Programs == nil {
			continue
		}
		part, f := p.read(l, clients.Read)
		switch {
		case f == nil:
		case len(others) == 1:
			part.say("hooks", "kept, for 1 other project", nil)
		case len(others) > 1:
			part.say("hooks", fmt.Sprintf("kept, for %d other projects", len(others)), nil)
		default:
			c.RemoveHooks(f)
			part.say("hooks", "remove", nil)
		}
	}
	return nil
}
