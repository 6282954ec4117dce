package lineage

import (
	"encoding/binary"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

func scope() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func inspect(pid int) (facts, error) {
	const zombie = 5
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return facts{}, err
	}
	if len(found) == 0 || found[0].Proc.P_stat == zombie {
		return facts{}, fs.ErrNotExist
	}
	return facts{int(found[0].Eproc.Ppid), found[0].Proc.P_starttime.Nano()}, nil
}

// Command returns the words that p was started with, or nil if the system does not say.
// The kernel gives their count, the program's path, padding, the words, and then the environment.
func (p Process) Command() []string {
	raw, err := unix.SysctlRaw("kern.procargs2", p.PID)
	if err != nil || len(raw) < 4 {
		return nil
	}
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(len(words), int(binary.NativeEndian.Uint32(raw)))]
}
