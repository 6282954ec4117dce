package child

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

func shell(t *testing.T, script string, stderr io.Writer, terminal bool) *Process {
	t.Helper()
	p, err := Start(Command{Argv: []string{"sh", "-c", script}, Env: os.Environ(), Stderr: stderr, Terminal: terminal})
	if err != nil {
		t.Fatal(err)
	}
	p.Stdout.SetReadDeadline(time.Now().Add(20 * time.Second))
	t.Cleanup(func() {
		p.Stop(0)
		p.Stdin.Close()
		p.Stdout.Close()
	})
	return p
}

// rest reads to the end of stdout, which comes only when no process holds it.
func rest(t *testing.T, p *Process) string {
	t.Helper()
	out, err := io.ReadAll(p.Stdout)
	if err != nil {
		t.Fatalf("stdout is still held, after %q: %v", out, err)
	}
	return string(out)
}

func ready(t *testing.T, p *Process) {
	t.Helper()
	if _, err := bufio.NewReader(p.Stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
}

func TestStreamsAndStatus(t *testing.T) {
	var stderr bytes.Buffer
	p := shell(t, `cat; head -c 262144 /dev/zero >&2; exit 7`, &stderr, false)
	p.Stdin.WriteString("hello")
	p.Stdin.Close()
	if status := p.Wait(); status != 7 || stderr.Len() != 262144 {
		t.Errorf("status %d, %d bytes of stderr", status, stderr.Len())
	}
	if out := rest(t, p); out != "hello" {
		t.Errorf("stdout %q", out)
	}
}

func TestStdoutEndsWhileTheServerLives(t *testing.T) {
	p := shell(t, `exec sleep 60 >&-`, io.Discard, false)
	rest(t, p)
	if status := p.Stop(time.Minute); status != 143 {
		t.Errorf("status %d", status)
	}
}

func TestTerminal(t *testing.T) {
	for terminal, want := range map[bool]string{true: "2\nend\n", false: "end\n"} {
		var stderr bytes.Buffer
		shell(t, `for fd in 0 1 2 3; do [ -t $fd ] && echo $fd >&2; done; echo end >&2`, &stderr, terminal).Wait()
		if stderr.String() != want {
			t.Errorf("terminal %v: stderr %q", terminal, &stderr)
		}
	}
}

func TestBadStderrStopsNothing(t *testing.T) {
	r, stuck := io.Pipe()
	defer r.Close()
	if status := shell(t, `echo x >&2; exit 3`, stuck, false).Wait(); status != 3 {
		t.Errorf("stuck writer: status %d", status)
	}
	r.Close()
	if status := shell(t, `head -c 999999 /dev/zero >&2`, stuck, false).Wait(); status != 0 {
		t.Errorf("failing writer: status %d", status)
	}
}

func TestSignal(t *testing.T) {
	p := shell(t, `echo; read x`, io.Discard, false)
	ready(t, p)
	p.Signal(syscall.SIGUSR1)
	if status := p.Wait(); status != 128+int(syscall.SIGUSR1) {
		t.Errorf("status %d", status)
	}
	p.Signal(syscall.SIGUSR1)
}

func TestStopGivesGraceBehindAShell(t *testing.T) {
	p := shell(t, `sh -c 'trap "sleep 0.5; echo saved; exit" TERM; echo; read x'; true`, io.Discard, false)
	ready(t, p)
	p.Stop(time.Minute)
	if out := rest(t, p); out != "saved\n" {
		t.Errorf("stdout %q", out)
	}
}

func TestNothingIsLeft(t *testing.T) {
	strays := `trap "" TERM; sleep 60 & (sleep 60 &); `
	if runtime.GOOS == "linux" {
		strays += `(setsid sh -c 'sleep 60 &' &); `
	}
	p := shell(t, strays+`exit 5`, io.Discard, false)
	if status := p.Wait(); status != 5 {
		t.Errorf("status %d", status)
	}
	rest(t, p)

	p = shell(t, strays+`echo; sleep 60`, io.Discard, false)
	ready(t, p)
	go p.Stop(time.Hour)
	if status := p.Stop(20 * time.Millisecond); status != 137 {
		t.Errorf("status %d", status)
	}
	rest(t, p)
}

func TestUnusableCommands(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	os.WriteFile("plain", []byte("#!/bin/sh\n"), 0o644)
	os.WriteFile("crlf", []byte("#!/bin/sh\r\n"), 0o755)
	os.WriteFile("bare", []byte("echo\n"), 0o755)
	for name, want := range map[string][2]string{
		"absent":                      {"no such program on PATH (" + dir + ")", "full path"},
		"npx -y x":                    {"no such program", "separate words"},
		"plain":                       {"is not executable", "chmod +x"},
		"./plain":                     {"permission denied", "chmod +x"},
		"./absent":                    {"no such file", dir},
		"crlf":                        {"interpreter is missing", "CRLF"},
		"bare":                        {"exec format error", "#!"},
		"":                            {"no server command", "--"},
		filepath.Join(dir, "plain/x"): {"not a directory", "check the command"},
	} {
		_, err := Start(Command{Argv: []string{name}, Stderr: io.Discard})
		if err == nil || !strings.Contains(err.Error(), want[0]) || !strings.Contains(hint.Of(err), want[1]) {
			t.Errorf("%q: %v; hint: %s", name, err, hint.Of(err))
		}
	}
}

func TestEnviron(t *testing.T) {
	parent := []string{"PATH=/a/b", "LC_ALL=C", "GRIT_TOKEN=t", "KEY=old", "OTHER=x=y"}
	extra := map[string]string{"KEY": "new", "GRIT_X": "1"}
	for inherit, want := range map[string][]string{
		"*":                {"PATH=/a/b", "LC_ALL=C", "OTHER=x=y", "KEY=new"},
		"PATH LC_* GRIT_*": {"PATH=/a/b", "LC_ALL=C", "KEY=new"},
		"":                 {"KEY=new"},
	} {
		if got := Environ(parent, strings.Fields(inherit), extra); !slices.Equal(got, want) {
			t.Errorf("%q: %q", inherit, got)
		}
	}
	p, err := Start(Command{Argv: []string{"env"}, Stderr: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	if out := rest(t, p); out != "" {
		t.Errorf("an empty environment became %q", out)
	}
}

func TestKeeperRunsBeforeCostlyPackages(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "./keeper").Output()
	if deps := strings.Fields(string(out)); err != nil || slices.Contains(deps, "unicode") {
		t.Errorf("the keeper waits for unicode: %v %v", deps, err)
	}
}

func BenchmarkStart(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			exec.Command("true").Run()
		}
	})
	b.Run("kept", func(b *testing.B) {
		for b.Loop() {
			p, err := Start(Command{Argv: []string{"true"}, Stderr: io.Discard})
			if err != nil {
				b.Fatal(err)
			}
			p.Wait()
			p.Stdin.Close()
			p.Stdout.Close()
		}
	})
}
