package wrap

import (
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// markServer keeps a person's commands from running below the process that the server is about to be started by.
func (g *Gate) markServer(keeper int) (unmark func(), err error) {
	below, err := lineage.Of(keeper)
	if err != nil {
		return nil, err
	}
	unmark = func() { _ = g.project.UnmarkGuarded(below, "") } // a mark of a process that has ended matches nothing
	return unmark, g.project.MarkGuarded(below, "", "the server "+g.name)
}
