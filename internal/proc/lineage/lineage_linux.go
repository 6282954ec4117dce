package lineage

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func scope() (string, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(boot)) + " " + namespace, err
}

func inspect(pid int) (facts, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, syscall.ESRCH) {
		return facts{}, fs.ErrNotExist
	}
	if err != nil {
		return facts{}, err
	}
	return parseStat(stat)
}

// parseStat reads "pid (name) state parent ...". The name may hold anything, so
// it ends at the last bracket.
func parseStat(stat []byte) (facts, error) {
	const stateAt, parentAt, startedAt = 0, 1, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startedAt {
		return facts{}, errors.New("its status is cut short")
	}
	if fields[stateAt] == "Z" { // it has exited, and its parent has yet to notice
		return facts{}, fs.ErrNotExist
	}
	parent, parentErr := strconv.Atoi(fields[parentAt])
	started, startedErr := strconv.ParseInt(fields[startedAt], 10, 64)
	return facts{parent, started}, errors.Join(parentErr, startedErr)
}

// Command returns the words that p was started with, or nil if the system does not say.
func (p Process) Command() []string {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}
