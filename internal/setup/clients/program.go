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
)

// ErrNotOnPath says that the PATH with which grit was started has no grit.
var ErrNotOnPath = errors.New("grit is not on PATH")

// CheckProgram says why the client would not reach grit if the entry started program.
func (s *Server) CheckProgram(program, home string) error {
	switch {
	case filepath.IsAbs(program) && !isFile(program):
		return fmt.Errorf("%s is gone", program)
	case program != "grit" || s.file.InContainer(): // A person has chosen it, or it is not this machine's.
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
	}
	return nil
}

// isThisProgram reports whether a file is grit, in any version. It does not run the file.
func isThisProgram(path string) bool {
	theirs, err := buildinfo.ReadFile(path)
	ours, known := debug.ReadBuildInfo()
	return err == nil && known && theirs.Path == ours.Path
}
