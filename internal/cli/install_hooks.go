package cli

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/ledger"
)

// A hookPlan is the part of install or uninstall that is about clients' own tools.
type hookPlan struct {
	clients []clients.HookClient
	edit    func(clients.HookClient, *clients.File) (said string, err error)

	// project says what will become of the project, if anything, and apply does that.
	project string
	apply   func() error
}

func planHookInstall(here *project.Project, program string) (hookPlan, error) {
	if here.Personal {
		return hookPlan{}, misuse(hint.With(errors.New("there is no project here to guard"), "run `grit install --all` in a project's folder, and not in / or your home folder"))
	}
	registered, err := here.Conversations().Projects()
	plan := hookPlan{
		clients: slices.DeleteFunc(clients.HookClients(), func(c clients.HookClient) bool { return !c.Present(here.Home) }),
		edit: func(c clients.HookClient, f *clients.File) (string, error) {
			status := c.Status(f, here.Home, here.Root)
			said := "guard its own tools"
			if status.Missing == nil {
				said = "installed already"
			}
			if status.Untrusted != "" {
				said += "; you must still " + status.Untrusted
			}
			return said, c.AddHooks(f, program)
		},
	}
	_, absent := os.Lstat(here.Path())
	if !slices.Contains(registered, here.Root) || absent != nil {
		plan.project = "guard clients' own tools in " + here.Root
		plan.apply = func() error {
			if err := here.Prepare(); err != nil {
				return err
			}
			return here.Conversations().Register(here.Root)
		}
	}
	return plan, err
}

func planHookRemoval(here *project.Project) (hookPlan, error) {
	registered, err := here.Conversations().Projects()
	if err != nil {
		return hookPlan{}, err
	}
	var plan hookPlan
	if slices.Contains(registered, here.Root) {
		plan.project = "stop guarding clients' own tools in " + here.Root
		plan.apply = func() error {
			if err := here.Conversations().Unregister(here.Root); err != nil {
				return err
			}
			// A broken ledger must not keep anyone in, so this is recorded afterwards.
			return recordAfter(here, ledger.Record{Name: "uninstall", Detail: "the hooks no longer act here"})
		}
	}
	others := slices.DeleteFunc(registered, func(root string) bool {
		_, err := os.Lstat(root)
		return root == here.Root || errors.Is(err, fs.ErrNotExist)
	})
	plan.clients = slices.DeleteFunc(clients.HookClients(), func(c clients.HookClient) bool {
		f, err := clients.Read(c.Location(here.Home))
		return errors.Is(err, fs.ErrNotExist) || err == nil && c.Status(f, here.Home, here.Root).Programs == nil
	})
	plan.edit = func(c clients.HookClient, f *clients.File) (string, error) {
		if len(others) > 0 {
			return "kept, for " + counted(len(others), "other project"), nil
		}
		c.RemoveHooks(f)
		return "remove", nil
	}
	return plan, nil
}
