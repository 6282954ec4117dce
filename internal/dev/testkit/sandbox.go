package testkit

import (
	"os"
	"testing"
)

// noSandboxVariable, when set, says that a CI host is expected to have no sandbox.
const noSandboxVariable = "GRIT_TEST_NO_SANDBOX"

// SkipWithoutSandbox ends a test that needs a part of the kernel's sandbox which
// the host lacks. Where CI is set it fails instead, since a run that skips these
// tests in silence would look like one that passed them.
func SkipWithoutSandbox(t testing.TB, lacking any) {
	t.Helper()
	if os.Getenv("CI") != "" && os.Getenv(noSandboxVariable) == "" {
		t.Fatalf("this host lacks %v; if that is expected, set %s=1", lacking, noSandboxVariable)
	}
	t.Skipf("this host lacks %v", lacking)
}
