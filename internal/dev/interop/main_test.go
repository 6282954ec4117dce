//go:build interop

// Package interop tests the built binary with real servers and clients.
package interop

import (
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }
