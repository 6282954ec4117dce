package undo

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/lines"
	"github.com/grit-mcp/grit/internal/dev/recorder"
)

// Timeline measures log, diff, undo and report, each as a whole process, and writes tables of the figures.
func Timeline(w io.Writer, gritBinary string) error {
	dir, err := os.MkdirTemp("", "grit-bench-timeline-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, measure := range []func(*bench){(*bench).measureLongLedger, (*bench).measureReport, (*bench).measureMerges, (*bench).measurePrompt} {
		b := &bench{table: table, grit: gritBinary, base: filepath.Join(dir, "w")}
		measure(b)
		if err := errors.Join(b.err, table.Flush(), os.RemoveAll(b.base)); err != nil {
			return err
		}
	}
	return nil
}

// beside returns a bench with a project of its own.
func (b *bench) beside(name string) *bench {
	other := &bench{table: b.table, grit: b.grit, base: b.path(name)}
	other.do(func() error { return os.MkdirAll(other.path("tree", ".grit"), 0o700) })
	return other
}

// record fills the ledger and the store as a client's hooks would.
func (b *bench) record(calls func(*recorder.Recorder)) {
	if b.err != nil {
		return
	}
	r := recorder.Open(b.path("tree"), b.path("home"))
	calls(r)
	b.err = errors.Join(b.err, r.Close())
	unix.Sync()
}

func (b *bench) edit(p recorder.Prompt, name, content string) {
	p.Write(name, func() { b.put("tree/"+name, content) })
}

// timeGrit times a command of grit's, which must say what shows that it did its work.
func (b *bench) timeGrit(says string, args ...string) time.Duration {
	output, took := b.exec(b.grit, args...)
	if b.err == nil && !strings.Contains(output, says) {
		b.err = fmt.Errorf("grit %s did not say %q: %.300s", args[0], says, output)
	}
	return took
}

func (b *bench) measureLongLedger() {
	short, long := b.beside("short"), b.beside("long")
	long.record(func(r *recorder.Recorder) {
		for range 1000 { // each is 1,000 records
			p := r.Prompt("one", "read a great deal")
			for range 499 {
				p.Read("src/main.go")
			}
			r.Prompt("one", "go on")
		}
	})
	for _, each := range []*bench{short, long} {
		each.record(func(r *recorder.Recorder) {
			r.Prompt("one", "think first")
			p := r.Prompt("one", "write five files")
			for i := range 5 {
				each.edit(p, fmt.Sprint("file", i), each.next())
			}
		})
	}
	fmt.Fprintf(b.table, "the last prompt\ton a dozen records\ton a million\tratio\n")
	for _, command := range [][]string{{"log", "-n", "20"}, {"diff"}, {"undo"}} {
		took := map[*bench][]time.Duration{}
		for range 21 {
			for _, each := range []*bench{short, long} {
				took[each] = append(took[each], each.timeGrit("file4", command...))
				if command[0] == "undo" {
					each.timeGrit("file4", "redo")
				}
			}
		}
		few, many := median(took[short]), median(took[long])
		fmt.Fprintf(b.table, "  %s\t%.1f ms\t%.1f ms\t%.2fx\n", strings.Join(command, " "), few.Seconds()*1000, many.Seconds()*1000, float64(many)/float64(few))
	}
	b.err = errors.Join(short.err, long.err)
}

// measurePrompt undoes 50 calls in a project that is a git repository, so that undo's look at the index counts.
func (b *bench) measurePrompt() {
	b.do(func() error { return errors.Join(generate(b.path("tree")), os.Mkdir(b.path("tree", ".grit"), 0o700)) })
	b.put("home/.gitconfig", "[core]\nexcludesFile = ~/ignore\n[user]\nname = bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
	b.put("home/ignore", ".grit\n")
	b.exec("git", "init", "--quiet")
	time.Sleep(time.Second) // git rereads every file that is as new as its index
	before, _ := b.gitSnapshot()
	b.exec("git", "commit", "--quiet", "--message", "all")
	b.exec("cp", "-Rl", b.path("git"), b.path("tree", ".git"))

	var names []string
	b.record(func(r *recorder.Recorder) {
		p := r.Prompt("one", "edit fifty files")
		for i := 0; i < 100_000; i += 2000 {
			name := fmt.Sprintf("d%02d/d0/file%d.go", i/1000, i)
			names = append(names, name)
			p.Shell("edit", func() { b.put("tree/"+name, source(uint64(i), 200+i*7919%1800, 1)) })
		}
	})
	b.edited = names[len(names)-1]
	original := source(98_000, 200+98_000*7919%1800, 0)
	after, _ := b.gitSnapshot()

	var grit, whole, named []time.Duration
	for range rollbacks {
		unix.Sync()
		_, save := b.gitSnapshot()
		_, restore := b.exec("git", "read-tree", "--reset", "-u", before)
		whole = append(whole, save+restore)
		b.expect(original)
		b.exec("git", "read-tree", "--reset", "-u", after)

		_, restore = b.exec("git", append([]string{"checkout", before, "--"}, names...)...)
		named = append(named, restore)
		b.expect(original)
		b.exec("git", "read-tree", "--reset", "-u", after)

		unix.Sync()
		undo := b.command(b.grit, "undo")
		undo.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.path("home")} // so that it sees the project's repository
		grit = append(grit, b.do(undo.Run))
		b.expect(original)
		b.timeGrit(b.edited, "redo")
	}
	fmt.Fprintf(b.table, "undo of 50 calls in 100,000 files\tshadow git\tgrit\tratio\n")
	b.compare("git stores the tree, and restores it", median(whole), median(grit))
	b.compare("git is given the paths, and stores nothing", median(named), median(grit))
}

func (b *bench) measureReport() {
	fmt.Fprintf(b.table, "report, half of the calls writing 4 KB\ttime\tpeak memory\tsize\n")
	for _, calls := range []int{1000, 10_000} {
		each := b.beside(fmt.Sprint(calls))
		each.record(func(r *recorder.Recorder) {
			var p recorder.Prompt
			for i := range calls / 2 {
				if i%25 == 0 {
					p = r.Prompt("one", "rewrite some files")
				}
				name := fmt.Sprintf("src/file%d.go", i%500)
				p.Read(name)
				each.edit(p, name, source(uint64(i), 4096, 0))
			}
		})
		report := &client{cmd: each.command(b.grit, "report", "-o", each.path("page", "report.html"))}
		each.put("page/report.html", "")
		peak := "not measured"
		took := each.do(func() error {
			if err := report.cmd.Start(); err != nil {
				return err
			}
			for now := report.peakMemory(); strings.HasSuffix(now, "MB"); now = report.peakMemory() {
				peak = now
				time.Sleep(5 * time.Millisecond)
			}
			return report.cmd.Wait()
		})
		_, size := each.usage("page")
		fmt.Fprintf(b.table, "  %d calls\t%.2f s\t%s\t%s\n", calls, took.Seconds(), peak, megabytes(size))
		b.err = errors.Join(b.err, each.err)
	}
}

// measureMerges times the merge alone, on the largest texts that it takes.
func (b *bench) measureMerges() {
	coins := func(seed uint64) string {
		var text strings.Builder
		random := rand.New(rand.NewPCG(seed, 0))
		for range 500_000 {
			text.WriteString([]string{"a\n", "b\n"}[random.IntN(2)])
		}
		return text.String()
	}
	large, same := source(1, 15<<20, 0)+"\n", strings.Repeat("same\n", 499_000)
	fmt.Fprintf(b.table, "a merge\ttime\tclean\n")
	for _, m := range []struct{ name, base, current, wanted string }{
		{"15 MiB, edited at each end", large, "first\n" + large, large + "last\n"},
		{"499,000 equal lines, edited at each end", same, "first\n" + same, same + "last\n"},
		{"500,000 lines of two kinds, all shuffled", coins(1), coins(2), coins(3)},
	} {
		began := time.Now()
		_, clean := lines.Merge(m.base, m.current, m.wanted)
		fmt.Fprintf(b.table, "  %s\t%.2f s\t%t\n", m.name, time.Since(began).Seconds(), clean)
	}
}
