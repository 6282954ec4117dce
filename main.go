// Grit guards an AI agent's tool calls, to MCP servers and to a coding client's
// own tools. It authorises each call, contains its paths, snapshots what it may
// change, screens its result, and records it in a chain that shows tampering.
package main

import (
	"os"

	"github.com/grit-mcp/grit/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
