package keeper

import (
	"os"
	"strconv"
	"syscall"
)

// Self names the running program, even after an upgrade has replaced its file.
func Self() (string, error) { return "/proc/self/exe", nil }

// adopt makes every orphan below the keeper its child, so none can leave the
// tree, and returns the attributes that tie the server to it.
func adopt() *syscall.SysProcAttr {
	const setChildSubreaper = 36
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0)
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// awaitOrphans has nothing to wait for: no children means no descendants.
func awaitOrphans(int) {}

func signalTree(_ int, sig syscall.Signal) {
	self := os.Getpid()
	if self == 1 {
		// The sandbox's process namespace holds the tree and nothing else.
		_ = syscall.Kill(-1, sig)
		return
	}
	children := processes()
	for queue := children[self]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		_ = syscall.Kill(pid, sig)
		queue = append(queue, children[pid]...)
		delete(children, pid)
	}
}

// processes lists every process under the id of its parent.
func processes() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			stat, _ := os.ReadFile("/proc/" + e.Name() + "/stat")
			parent := parentIn(stat)
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

// parentIn reads "pid (name) S parent ...". The name may hold anything, so it
// ends at the last bracket.
func parentIn(stat []byte) (parent int) {
	i := len(stat) - 1
	for i >= 0 && stat[i] != ')' {
		i--
	}
	for i += len(") S "); i < len(stat) && stat[i] != ' '; i++ {
		parent = parent*10 + int(stat[i]-'0')
	}
	return parent
}
