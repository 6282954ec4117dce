package lineage

import "strings"

// Running reports whether p is known to be running. For a process in another
// scope, this and [Process.Ended] are both false.
func (p Process) Running() bool {
	now, err := Of(p.PID)
	return err == nil && now == p
}

// Boot names the time since the system last started. It is empty if the system does not say.
func Boot() string {
	here, _ := scope() // the boot comes first, and may be known when the rest is not
	return Process{Scope: here}.Boot()
}

// Boot names the boot in which p was seen.
func (p Process) Boot() string {
	boot, _, _ := strings.Cut(p.Scope, " ")
	return boot
}
