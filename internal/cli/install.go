package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
)

func installCommand() *cli.Command {
	return &cli.Command{Name: "install", Usage: "put grit in front of the servers in clients' configuration", Flags: append(installFlags(),
		&cli.BoolFlag{Name: "all", Usage: "also guard coding clients' own tools, in the whole repository"}), Action: install}
}

func uninstallCommand() *cli.Command {
	return &cli.Command{Name: "uninstall", Usage: "take grit out of clients' configuration", Flags: installFlags(), Action: uninstall}
}

func installFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "config", Usage: "change only `FILE`, in place of those that clients keep for the project and the user"},
		&cli.BoolFlag{Name: "dry-run", Usage: "show the changes, and make none"},
		yesFlag(),
	}
}

func install(c *cli.Context) error {
	self, err := ownPath()
	if err != nil {
		return err
	}
	_, notOnPath := exec.LookPath("grit")
	plain := false
	here, err := installProject(c)
	if err != nil {
		return err
	}
	var hooks hookPlan
	if c.Bool("all") {
		hooks, err = planHookInstall(here, self)
		if err != nil {
			return err
		}
	}
	err = editConfigs(c, here, "wrap", hooks, func(f *clients.File, s *clients.Server, here *project.Project) (string, error) {
		// A project's file is shared with people whose grit is elsewhere, and a
		// desktop client does not have the shell's PATH.
		program := self
		if f.Root != "" {
			program = "grit"
		}
		if s.Wrapper != nil {
			if !s.Wrapper.Gone() {
				return "already wrapped", nil
			}
			s.SetProgram(program)
			return "wrap again, since " + s.Wrapper.Program + " is gone", nil
		}
		g, err := s.Guard(here)
		if err != nil {
			return "", misuse(err)
		}
		if g.Server.Rule == "" {
			return "", hint.With(errors.New("it has no policy or profile"), "run `%s`, then install again", s.InitCommand())
		}
		s.Wrap(program, g.Launch.Name)
		plain = plain || f.Root != ""
		said := "wrap, under " + g.Server.Rule
		if g.Roams && g.Server.Profile == "" {
			said += " (in another project, it needs a section there)"
		}
		if folders := g.OutOfReach(); folders != nil {
			said += "; calls in " + strings.Join(folders, ", ") + " will be denied until that is in the policy's allow"
		}
		return said, nil
	})
	warnOfImageLeaks(here)
	if plain && notOnPath != nil {
		notef("a project's file starts plain `grit`, which is not on PATH; add %s to it", filepath.Dir(self))
	}
	return err
}

func installProject(c *cli.Context) (*project.Project, error) {
	here, err := project.Find(".", projectOptions())
	if err == nil && c.Bool("all") {
		here, err = here.AtRepositoryTop(".")
	}
	return here, cmp.Or(wantArgs(c, 0, 0), misuse(err))
}

// ownPath prefers grit's name on PATH, which a package manager keeps across upgrades.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if named, err := exec.LookPath("grit"); err == nil {
		if target, _ := filepath.EvalSymlinks(named); target == self {
			return named, nil
		}
	}
	if !clients.IsGrit(self) {
		return "", misuse(hint.With(fmt.Errorf("uninstall would not know %s for grit", self), "rename the program to grit"))
	}
	return self, nil
}

func uninstall(c *cli.Context) error {
	var projects []*project.Project
	here, err := installProject(c)
	if err != nil {
		return err
	}
	var hooks hookPlan
	if !c.IsSet("config") {
		hooks, err = planHookRemoval(here)
		if err != nil {
			return err
		}
	}
	err = editConfigs(c, here, "unwrap", hooks, func(_ *clients.File, s *clients.Server, here *project.Project) (string, error) {
		if s.Wrapper == nil {
			return "not wrapped", nil
		}
		said := "unwrap"
		if g, err := s.Guard(here); err == nil { // a broken policy must not keep anyone in
			projects = append(projects, g.Project)
			if len(g.Server.Child.SecretEnv) > 0 {
				said += "; it will no longer get its secret_env from the vault"
			}
		}
		s.Unwrap()
		return said, nil
	})
	if err == nil && !c.Bool("dry-run") {
		sayWhatRemains(append(projects, here))
	}
	return err
}

func sayWhatRemains(projects []*project.Project) {
	if personal, err := project.Find("/", projectOptions()); err == nil {
		projects = append(projects, personal)
	}
	var remains []string
	add := func(path, what string) {
		if _, err := os.Lstat(path); err == nil && !slices.Contains(remains, path+": "+what) {
			remains = append(remains, path+": "+what)
		}
	}
	for _, p := range projects {
		add(p.Path(), "policy, audit chain, snapshots and vault")
	}
	add(projects[0].Keys(), "keys; without them no vault can be read")
	add(filepath.Join(projects[0].Home, ".cache", "grit"), "the caches of confined servers")
	if remains != nil {
		sayf("This data remains, until you delete it:")
	}
	for _, line := range remains {
		sayf("  %s", line)
	}
}

// An editFunc plans what is to be done with a server that has a command, and
// says what that is. An error skips the server, and fails the whole command if
// it is a misuse.
type editFunc func(f *clients.File, s *clients.Server, here *project.Project) (string, error)

// editConfigs shows what edit plans for each server, asks, and saves. A file
// that cannot be read or saved does not hold up the others.
func editConfigs(c *cli.Context, here *project.Project, verb string, hooks hookPlan, edit editFunc) error {
	locations, err := configLocations(c, here)
	if err != nil {
		return err
	}
	if locations == nil && hooks.clients == nil {
		sayf("No client's configuration was found. Name one with --config.")
	}
	var files []*clients.File
	var failed error
	read := func(l clients.Location, how func(clients.Location) (*clients.File, error)) *clients.File {
		f, err := how(l)
		if err != nil {
			failed = exit(report(misuse(err)))
			return nil
		}
		files = append(files, f)
		sayf("%s", strings.TrimSuffix(f.Name()+" ("+f.Client+")", " ()"))
		return f
	}
	// Gemini CLI keeps its servers and its hooks in one file.
	waiting := slices.Clone(hooks.clients)
	planHooks := func(f *clients.File) {
		i := slices.IndexFunc(waiting, func(h clients.HookClient) bool { return h.Location(here.Home).Path == f.Path })
		if i >= 0 {
			said, err := hooks.edit(waiting[i], f)
			failed = cmp.Or(sayPlan("hooks", said, misuse(err)), failed)
			waiting = slices.Delete(waiting, i, i+1)
		}
		failed = cmp.Or(sayDiff(f), failed)
	}
	for _, l := range locations {
		f := read(l, clients.Read)
		if f != nil {
			failed = cmp.Or(planEdits(f, here, edit), failed)
			planHooks(f)
		}
	}
	for _, h := range slices.Clone(waiting) {
		f := read(h.Location(here.Home), clients.ReadOrNew)
		if f != nil {
			planHooks(f)
		}
	}
	if hooks.project != "" {
		sayf("This will %s.", hooks.project)
	}
	files = slices.DeleteFunc(files, func(f *clients.File) bool { return !f.Changed() })
	switch {
	case len(files) == 0 && hooks.apply == nil:
		sayf("Nothing to %s.", verb)
		return failed
	case c.Bool("dry-run"):
		sayf("This was a dry run; nothing has changed.")
		return failed
	}
	yes, err := confirm(c, "Make these changes?")
	if err != nil || !yes {
		return cmp.Or(err, errDeclined())
	}
	if hooks.apply != nil {
		if err := hooks.apply(); err != nil {
			failed = exit(report(err))
		}
	}
	for _, f := range files {
		if err := f.Save(); err != nil {
			failed = exit(report(err))
			continue
		}
		sayf("Changed %s. Restart %s for it to take effect.", f.Name(), cmp.Or(f.Client, "the client"))
	}
	return failed
}

func errDeclined() error { return errors.New("nothing has changed") }

// configLocations returns the file that --config names, or else all that exist.
func configLocations(c *cli.Context, here *project.Project) ([]clients.Location, error) {
	if !c.IsSet("config") {
		return clients.Find(here.Root, here.Home), nil
	}
	path, err := filepath.Abs(c.String("config"))
	if err == nil {
		_, err = os.Stat(path)
	}
	return []clients.Location{clients.Locate(path, here.Root, here.Home)}, misuse(hint.With(err, "give --config a client's configuration file"))
}

func planEdits(f *clients.File, here *project.Project, edit editFunc) (failed error) {
	if f.Servers == nil {
		sayf("  no servers")
	}
	for _, s := range f.Servers {
		said, err := "skipped: grit guards only stdio servers, and this one is HTTP", s.Fault
		if s.Command != nil {
			said, err = edit(f, s, here)
		}
		failed = cmp.Or(sayPlan(s.String(), said, err), failed)
	}
	return failed
}

// sayPlan prints what is planned for one thing, or why it is skipped. It returns an exit status if that is a misuse.
func sayPlan(what, said string, err error) error {
	if err != nil {
		said = "skipped: " + err.Error()
	}
	sayf("  %s: %s", what, said)
	if advice := hint.Of(err); advice != "" {
		sayf("    hint: %s", advice)
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		return exit(e.status)
	}
	return nil
}

func sayDiff(f *clients.File) error {
	defer fmt.Println()
	if !f.Changed() {
		return nil
	}
	diff, err := f.Diff()
	if err != nil {
		return exit(report(err))
	}
	fmt.Println()
	for line := range strings.Lines(diff) {
		sayf("%s", strings.TrimSuffix(line, "\n"))
	}
	return nil
}
