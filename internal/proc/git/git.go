// Package git asks the git program about a repository, and changes nothing there.
package git

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
)

// Output runs a command in dir. A failure, or a missing git, leaves the output
// short, which each caller takes as "no".
func Output(ctx context.Context, dir, input string, args ...string) string {
	// A file system monitor is a program that the repository's own settings name.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "--no-optional-locks"}, args...)...)
	var out bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout = dir, strings.NewReader(input), &out
	cmd.Env = append(os.Environ(), "GIT_FLUSH=0")
	_ = cmd.Run()
	return out.String()
}

// Fields splits the output of a command that was given -z.
func Fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
