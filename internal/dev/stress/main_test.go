//go:build stress && linux

package stress

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

var seed = flag.Uint64("seed", 1, "the seed of every random choice")

// namespaceVariable is set for a test that runs again in a namespace, with the programs built already.
const namespaceVariable = "STRESS_IN_NAMESPACE"

func TestMain(m *testing.M) {
	if os.Getenv(namespaceVariable) != "" {
		os.Exit(m.Run())
	}
	status := testkit.Main(m, "-tags=stress", "github.com/grit-mcp/grit/internal/dev/stress/tap")
	if status != 0 {
		fmt.Printf("to make the same choices again: make stress ARGS='-seed=%d -short=%t'\n", *seed, flag.Parsed() && testing.Short())
	}
	os.Exit(status)
}
