// Package testkit gives tests the real binaries, and projects to run them in.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

const module = "github.com/grit-mcp/grit"

// linkFlags has a program under test look for the organisation's policy in its
// home folder, so that it never reads the machine's own.
const linkFlags = "-ldflags=-w -X " + module + "/internal/project.systemPolicy=" + OrganisationPolicy

// OrganisationPolicy is where such a program, and a test's own process, has that layer.
const OrganisationPolicy = "~/.test-etc/grit/policy.toml"

// Main builds grit, the test server, and any other main packages named, puts
// them first on PATH, and runs the tests. When the tests have the race detector
// so does grit, and a race ends it with status 66.
func Main(m *testing.M, others ...string) int {
	bin, err := os.MkdirTemp("", "grit-bin-")
	if err == nil {
		defer os.RemoveAll(bin)
		err = os.Chmod(bin, 0o755) // some tests drop to another user
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	if err == nil {
		err = Build(bin, fmt.Sprint("-race=", race), module)
	}
	if err == nil {
		err = Build(bin, append(others, module+"/internal/dev/testserver")...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	os.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
	return m.Run()
}

// Build runs `go build` with these flags and packages, and puts the programs in dir.
func Build(dir string, args ...string) error {
	out, err := exec.Command("go", append([]string{"build", linkFlags, "-o", dir + "/"}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}
