package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/history/otlp"
)

func auditSendCommand() *cli.Command {
	return &cli.Command{
		Name: "send", Usage: "send the calls and signed heads to an OpenTelemetry collector", Action: auditSend,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "endpoint", Usage: "send to the collector at `URL`, in place of OTEL_EXPORTER_OTLP_ENDPOINT"},
			&cli.BoolFlag{Name: "follow", Usage: "go on sending calls as they end"},
			&cli.BoolFlag{Name: "content", Usage: "also send arguments, results and prompts, masked as in the ledger"},
		},
	}
}

func auditSend(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	// A script's variable that is unset must not send the ledger somewhere else.
	if c.IsSet("endpoint") && c.String("endpoint") == "" {
		return usagef(c, "--endpoint needs a URL")
	}
	config, err := otlp.NewConfig(c.String("endpoint"), os.Getenv)
	if err != nil {
		return misuse(err)
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	sent, err := otlp.Send(ctx, p, config, otlp.Options{
		Follow: c.Bool("follow"), Content: c.Bool("content"), Version: version(), Note: func(note string) { notef("%s", note) },
	})
	switch {
	case sent.Spans > 0:
		sayf("%s", describeSent(sent, config.Address()))
	case err == nil && !c.Bool("follow"):
		sayf("nothing new to send to %s", config.Address())
	}
	return withNoChainHint(err)
}

func describeSent(sent otlp.Totals, address string) string {
	said := "sent " + counted(sent.Calls, "call")
	if sent.Head != 0 {
		said += fmt.Sprintf(", and the head of record %d,", sent.Head)
	}
	said += " to " + address
	if sent.Rejected > 0 {
		said += ", which rejected " + counted(sent.Rejected, "span")
	}
	return said
}
