package testkit

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// A Reporter is what SQLite needs of a test.
type Reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// SQLite is the real sqlite3 program, holding a database open as a server would.
type SQLite struct {
	t   Reporter
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// OpenSQLite returns once the program has read the database. Flags go before its path.
func OpenSQLite(t Reporter, path string, flags ...string) *SQLite {
	t.Helper()
	s := &SQLite{t: t, cmd: exec.Command("sqlite3", append(flags, "-batch", "-bail", "-init", "/dev/null", path)...)}
	s.in, _ = s.cmd.StdinPipe() // these fail only once the program has started
	out, _ := s.cmd.StdoutPipe()
	s.out, s.cmd.Stderr = bufio.NewReader(out), s.cmd.Stdout
	if err := s.cmd.Start(); err != nil {
		t.Fatalf("this test needs the sqlite3 program: %v", err)
	}
	t.Cleanup(s.Kill)
	s.Run("select count(*) from sqlite_master")
	return s
}

// Run returns what the statements print, less the last newline.
func (s *SQLite) Run(sql string) string {
	s.t.Helper()
	const end = "end of output\n"
	fmt.Fprintf(s.in, "%s;\n.print %s", sql, end)
	var printed strings.Builder
	for {
		line, err := s.out.ReadString('\n')
		if err != nil {
			s.t.Fatalf("sqlite3 ended on %q: %s", sql, printed.String()+line)
		}
		if line == end {
			return strings.TrimSuffix(printed.String(), "\n")
		}
		printed.WriteString(line)
	}
}

// PID is the program's process id.
func (s *SQLite) PID() int { return s.cmd.Process.Pid }

// Close ends the program in good order, which moves a log into the main file.
func (s *SQLite) Close() {
	_ = s.in.Close()
	_ = s.cmd.Wait()
}

// Kill ends the program as a crash would, which leaves the side files as they are.
func (s *SQLite) Kill() {
	_ = s.cmd.Process.Kill() // it may have ended already
	_ = s.cmd.Wait()
}

// RunSQL opens a database, runs the statements, and closes it.
func RunSQL(t Reporter, path, sql string) string {
	t.Helper()
	s := OpenSQLite(t, path)
	defer s.Close()
	return s.Run(sql)
}
