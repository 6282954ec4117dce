// Package undo measures snapshots and rollback through the real binary, beside
// a shadow git repository: git with a GIT_DIR outside the tree.
package undo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const (
	edits     = 1000
	gitEdits  = 15
	rollbacks = 9
	settle    = 3 * time.Second // for the wrapper's work once calls go quiet
)

// Run builds the trees in a temporary folder, and writes a table of the figures. It needs git and go on PATH.
func Run(w io.Writer, gritBinary string) error {
	dir, err := os.MkdirTemp("", "grit-bench-undo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := testkit.Build(dir, "github.com/grit-mcp/grit/internal/dev/testserver"); err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for i, t := range []tree{
		{"Go's source", copyGoSource, "cmd/compile/internal/ssa/edited.go", true},
		{"generated", generate, "d07/d3/edited.go", true},
		{"one 1 GB file", oneLargeFile, "edited.go", false},
	} {
		b := &bench{tree: t, table: table, grit: gritBinary, server: filepath.Join(dir, "testserver"), base: filepath.Join(dir, fmt.Sprint(i))}
		if err := errors.Join(b.run(), table.Flush(), os.RemoveAll(b.base)); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	logs := &bench{tree: tree{edited: "edited.go"}, table: table, grit: gritBinary, server: filepath.Join(dir, "testserver"), base: filepath.Join(dir, "log")}
	if err := errors.Join(logs.growingLog(), table.Flush(), os.RemoveAll(logs.base)); err != nil {
		return fmt.Errorf("a growing log: %w", err)
	}
	return nil
}

type tree struct {
	name      string
	make      func(dir string) error
	edited    string
	besideGit bool // without it, only memory is measured
}

// A bench measures one tree. After its first failure every step does nothing.
type bench struct {
	tree
	table              io.Writer
	grit, server, base string
	version            int
	err                error
}

func (b *bench) path(elem ...string) string { return filepath.Join(b.base, filepath.Join(elem...)) }

func (b *bench) do(step func() error) time.Duration {
	start := time.Now()
	if b.err == nil {
		b.err = step()
	}
	return time.Since(start)
}

func (b *bench) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = b.path("tree")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.path("home"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + b.path("git"), "GIT_WORK_TREE=" + cmd.Dir}
	return cmd
}

func (b *bench) exec(name string, args ...string) (output string, took time.Duration) {
	took = b.do(func() error {
		out, err := b.command(name, args...).CombinedOutput()
		output = strings.TrimSpace(string(out))
		if err != nil {
			return fmt.Errorf("%s %s: %w: %s", name, args[0], err, output)
		}
		return nil
	})
	return output, took
}

func (b *bench) gitSnapshot() (id string, took time.Duration) {
	_, add := b.exec("git", "add", "-A")
	id, write := b.exec("git", "write-tree")
	return id, add + write
}

func (b *bench) put(name, content string) {
	b.do(func() error {
		return errors.Join(os.MkdirAll(filepath.Dir(b.path(name)), 0o755), os.WriteFile(b.path(name), []byte(content), 0o644))
	})
}

// next returns the edited file with one line changed.
func (b *bench) next() string {
	b.version++
	return source(0, 4096, b.version)
}

func (b *bench) run() error {
	b.do(func() error { return b.make(b.path("tree")) })
	b.put("tree/"+b.edited, b.next())
	files, _ := b.usage("tree")
	b.put("tree/.grit/policy.toml", "version = 1\n[servers.bench.tools.write]\npaths = [\"path\"]\n")
	b.put("home/.gitconfig", "[core]\nexcludesFile = ~/ignore\n")
	b.put("home/ignore", ".grit\n")
	fmt.Fprintf(b.table, "%s, %d files\tshadow git\tgrit\tratio\n", b.name, files)

	var gitFirst time.Duration
	unix.Sync()
	if b.besideGit {
		b.exec("git", "init", "--quiet")
		b.warm()
		_, gitFirst = b.gitSnapshot()
		unix.Sync()
		b.warm()
	}
	guarded := b.connect(b.grit, "run", "--name", "bench", "--", b.server)
	first := b.write(guarded)
	time.Sleep(settle)
	if b.besideGit {
		b.compare("first snapshot", gitFirst, first)
		_, gitDisk := b.usage("git")
		_, disk := b.usage("tree/.grit/snapshots")
		fmt.Fprintf(b.table, "  its disk space\t%s\t%s\t%.1fx\n", megabytes(gitDisk), megabytes(disk), float64(gitDisk)/float64(disk))
		b.measureEdits(guarded, disk)
		b.measureRollback(guarded)
	}
	fmt.Fprintf(b.table, "  peak memory\t\t%s\t\n", guarded.peakMemory())
	return errors.Join(b.err, guarded.close())
}

// measureEdits alternates blocks of guarded and direct writes, and git's snapshots, so that all meet the same load.
func (b *bench) measureEdits(guarded *client, diskBefore int64) {
	direct := b.connect(b.server)
	var through, bare, git []time.Duration
	for len(through) < edits {
		for range min(edits/gitEdits+1, edits-len(through)) {
			through = append(through, b.write(guarded))
		}
		for range 20 {
			bare = append(bare, b.write(direct))
		}
		_, took := b.gitSnapshot()
		git = append(git, took)
		unix.Sync() // git syncs nothing, and would leave that to grit's next sync
	}
	b.err = errors.Join(b.err, direct.close())
	b.compare("latency added to a write", median(git), median(through)-median(bare))
	time.Sleep(settle)
	_, disk := b.usage("tree/.grit/snapshots")
	fmt.Fprintf(b.table, "  growth over %d edits\t\t%s\t\n", edits, megabytes(disk-diskBefore))
}

// measureRollback has git, like grit, store what it is about to replace.
func (b *bench) measureRollback(guarded *client) {
	var grit, git []time.Duration
	for range rollbacks {
		before := b.next()
		b.put("tree/"+b.edited, before)
		id, _ := b.gitSnapshot()
		b.put("tree/"+b.edited, b.next())
		_, save := b.gitSnapshot()
		_, restore := b.exec("git", "checkout", id, "--", b.edited)
		git = append(git, save+restore)
		b.expect(before)

		unix.Sync()
		b.write(guarded)
		_, took := b.exec(b.grit, "rollback", "last")
		grit = append(grit, took)
		b.expect(before)
		time.Sleep(settle / 3)
	}
	b.compare("rollback of one file", median(git), median(grit))
}

func (b *bench) expect(content string) {
	b.do(func() error {
		got, err := os.ReadFile(b.path("tree", b.edited))
		if err == nil && string(got) != content {
			err = errors.New("the rollback did not bring the file back")
		}
		return err
	})
}

func (b *bench) compare(what string, git, grit time.Duration) {
	if b.err == nil {
		fmt.Fprintf(b.table, "  %s\t%.1f ms\t%.1f ms\t%.1fx\n", what, git.Seconds()*1000, grit.Seconds()*1000, float64(git)/float64(grit))
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }

// warm reads the tree, so that both first snapshots find it in the page cache.
func (b *bench) warm() {
	b.do(func() error {
		return filepath.WalkDir(b.path("tree"), func(path string, d os.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				_, err = os.ReadFile(path)
			}
			return err
		})
	})
}

// usage counts the files in a folder, and the blocks that it takes up, as du does.
func (b *bench) usage(name string) (files int, bytes int64) {
	b.do(func() error {
		return filepath.WalkDir(b.path(name), func(path string, d os.DirEntry, err error) error {
			var st unix.Stat_t
			err = errors.Join(err, unix.Lstat(path, &st))
			if err == nil && !d.IsDir() {
				files++
			}
			bytes += st.Blocks * 512
			return err
		})
	})
	return files, bytes
}
