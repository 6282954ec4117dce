// Package wire measures what grit adds to a call, against a relay that only
// copies lines, and how its commands fare on a long ledger.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// The defaults are on: the path check, every scanner, and the ledger.
const policy = `version = 1
[servers.bench.tools.read]
mutates = false
paths = ["path"]
[servers.bench.tools.write]
paths = ["path"]
`

// A Bench is the programs and the corpus that every measurement uses.
type Bench struct {
	w               io.Writer
	dir, grit, peer string
	other           []string
	corpus          []byte
	encoded         []byte // the corpus as the inside of a JSON string, which the server sends as it is
	random          *rand.Rand
}

// New prepares a benchmark in the scratch folder dir. other, which may be
// empty, is the command prefix of another wrapper to measure beside grit.
func New(w io.Writer, dir, grit, peer string, other []string) (*Bench, error) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	var corpus []byte
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	err = fs.WalkDir(source, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == "cmd" || d.Name() == "testdata": // the standard library: cmd is mostly generated
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && d.Type().IsRegular():
			content, err := fs.ReadFile(source, path)
			corpus = append(corpus, content...)
			return err
		}
		return nil
	})
	b := &Bench{w: w, dir: dir, grit: grit, peer: peer, other: other, corpus: corpus, random: rand.New(rand.NewPCG(1, 1))}
	quoted := rawjson.Quote(strings.ToValidUTF8(string(corpus), "?"))
	b.encoded = quoted[1 : len(quoted)-1]
	return b, errors.Join(err, os.WriteFile(filepath.Join(dir, "corpus"), b.encoded, 0o644))
}

func (b *Bench) newProject() (string, error) {
	project, err := os.MkdirTemp(b.dir, "project")
	if err != nil {
		return "", err
	}
	return project, errors.Join(
		os.Mkdir(filepath.Join(project, ".grit"), 0o700), os.Mkdir(filepath.Join(project, "src"), 0o755),
		os.WriteFile(filepath.Join(project, ".grit", "policy.toml"), []byte(policy), 0o644),
		os.WriteFile(filepath.Join(project, "src", "main.go"), nil, 0o644))
}

func (b *Bench) command(project string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = project, append(os.Environ(), "HOME="+filepath.Join(b.dir, "home"))
	return cmd
}

// serve starts the server behind a prefix.
func (b *Bench) serve(project string, prefix []string) (*client, error) {
	c, err := start(b.command(project, slices.Concat(prefix, []string{b.peer, "serve", filepath.Join(b.dir, "corpus")})...))
	if err == nil {
		err = c.list()
	}
	return c, err
}

func (b *Bench) relayPrefix() []string { return []string{b.peer, "relay"} }

func (b *Bench) gritPrefix() []string { return []string{b.grit, "run", "--name", "bench", "--"} }

// calls makes n calls, each for another part of the corpus.
func (b *Bench) calls(c *client, n, length int) ([]time.Duration, error) {
	times := make([]time.Duration, n)
	for i := range times {
		// The slice must also fit the corpus as it is, which the HTTP server reads.
		start := b.nextSpace(b.random.IntN(len(b.corpus) - length - 1<<20))
		var err error
		times[i], err = c.call("read", start, b.nextSpace(start+length)-start)
		if err != nil {
			return nil, err
		}
	}
	return times, nil
}

// nextSpace finds a place at which the encoded corpus can be cut, since no escape or character has a space inside it.
func (b *Bench) nextSpace(from int) int { return from + bytes.IndexByte(b.encoded[from:], ' ') }

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2].Round(100 * time.Nanosecond)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// RoundTrips compares the median round trip of each way to reach the server.
func (b *Bench) RoundTrips() (err error) {
	project, err := b.newProject()
	if err != nil {
		return err
	}
	names, prefixes := []string{"direct", "relay", "grit"}, [][]string{nil, b.relayPrefix(), b.gritPrefix()}
	if len(b.other) > 0 {
		names, prefixes = append(names, "other"), append(prefixes, b.other)
	}
	clients := make([]*client, len(prefixes))
	for i, prefix := range prefixes {
		if clients[i], err = b.serve(project, prefix); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, clients[i].close()) }()
	}
	const blocks = 10 // after one to warm up
	for _, size := range []struct {
		name          string
		length, calls int
	}{{"200 B", 200, 1000}, {"100 KB", 100_000, 100}, {"5 MB", 5_000_000, 5}} {
		times := make([][]time.Duration, len(clients))
		for block := range blocks + 1 {
			for i, c := range clients {
				b.random = rand.New(rand.NewPCG(1, uint64(block))) // each gets the same results
				took, err := b.calls(c, size.calls, size.length)
				if err != nil {
					return fmt.Errorf("%s: %w", names[i], err)
				}
				if block > 0 {
					times[i] = append(times[i], took...)
				}
			}
		}
		fmt.Fprintf(b.w, "round trip, %s:", size.name)
		for i, name := range names {
			fmt.Fprintf(b.w, "  %s %v (%.2fx)", name, median(times[i]), ratio(median(times[i]), median(times[1])))
		}
		fmt.Fprintln(b.w)
	}
	return nil
}
