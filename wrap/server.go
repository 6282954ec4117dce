package wrap

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A served is what a gate knows of the server that its host has started.
type served struct {
	keeper      lineage.Process
	enforcement contain.Enforcement
	roots       atomic.Pointer[clientRoots]

	mu     sync.Mutex // guards the rest
	closed bool
	// others are the gates of the projects that the client's roots have led
	// to, by root, and leave takes the server out of those projects again.
	others map[string]*Gate
	leave  []func()
}

// markServer keeps a person's commands from running below the process that the server is about to be started by.
func (g *Gate) markServer(keeper int) (unmark func(), err error) {
	g.served.keeper, err = lineage.Of(keeper)
	if err != nil {
		return nil, err
	}
	unmark = func() { _ = g.project.UnmarkGuarded(g.served.keeper, g.project.Root) } // a mark of a process that has ended matches nothing
	return unmark, g.project.MarkGuarded(g.served.keeper, g.project.Root, "the server "+g.name)
}

// takeOver returns a gate on the project at root, for the server that g has started.
func (g *Gate) takeOver(root string) (*Gate, error) {
	config := g.config
	config.Dir = root
	next, err := newGate(config, nil)
	if err != nil {
		return nil, err
	}
	r := next.rules.Load()
	if len(g.started.SecretEnv) > 0 || !g.started.Equal(r.server.Child) {
		return nil, errors.New("it gives the server another environment or sandbox than it was started with")
	}
	next.started, next.listener = g.started, g.listener
	if err := g.enter(next, r); err != nil {
		return nil, errors.Join(err, next.Close())
	}
	return next, nil
}

// enter does in next's project what starting the server did in g's.
func (g *Gate) enter(next *Gate, r *rules) error {
	if err := next.project.Prepare(); err != nil {
		return err
	}
	if err := next.openLedger(); err != nil {
		return err
	}
	unmark, err := next.markServer(g.served.keeper.PID)
	if err != nil {
		return err
	}
	g.served.leave = append(g.served.leave, unmark)
	leave, err := next.recordStart(r, g.served.enforcement)
	if err != nil {
		return err
	}
	g.served.leave = append(g.served.leave, leave)
	return nil
}

// closeOthers ends what takeOver began.
func (s *served) closeOthers() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, leave := range s.leave {
		leave()
	}
	for _, other := range s.others {
		err = errors.Join(err, other.Close())
	}
	return err
}
