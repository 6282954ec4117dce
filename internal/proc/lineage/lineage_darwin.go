package lineage

import (
	"io/fs"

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
