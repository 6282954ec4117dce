// Package git asks the git program about a repository, and changes nothing there.
package git

import (
	"context"
	"os"
	"os/exec"
	"strings"
)

// Command returns a command that runs in dir, and takes no lock, fetches nothing,
// and starts no file system monitor, which is a program that the repository's own settings name.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "--no-optional-locks"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_FLUSH=0", "GIT_NO_LAZY_FETCH=1")
	return cmd
}

// Output runs a Command. A failure, or a missing git, leaves the output short, which each caller takes as "no".
func Output(ctx context.Context, dir, input string, args ...string) string {
	cmd := Command(ctx, dir, args...)
	cmd.Stdin = strings.NewReader(input)
	out, _ := cmd.Output()
	return string(out)
}

// Fields splits the output of a command that was given -z.
func Fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
