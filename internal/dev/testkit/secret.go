package testkit

import (
	"io"
	"strings"

	"github.com/creack/pty"
)

// Secret returns what `grit vault get` shows on a terminal, for a value of one line.
func (p *Project) Secret(name string) string {
	p.T.Helper()
	cmd := p.Command("grit", "vault", "get", name)
	terminal, err := pty.Start(cmd)
	p.Must(err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // on Linux a terminal ends with an error
	if err := cmd.Wait(); err != nil {
		p.T.Fatalf("grit vault get %s: %v\n%s", name, err, shown)
	}
	return strings.TrimSuffix(string(shown), "\r\n")
}
