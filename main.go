// Grit guards an MCP server: it authorises each tool call, contains its paths,
// snapshots what it may change, screens its result, and keeps an audit chain.
package main

import (
	"os"

	"github.com/grit-mcp/grit/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
