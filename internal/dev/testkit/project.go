package testkit

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait, so that a hang fails its test. It measures nothing.
const patience = 90 * time.Second

// A Project is a temporary project, with a home and an outside folder beside it.
type Project struct {
	T              testing.TB
	Dir, Home, Out string
	Env            []string // added to the environment of every command
}

// NewProject makes a project. Unless policy is empty, it follows the version
// line in .grit/policy.toml.
func NewProject(t testing.TB, policy string) *Project {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	p := &Project{T: t, Dir: filepath.Join(base, "w"), Home: filepath.Join(base, "home"), Out: filepath.Join(base, "out")}
	p.Must(err)
	for _, dir := range []string{p.Dir, p.Home, p.Out} {
		p.Must(os.Mkdir(dir, 0o755))
	}
	if policy != "" {
		p.SetPolicy(policy)
	}
	return p
}

// Must fails the test on an error.
func (p *Project) Must(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}

// SetPolicy replaces the policy.
func (p *Project) SetPolicy(policy string) { p.Write(".grit/policy.toml", "version = 1\n"+policy) }

// Path returns name, taken from the project's root unless it is absolute.
func (p *Project) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, name)
}

// Write makes a file, and the folders above it.
func (p *Project) Write(name, content string) {
	p.T.Helper()
	p.Must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o755))
	p.Must(os.WriteFile(p.Path(name), []byte(content), 0o644))
}

// Absent is what Read returns for a file that cannot be read.
const Absent = "(absent)"

// Read returns a file's content, or Absent.
func (p *Project) Read(name string) string {
	data, err := os.ReadFile(p.Path(name))
	if err != nil {
		return Absent
	}
	return string(data)
}

// WantFile fails the test unless Read gives want.
func (p *Project) WantFile(name, want string) {
	p.T.Helper()
	if got := p.Read(name); got != want {
		p.T.Fatalf("%s holds %.200q, want %.200q", name, got, want)
	}
}

// Command returns a command that runs in the project, with its home.
func (p *Project) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = p.Dir
	cmd.Env = append([]string{"HOME=" + p.Home, "PATH=" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE")}, p.Env...)
	return cmd
}

// Try runs grit, and returns its output and exit status.
func (p *Project) Try(args ...string) (stdout, stderr string, status int) {
	p.T.Helper()
	var out, errOut bytes.Buffer
	cmd := p.Command("grit", args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		p.T.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// Grit runs grit, which must succeed, and returns its stdout.
func (p *Project) Grit(args ...string) string {
	p.T.Helper()
	stdout, stderr, status := p.Try(args...)
	if status != 0 {
		p.T.Fatalf("grit %s: status %d\n%s%s", strings.Join(args, " "), status, stdout, stderr)
	}
	return stdout
}

// An Entry is a line of `grit log --json`.
type Entry struct {
	ID, Agent, Server, Tool, Outcome, Step, Reason string

	Changes []struct {
		Path, Kind string
		Stray      bool
	}
	Findings []struct{ Kind, Rule string }
}

// Log returns the project's calls and rollbacks, oldest first.
func (p *Project) Log() []Entry {
	p.T.Helper()
	var entries []Entry
	for line := range strings.Lines(p.Grit("log", "--json")) {
		var e Entry
		p.Must(json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

// Eventually waits until done reports true.
func (p *Project) Eventually(what string, done func() bool) {
	p.T.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.T.Fatalf("gave up waiting for %s", what)
		}
	}
}
