package clients

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrNotOnPath says that the PATH with which grit was started has no grit.
var ErrNotOnPath = errors.New("grit is not on PATH")

// ErrOtherGrit says that a program is grit, but not the file that is running, and so may be of any version.
var ErrOtherGrit = errors.New("is another copy of grit")

// CheckPath says why the program at an absolute path is not this grit. Any
// other that runs, such as a person's script around grit, is taken as meant.
func CheckPath(program string) error {
	switch {
	case !isFile(program):
		return fmt.Errorf("%s is gone", program)
	case unix.Access(program, unix.X_OK) != nil:
		return fmt.Errorf("%s is not executable", program)
	case !isRunningFile(program) && isThisProgram(program):
		return fmt.Errorf("%s %w", program, ErrOtherGrit)
	}
	return nil
}

// CheckProgram says why the client would not reach this grit if the entry started program.
func (s *Server) CheckProgram(program, home string) error {
	switch {
	case s.file.InContainer(): // It is not this machine's.
		return nil
	case filepath.IsAbs(program):
		return CheckPath(program)
	case program != "grit": // A person has chosen it.
		return nil
	}
	// Clients look for the program on the PATH that they are about to give it.
	search, own := os.Getenv("PATH"), false
	_, env, _ := s.Launch(home)
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search, own = value, true
		}
	}
	folders := filepath.SplitList(search)
	i := slices.IndexFunc(folders, func(folder string) bool {
		_, err := exec.LookPath(filepath.Join(folder, program))
		return filepath.IsAbs(folder) && err == nil
	})
	switch {
	case i < 0 && own:
		return errors.New("the PATH in its env has no grit")
	case i < 0:
		return ErrNotOnPath
	case !isThisProgram(filepath.Join(folders[i], program)):
		return fmt.Errorf("the first grit on PATH, %s, is another program", filepath.Join(folders[i], program))
	case !isRunningFile(filepath.Join(folders[i], program)):
		return fmt.Errorf("the first grit on PATH, %s, %w", filepath.Join(folders[i], program), ErrOtherGrit)
	}
	return nil
}

// isRunningFile reports whether path leads to the file that this process was started from.
func isRunningFile(path string) bool {
	self, _ := os.Executable() // With no name, the next line fails.
	ours, err := os.Stat(self)
	theirs, theirErr := os.Stat(path)
	return err == nil && theirErr == nil && os.SameFile(ours, theirs)
}

// isThisProgram reports whether a file is grit, in any version. It does not run the file.
func isThisProgram(path string) bool {
	theirs, err := buildinfo.ReadFile(path)
	ours, known := debug.ReadBuildInfo()
	return err == nil && known && theirs.Path == ours.Path
}
