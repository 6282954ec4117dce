package wrap

import (
	"io"
	"os"

	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/policy"
)

// learnSecrets has the scanner know the vault and the denied files as they are
// now. It comes before anything is screened or recorded.
func (g *Gate) learnSecrets() {
	g.project.LearnSecrets(g.rules.Load().Policy)
	if g.builtin {
		g.project.LearnEnvironment(os.Environ()) // a client gives its shell the one that it gave its hook
	}
}

// learnSecrets is the gate's, for the files that the call's snapshot has seen too.
func (c *completion) learnSecrets() {
	if c.window != nil {
		c.gate.project.NoteSnapshot(c.ctx, c.rules.Policy, c.window.ID(), c.tool.Snapshot == policy.CoverTree, c.found.Changes)
	}
	c.gate.learnSecrets()
}

// maskStream wraps the place where a server's stderr goes.
func (g *Gate) maskStream(w io.Writer) io.WriteCloser {
	return g.project.Scanner.Writer(w, func() scan.Levels {
		g.learnSecrets()
		return levels(g.rules.Load().Scan)
	})
}
