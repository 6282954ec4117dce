package undo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

// Hooks times `grit hook` as whole processes, beside `grit --version` and shadow git.
func Hooks(w io.Writer, gritBinary string) error {
	dir, err := os.MkdirTemp("", "grit-bench-hooks-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for i, t := range []tree{
		{name: "Go's source", make: copyGoSource, edited: "cmd/compile/internal/ssa/edited.go"},
		{name: "generated", make: generate, edited: "d07/d3/edited.go"},
	} {
		b := &hookBench{bench: &bench{tree: t, table: table, grit: gritBinary, base: fmt.Sprint(dir, "/", i)}}
		b.run(i * 200_000)
		if err := errors.Join(b.err, table.Flush(), os.RemoveAll(b.base)); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}

type hookBench struct {
	*bench
	calls int
}

func (b *hookBench) run(records int) {
	b.do(func() error { return b.make(b.path("tree")) })
	b.put("tree/"+b.edited, b.next())
	b.put("home/.gitconfig", "[core]\nexcludesFile = ~/ignore\n")
	b.put("home/ignore", ".grit\n")
	b.put("home/.claude/settings.json", "{}")
	b.put("elsewhere/file", "")
	files, _ := b.usage("tree")
	b.exec(b.grit, "install", "--all", "--yes")
	b.fillLedger(records)
	b.exec("git", "init", "--quiet")
	b.gitSnapshot()
	b.event("tree", `"hook_event_name":"UserPromptSubmit","prompt":"measure"`)
	b.call("Bash", `{"command":"./generate"}`, true)
	unix.Sync()
	time.Sleep(settle) // files that have only just been written are read again at each snapshot

	read := `{"file_path":` + testkit.Quote(b.path("tree", b.edited)) + `}`
	times := map[string][]time.Duration{}
	add := func(name string, took time.Duration) { times[name] = append(times[name], took) }
	for range 60 {
		_, version := b.exec(b.grit, "--version")
		add("version", version)
		add("elsewhere", b.event("elsewhere", `"hook_event_name":"PreToolUse","tool_name":"Read","tool_input":`+read))
		before, after := b.call("Read", read, false)
		add("before read", before)
		add("after read", after)
		before, after = b.call("Bash", `{"command":"git status --short | head"}`, false)
		add("before look", before)
		add("after look", after)
		before, after = b.call("Write", read, true)
		add("write", before+after)
	}
	for range 9 {
		before, after := b.call("Bash", `{"command":"./generate"}`, true)
		add("shell", before+after)
		_, first := b.gitSnapshot()
		b.put("tree/"+b.edited, b.next())
		_, second := b.gitSnapshot()
		add("git", first+second)
	}
	if b.err != nil {
		return
	}
	fmt.Fprintf(b.table, "hooks: %s, %d files, %d records\tfloor\tgrit\tratio\n", b.name, files, records)
	for _, row := range [][3]string{
		{"an event where grit is not installed", "version", "elsewhere"},
		{"before a read", "version", "before read"},
		{"after a read", "version", "after read"},
		{"before a command that only reads", "version", "before look"},
		{"after a command that only reads", "version", "after look"},
		{"both events of a write", "version", "write"},
		{"both events of a command that writes", "git", "shell"},
	} {
		floor, took := median(times[row[1]]), median(times[row[2]])
		fmt.Fprintf(b.table, "  %s\t%s %.1f ms\t%.1f ms\t%.2fx\n", row[0], row[1], floor.Seconds()*1000, took.Seconds()*1000, float64(took)/float64(floor))
	}
}

func (b *hookBench) fillLedger(records int) {
	b.do(func() error {
		l, err := ledger.Open(b.path("tree", ".grit"), b.path("home", ".config", "grit"))
		if err != nil {
			return err
		}
		for i := 0; i < records && err == nil; i++ {
			_, err = l.Append(&ledger.Record{Kind: ledger.KindCall, Server: "builtin", Tool: "read", Decision: ledger.DecisionDenied})
		}
		return errors.Join(err, l.Close())
	})
}

// call sends the two events of a call, and between them edits the file if the call writes.
func (b *hookBench) call(tool, input string, writes bool) (before, after time.Duration) {
	b.calls++
	members := fmt.Sprintf(`"tool_name":%q,"tool_input":%s,"tool_use_id":"%d"`, tool, input, b.calls)
	before = b.event("tree", `"hook_event_name":"PreToolUse",`+members)
	if writes {
		b.put("tree/"+b.edited, b.next())
	}
	return before, b.event("tree", `"hook_event_name":"PostToolUse",`+members+`,"tool_response":{"stdout":`+testkit.Quote(source(0, 2048, 0))+`}`)
}

// event runs the hook in a folder, which is also the conversation's name. The hook must have nothing to say.
func (b *hookBench) event(folder, members string) time.Duration {
	cmd := b.command(b.grit, "hook", "claude")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":%q,"cwd":%s,%s}`, folder, testkit.Quote(b.path(folder)), members))
	return b.do(func() error {
		out, err := cmd.CombinedOutput()
		if err == nil && len(out) > 0 {
			err = fmt.Errorf("the hook said: %s", out)
		}
		return err
	})
}
