package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/setup/clients"
)

// hooks says, for each coding client that the person has, whether grit sees its own tools here.
func (e *exam) hooks() {
	p := e.project
	projects, err := p.Conversations().Projects()
	if e.failed(err) {
		return
	}
	registered := slices.Contains(projects, p.Root) || slices.Contains(projects, p.MainWorktree())
	for _, c := range clients.HookClients() {
		switch {
		case !c.Present(p.Home):
		case registered:
			e.coverageOf(c.Title).ownTools = e.clientHooks(c)
		default:
			e.coverageOf(c.Title).ownTools = "not guarded"
			e.add(Warning, c.Title+"'s own tools are not guarded here", "run `grit install --all`")
		}
	}
}

// clientHooks examines one client's hooks, and returns the state of its own tools in a few words.
func (e *exam) clientHooks(c clients.HookClient) string {
	const install = "run `grit install --all`"
	p := e.project
	f, err := clients.ReadOrNew(c.Location(p.Home))
	if e.failed(err) {
		return "not guarded"
	}
	status := c.Status(f, p.Home, p.Root)
	for _, program := range status.Programs {
		if err := unix.Access(program, unix.X_OK); err != nil {
			e.add(Problem, fmt.Sprintf("%s's hooks start %s, which cannot be run: %v", c.Title, program, err), install)
			return "not guarded"
		}
	}
	if errors.Is(status.Astray, clients.ErrOtherGrit) {
		e.add(Warning, fmt.Sprintf("%s's hooks may start another version: %v", c.Title, status.Astray), pointHere)
	}
	var heard time.Time
	for _, talk := range p.Conversations().Since(time.Time{}) {
		if talk.Client == c.Name && talk.Project == p.Root && talk.Saved.After(heard) {
			heard = talk.Saved
		}
	}
	// Such a client's record of trust does not show whether it is of the hooks as they now are.
	reviewDue := c.Review != "" && heard.Before(f.Modified)
	trust := "trusted"
	if status.Untrusted != "" {
		trust = "not yet trusted"
	}
	switch {
	case status.Programs == nil:
		e.add(Problem, c.Title+"'s hooks are not installed, so its own tools are not guarded", install)
	case status.Missing != nil:
		e.add(Problem, fmt.Sprintf("%s has no hook of grit's on %s", c.Title, strings.Join(status.Missing, ", ")), install)
	case status.Disabled:
		e.add(Problem, fmt.Sprintf("%s's hooks are installed, but %s switches all hooks off", c.Title, f.Name()), "remove that setting")
	case reviewDue && status.Untrusted == "":
		e.add(Warning, fmt.Sprintf("%s's hooks are installed, but have not been heard from here since %s last changed", c.Title, f.Name()), c.Review)
	case !heard.IsZero() && status.Untrusted == "":
		e.add(OK, fmt.Sprintf("%s's hooks are installed and trusted, and were last heard from at %s", c.Title, heard.Local().Format(time.DateTime)), "")
	case !heard.IsZero():
		e.add(Warning, fmt.Sprintf("%s's hooks are installed, %s, and were last heard from at %s", c.Title, trust, heard.Local().Format(time.DateTime)), status.Untrusted)
	default:
		e.add(Warning, fmt.Sprintf("%s's hooks are installed, %s, and have not been heard from here", c.Title, trust), cmp.Or(status.Untrusted, "restart "+c.Name+", and give it a prompt"))
	}
	switch {
	case status.Missing != nil || status.Disabled:
		return "not guarded"
	case status.Untrusted != "":
		return "not guarded until you trust the hooks"
	case reviewDue:
		return "guarded if you have trusted the hooks as they now are"
	}
	return guarded
}
