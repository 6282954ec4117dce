package wire

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// Neither layer gives the tool's paths, so each also finds and judges them by itself.
const (
	organisationsPolicy = `version = 1
deny = ["**/*.tfstate", "~/.aws"]
read_only = [".github/workflows"]
[agents.default]
classes = ["filesystem:*", "network:read"]
`
	personsPolicy = `version = 1
deny = ["notes/private"]
[servers.bench.defaults]
max_result = "4MiB"
`
)

// Layers compares a small read-only call under three layers with one under the
// project's alone. It builds grit as tests do, to leave /etc/grit alone.
func (b *Bench) Layers() (err error) {
	home := filepath.Join(b.dir, "layered")
	for path, text := range map[string]string{
		strings.Replace(testkit.OrganisationPolicy, "~", home, 1): organisationsPolicy,
		filepath.Join(home, ".config", "grit", "policy.toml"):     personsPolicy,
	} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o644))
	}
	if err = errors.Join(err, testkit.Build(home, ".")); err != nil {
		return err
	}
	run := []string{filepath.Join(home, "grit"), "run", "--name", "bench", "--"}
	names, prefixes := []string{"one layer", "three layers"}, [][]string{run, append([]string{"env", "HOME=" + home}, run...)}
	if len(b.other) > 0 {
		names, prefixes = append(names, "other"), append(prefixes, b.other)
	}
	clients := make([]*client, len(prefixes))
	for i, prefix := range prefixes {
		project, setUp := b.newProject()
		if setUp == nil {
			clients[i], setUp = b.serve(project, prefix)
		}
		if setUp != nil {
			return setUp
		}
		defer func() { err = errors.Join(err, clients[i].close()) }()
	}
	const blocks, calls = 50, 200 // after one block to warm up
	times := make([][]time.Duration, len(clients))
	for block := range blocks + 1 {
		for i, c := range clients {
			b.random = rand.New(rand.NewPCG(1, uint64(block))) // Each gets the same results.
			took, err := b.calls(c, calls, 200)
			if err != nil {
				return fmt.Errorf("%s: %w", names[i], err)
			}
			if block > 0 {
				times[i] = append(times[i], took...)
			}
		}
	}
	fmt.Fprint(b.w, "round trip, 200 B, in layers:")
	for i, name := range names {
		fmt.Fprintf(b.w, "  %s %v (%.2fx)", name, median(times[i]), ratio(median(times[i]), median(times[0])))
	}
	fmt.Fprintln(b.w)
	return nil
}
