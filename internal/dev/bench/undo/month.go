package undo

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/grit-mcp/grit/internal/builtin"
	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/host"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state/conversation"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/wrap"
)

const (
	monthCalls = 100_000
	monthFiles = 1000
)

// Month compares a project after a month of heavy use with one after its first day.
func Month(w io.Writer, gritBinary string) error {
	dir, err := os.MkdirTemp("", "grit-bench-month-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	var projects []*hookBench
	for _, calls := range []int{monthCalls / 30, monthCalls} {
		b := &hookBench{bench: &bench{tree: tree{edited: "edited.go"}, grit: gritBinary, base: fmt.Sprint(dir, "/", calls)}}
		b.work(calls)
		projects = append(projects, b)
	}
	day, month := projects[0], projects[1]
	fmt.Fprintf(table, "a client's own tools\t%d calls\t%d calls\tratio\n", day.calls, month.calls)
	for _, folder := range []string{"tree/.grit", "tree/.grit/audit", "tree/.grit/snapshots", "home/.config/grit"} {
		_, small := day.usage(folder)
		_, large := month.usage(folder)
		fmt.Fprintf(table, "  %s\t%s\t%s\t%.1fx\n", folder, megabytes(small), megabytes(large), float64(large)/float64(small))
	}
	time.Sleep(settle)
	for _, row := range []struct {
		name, tool, input string
		writes            bool
	}{
		{"a read", "Read", `{"file_path":"edited.go"}`, false},
		{"a write", "Write", `{"file_path":"edited.go"}`, true},
		{"a command that writes", "Bash", `{"command":"./generate"}`, true},
	} {
		times := make([][]time.Duration, len(projects))
		for range 101 {
			for i, b := range projects {
				before, after := b.call(row.tool, row.input, row.writes)
				times[i] = append(times[i], before+after)
			}
		}
		first, last := median(times[0]), median(times[1])
		fmt.Fprintf(table, "  both events of %s\t%.1f ms\t%.1f ms\t%.2fx\n", row.name, first.Seconds()*1000, last.Seconds()*1000, float64(last)/float64(first))
	}
	return errors.Join(day.err, month.err, table.Flush())
}

// work fills a project with calls. Of each twenty, one prompt's, twelve read a
// file, four run a command that only reads, three edit a file, and one runs a
// command that writes two. A conversation has 25 prompts.
func (b *hookBench) work(calls int) {
	name := func(file int) string { return fmt.Sprintf("tree/d%d/file%d.go", file/50, file) }
	content := func(file, version int) string { return source(uint64(file), 1000+file*7919%9000, version) }
	for file := range monthFiles {
		b.put(name(file), content(file, 0))
	}
	b.put("tree/"+b.edited, b.next())
	b.put("home/.claude/settings.json", "{}")
	b.exec(b.grit, "install", "--all", "--yes")
	defer os.Setenv("HOME", os.Getenv("HOME"))
	os.Setenv("HOME", b.path("home"))

	f := &filler{hookBench: b}
	defer f.close()
	random := rand.New(rand.NewPCG(1, 1))
	for ; b.calls < calls && b.err == nil; b.calls++ {
		session := b.calls / 500
		if b.calls%20 == 0 {
			f.close()
			f.event(session, `"hook_event_name":"UserPromptSubmit","prompt":`+testkit.Quote(source(uint64(b.calls), 300, 0)))
		}
		file := random.IntN(monthFiles)
		path, output := testkit.Quote(b.path(name(file))), content(file, 0)
		tool, input, written := "Read", `{"file_path":`+path+`}`, []int(nil)
		switch n := b.calls % 20; {
		case n == 19:
			tool, input, written = "Bash", `{"command":"go generate ./... && go test ./..."}`, []int{file, random.IntN(monthFiles)}
		case n%5 == 3 && n > 5:
			tool, input, written = "Edit", `{"file_path":`+path+`,"old_string":`+testkit.Quote(output[:200])+`,"new_string":`+testkit.Quote(output[200:500])+`}`, []int{file}
		case n%5 == 1:
			tool, input = "Bash", fmt.Sprintf(`{"command":"grep -rn count%d d%d | head -50"}`, file, file/50)
		}
		members := fmt.Sprintf(`"tool_name":%q,"tool_input":%s,"tool_use_id":"w%d"`, tool, input, b.calls)
		f.event(session, `"hook_event_name":"PreToolUse",`+members)
		for _, file := range written {
			b.put(name(file), content(file, b.calls))
		}
		f.event(session, `"hook_event_name":"PostToolUse",`+members+`,"tool_response":{"stdout":`+testkit.Quote(output)+`}`)
	}
}

// A filler runs the hook's code in this process, and keeps its gate open until the next
// prompt. A process for each event would store the same, and take an hour.
type filler struct {
	*hookBench
	gate host.HookGate
}

type keptOpen struct{ host.HookGate }

func (keptOpen) Close(bool) error { return nil }

func (f *filler) open(root string) (_ host.HookGate, err error) {
	if f.gate == nil {
		f.gate, err = wrap.OpenForHooks(wrap.Config{Dir: root})
	}
	return keptOpen{f.gate}, err
}

func (f *filler) close() {
	if f.gate != nil {
		f.do(func() error { return f.gate.Close(true) })
	}
	f.gate = nil
}

func (f *filler) event(session int, members string) {
	hook := builtin.Hook{
		Home: f.path("home"), Conversations: conversation.Open(f.path("home", ".config", "grit")), Open: f.open, MainWorktree: project.MainWorktreeOf,
		Recover: func(root string) error { return project.Recover(root, project.Options{}) },
		Notice: func(_, id string) (string, error) {
			return history.Notice(ledger.Source{Dir: f.path("tree", ".grit"), KeyDir: f.path("home", ".config", "grit")}, id)
		},
	}
	f.do(func() error {
		var said strings.Builder
		event := fmt.Sprintf(`{"session_id":"%d","cwd":%s,%s}`, session, testkit.Quote(f.path("tree")), members)
		hook.Run(builtin.Named("claude"), strings.NewReader(event), &said, &said)
		if said.Len() > 0 {
			return fmt.Errorf("the hook said: %s", &said)
		}
		return nil
	})
}
