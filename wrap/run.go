package wrap

import (
	"context"
	"io"

	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/relay"
	"github.com/grit-mcp/grit/internal/scan"
)

// Run starts config.Command, and guards it: it speaks MCP with a client on stdin
// and stdout until either side ends, or the process gets a signal to stop. It
// returns the server's exit status.
//
// If the server cannot be started, Run says why on stderr, and then, because
// clients hide stderr, in reply to every request until stdin ends. It returns
// that error.
func Run(config Config, stdin io.Reader, stdout, stderr io.Writer) (status int, err error) {
	return RunContext(context.Background(), config, stdin, stdout, stderr)
}

// RunContext is Run, and also stops when ctx ends, as it would for SIGTERM: the
// server is ended, and its open calls are recorded as interrupted. That is no
// error. A read of stdin may still be waiting when it returns; close stdin to end that.
func RunContext(ctx context.Context, config Config, stdin io.Reader, stdout, stderr io.Writer) (status int, err error) {
	return relay.Run(ctx, func(listener host.Listener) (host.Gate, error) {
		go scan.Warm()
		g, err := newGate(config, nil)
		if err == nil {
			err = g.project.Prepare()
		}
		if err != nil {
			return nil, err
		}
		g.listener = listener
		return hostedGate{g}, nil
	}, stdin, stdout, stderr)
}
