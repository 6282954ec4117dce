package testkit

import (
	"os"
	"testing"
)

// NoSandboxVariable, when set, says that a CI host is expected to have no sandbox.
const NoSandboxVariable = "GRIT_TEST_NO_SANDBOX"

// SkipWithoutSandbox ends a test that needs a part of the kernel's sandbox which
// the host lacks. Where CI is set it fails instead, since a run that skips these
// tests in silence would look like one that passed them.
func SkipWithoutSandbox(t testing.TB, lacking any) {
	t.Helper()
	if os.Getenv("CI") != "" && os.Getenv(NoSandboxVariable) == "" {
		t.Fatalf("this host lacks %v; if that is expected, set %s=1", lacking, NoSandboxVariable)
	}
	t.Skipf("this host lacks %v", lacking)
}
