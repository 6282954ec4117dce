package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/setup/dial"
	"github.com/grit-mcp/grit/wrap"
)

func callCommand() *cli.Command {
	return &cli.Command{
		Name:      "call",
		Usage:     "make one guarded call",
		ArgsUsage: "TOOL [JSON] -- CMD…",
		Flags:     append(append(gateFlags(), nameFlag(), monitorFlag(), jsonFlag()), remoteFlags()...),
		Action:    call,
	}
}

// toolArguments checks the optional JSON operand of call and explain.
func toolArguments(c *cli.Context, operand []string) ([]byte, error) {
	if len(operand) == 0 {
		return []byte("{}"), nil
	}
	v, err := rawjson.Parse([]byte(operand[0]))
	if err == nil && v.Kind() != rawjson.Object {
		err = errors.New("they are not an object")
	}
	if err != nil {
		return nil, usagef(c, `the arguments must be JSON such as '{"path":"notes.txt"}': %v`, err)
	}
	return v.Bytes(), nil
}

func call(c *cli.Context) error {
	own, command := splitCommand(c)
	if err := checkRemote(c, command); err != nil {
		return err
	}
	if len(own) < 1 || len(own) > 2 || len(command) == 0 && !c.IsSet("url") {
		return usagef(c, "usage: %s %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	arguments, err := toolArguments(c, own[1:])
	if err != nil {
		return err
	}
	fromClient, toGrit, err := os.Pipe()
	if err != nil {
		return err
	}
	fromGrit, toClient, err := os.Pipe()
	if err != nil {
		return err
	}
	var status int
	var wrapper errgroup.Group
	wrapper.Go(func() (err error) {
		defer toClient.Close()
		status, err = wrap.Run(gateConfig(c, command), fromClient, toClient, os.Stderr)
		return err
	})

	var result *mcp.CallToolResult
	session, err := dial.Connect(c.Context, fromGrit, toGrit)
	if err == nil {
		_, _ = dial.Tools(c.Context, session) // as a client would, so that pins are checked; a server need not list
		result, err = session.CallTool(c.Context, &mcp.CallToolParams{Name: own[0], Arguments: json.RawMessage(arguments)})
		session.Close()
	}
	failure, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case wrapper.Wait() != nil: // Run has said why
		return exit(2)
	case session == nil && status != 0 && answered && strings.Contains(failure.Message, "\nhint: "): // as it does when the server dies at once
		return exit(1)
	case answered:
		return printFailure(c, failure)
	case err != nil:
		return err
	}
	return printResult(c, result)
}

// printFailure prints a JSON-RPC error. One from the gate is already in grit's words, with its hint.
func printFailure(c *cli.Context, failure *jsonrpc.Error) error {
	switch {
	case c.Bool("json"):
		return cmp.Or(printJSON(map[string]*jsonrpc.Error{"error": failure}), exit(1))
	case strings.HasPrefix(failure.Message, "grit: "):
		printLines(os.Stderr, failure.Message)
		return exit(1)
	}
	return fmt.Errorf("the server answered with the error %d: %s", failure.Code, failure.Message)
}

func printLines(out *os.File, lines string) {
	for line := range strings.Lines(lines) {
		fmt.Fprintln(out, text.Escape(strings.TrimSuffix(line, "\n")))
	}
}

func printResult(c *cli.Context, result *mcp.CallToolResult) error {
	if c.Bool("json") {
		encoded, err := json.Marshal(result)
		if err != nil {
			return err
		}
		fmt.Println(text.EscapeJSON(string(encoded)))
	} else {
		out := os.Stdout
		if result.IsError {
			out = os.Stderr
		}
		for _, block := range result.Content {
			printLines(out, blockText(block))
		}
		if len(result.Content) == 0 && result.StructuredContent != nil {
			if err := printJSON(result.StructuredContent); err != nil {
				return err
			}
		}
	}
	if result.IsError {
		return exit(1)
	}
	return nil
}

func blockText(block mcp.Content) string {
	switch block := block.(type) {
	case *mcp.TextContent:
		return block.Text
	case *mcp.EmbeddedResource:
		if block.Resource != nil && block.Resource.Text != "" {
			return block.Resource.Text
		}
	}
	return "(a block that is not text; --json shows it)"
}
