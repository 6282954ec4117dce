package testkit

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/durable"
)

// noReleaseVariable, when set, skips the tests that run the released program.
const noReleaseVariable = "GRIT_TEST_NO_RELEASE"

// Released returns the path of the program as it was last released. It is built
// once for each checkout, under .tools/.
func Released(t testing.TB) string {
	t.Helper()
	if os.Getenv(noReleaseVariable) != "" {
		t.Skip(noReleaseVariable, "is set")
	}
	program, err := buildRelease()
	if err != nil {
		t.Fatalf("cannot build the released program: %v\nset %s=1 to skip the tests that need it", err, noReleaseVariable)
	}
	return program
}

func buildRelease() (string, error) {
	root, err := output("go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return "", err
	}
	// The tests of several packages run at once.
	lock, err := durable.Lock(filepath.Join(root, ".tools", "release.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	source, err := output(filepath.Join(root, ".ci", "release"))
	if err != nil {
		return "", err
	}
	// The Go tool leaves a program that is up to date as it is.
	program := filepath.Join(source, "grit")
	_, err = output("go", "build", "-C", source, "-buildvcs=false", "-ldflags=-w", "-o", program, ".")
	return program, err
}

func output(name string, args ...string) (string, error) {
	out, err := exec.Command(name, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", name, err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}
