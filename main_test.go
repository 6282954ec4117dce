package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// Each script starts in $WORK, with a fresh $HOME outside it.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", t.TempDir())
			env.Setenv("TMPDIR", t.TempDir())
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, errors.New("unknown condition " + name)
			}
			return os.Geteuid() == 0, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus, "terminal": onTerminal},
	})
}

// wantStatus is `status N PROGRAM ARGS...`: exec, with an exact exit status.
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// onTerminal is `terminal PROGRAM ARGS...`: exec, with a terminal as stdout.
// testscript's ttyout closes its terminal unread, and so can lose the last lines.
func onTerminal(ts *testscript.TestScript, _ bool, args []string) {
	screen, tty, err := pty.Open()
	ts.Check(err)
	defer screen.Close()
	shown := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(screen) // Linux ends a terminal with an error
		shown <- all
	}()
	err = ts.Exec("sh", append([]string{"-c", `exec "$@" > "$0"`, tty.Name()}, args...)...)
	ts.Check(errors.Join(err, tty.Close()))
	_, err = ts.Stdout().Write(<-shown)
	ts.Check(err)
}
