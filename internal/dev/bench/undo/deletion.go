package undo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const deletions = 3

// Deletion measures the rollback of a call that deleted 100,000 files, and of ones that deleted deep folders.
func Deletion(w io.Writer, gritBinary string) error {
	dir, err := os.MkdirTemp("", "grit-bench-deletion-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := testkit.Build(dir, "github.com/grit-mcp/grit/internal/dev/testserver"); err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	project := func(name string) *bench {
		b := &bench{table: table, grit: gritBinary, server: filepath.Join(dir, "testserver"), base: filepath.Join(dir, name)}
		b.put("tree/.grit/policy.toml", "version = 1\n[servers.bench.tools.remove]\npaths = [\"path\"]\n")
		b.put("home/.gitconfig", "[user]\nname = bench\nemail = bench@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
		return b
	}
	wide, shallow, deep := project("wide"), project("shallow"), project("deep")
	wide.measureDeletion()
	base, took := shallow.measureDepth(190), deep.measureDepth(1900)
	fmt.Fprintf(table, "undo of deleted folders\t190 deep\t1,900 deep\tratio\n")
	fmt.Fprintf(table, "  time\t%.1f ms\t%.1f ms\t%.1fx\n", base.Seconds()*1000, took.Seconds()*1000, float64(took)/float64(base))
	if err := errors.Join(wide.err, shallow.err, deep.err); err != nil {
		return err
	}
	return table.Flush()
}

// measureDeletion gives git its best case, a pack with no deltas. Unlike grit it syncs nothing, and that is not charged to it.
func (b *bench) measureDeletion() {
	b.do(func() error { return generate(b.path("tree/src")) })
	b.exec("git", "init", "--quiet")
	b.exec("git", "add", "src")
	b.exec("git", "commit", "--quiet", "--message", "all")
	b.exec("git", "repack", "-a", "-d", "-q", "--window=0")
	var git, grit []time.Duration
	var peak int64
	for range deletions {
		b.do(func() error { return os.RemoveAll(b.path("tree/src")) })
		unix.Sync()
		_, took := b.exec("git", "checkout", "--quiet", "--", "src")
		git = append(git, took)

		b.deleteGuarded("src")
		took, memory := b.timeRollback()
		grit, peak = append(grit, took), max(peak, memory)
		b.exec("git", "diff", "--quiet", "HEAD")
	}
	fmt.Fprintf(b.table, "undo of 100,000 deleted files\tgit checkout\tgrit\tratio\n")
	fmt.Fprintf(b.table, "  time\t%.1f s\t%.1f s\t%.2fx\n", median(git).Seconds(), median(grit).Seconds(), float64(median(grit))/float64(median(git)))
	fmt.Fprintf(b.table, "  peak memory\t\t%s\t\n", megabytes(peak))
}

func (b *bench) measureDepth(depth int) time.Duration {
	b.edited = strings.Repeat("d/", depth) + "a"
	b.put("tree/"+b.edited, "text")
	var times []time.Duration
	for range rollbacks {
		b.deleteGuarded("d")
		took, _ := b.timeRollback()
		times = append(times, took)
		b.expect("text")
	}
	return median(times)
}

func (b *bench) deleteGuarded(path string) {
	b.exec(b.grit, "call", "--name", "bench", "remove", `{"path":`+testkit.Quote(path)+`}`, "--", b.server)
	unix.Sync()
}

// timeRollback also returns the command's peak memory. It asks the kernel while
// the process lives: its rusage would include this program's own peak.
func (b *bench) timeRollback() (took time.Duration, peak int64) {
	took = b.do(func() error {
		cmd := b.command(b.grit, "rollback", "last")
		cmd.Stderr = os.Stderr
		if err := cmd.Start(); err != nil {
			return err
		}
		done := make(chan error)
		go func() { done <- cmd.Wait() }()
		for {
			select {
			case err := <-done:
				return err
			case <-time.After(10 * time.Millisecond):
				peak = max(peak, peakOf(cmd.Process.Pid))
			}
		}
	})
	return took, peak
}
