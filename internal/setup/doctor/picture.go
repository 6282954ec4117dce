package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/setup/clients"
)

const guarded = "guarded"

// A coverage is how much of one client is guarded here.
type coverage struct {
	client        string
	ownTools      string // It is empty for a client that has no hooks, or is not installed.
	servers, gaps []string
}

func (e *exam) coverageOf(client string) *coverage {
	for _, c := range e.coverage {
		if c.client == client {
			return c
		}
	}
	c := &coverage{client: client}
	e.coverage = append(e.coverage, c)
	return c
}

// add notes a server, and why it is not guarded if it is not.
func (c *coverage) add(server, gap string) {
	if gap != "" {
		c.gaps = append(c.gaps, server+" ("+gap+")")
	} else if !slices.Contains(c.servers, server) {
		c.servers = append(c.servers, server)
	}
}

// picture sums up the other checks, in a line for each client.
func (e *exam) picture() {
	monitoring, _ := e.project.Monitor.State() // The check of the layers has reported a failure.
	if monitoring != nil {
		e.add(Warning, "while the project is only monitored, what follows is recorded and can be undone, but is not stopped", "")
	}
	for _, c := range e.coverage {
		unhooked := "not guarded (grit has no hooks for it)"
		if slices.ContainsFunc(clients.HookClients(), func(h clients.HookClient) bool { return h.Title == c.client }) {
			unhooked = "not guarded (it is not installed for you)"
		}
		parts := []string{"own tools " + cmp.Or(c.ownTools, unhooked)}
		if c.servers != nil {
			parts = append(parts, "servers guarded: "+strings.Join(c.servers, ", "))
		}
		if c.gaps != nil {
			parts = append(parts, "servers not guarded: "+strings.Join(c.gaps, ", "))
		}
		level := OK
		if c.gaps != nil || c.ownTools != "" && c.ownTools != guarded {
			level = Warning
		}
		e.add(level, c.client+": "+strings.Join(parts, "; "), "")
	}
}
