package wrap

import (
	"io"

	"github.com/grit-mcp/grit/internal/scan"
)

// maskStream wraps the place where a server's stderr goes.
func (g *Gate) maskStream(w io.Writer) io.WriteCloser {
	return g.project.Scanner.Writer(w, func() scan.Levels { return levels(g.rules.Load().Scan) })
}
