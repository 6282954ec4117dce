// Package lineage tells which processes this one descends from, whose it is,
// and whether a process that was seen earlier is still running.
package lineage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// A Process names one process for all time, which its id alone does not: ids are used again.
type Process struct {
	PID int `json:"pid"`
	// Started is when it began, in a unit of the system's. It is only ever compared.
	Started int64 `json:"started"`
	// Scope is where PID and Started have a meaning: one boot, and one namespace of ids.
	Scope string `json:"scope"`
}

// facts is what the system says about a running process.
type facts struct {
	parent  int
	started int64
}

// Of returns the running process that has this id. If there is none, the error is [fs.ErrNotExist].
func Of(pid int) (Process, error) {
	here, err := scope()
	if err != nil {
		return Process{}, fmt.Errorf("cannot identify process %d: %w", pid, err)
	}
	f, err := inspect(pid)
	if err != nil {
		return Process{}, fmt.Errorf("cannot identify process %d: %w", pid, err)
	}
	return Process{pid, f.started, here}, nil
}

// Ancestors returns this process's parent, then that one's parent, and so on.
// The list ends early at a process that has exited, or that the system hides
// from this user.
func Ancestors() []Process {
	here, err := scope()
	if err != nil {
		return nil
	}
	var ancestors []Process
	for pid := os.Getppid(); pid > 0; {
		f, err := inspect(pid)
		// A parent is never younger than its child, so such an id has been used again.
		if err != nil || len(ancestors) > 0 && f.started > ancestors[len(ancestors)-1].Started {
			break
		}
		ancestors = append(ancestors, Process{pid, f.started, here})
		pid = f.parent
	}
	return ancestors
}

// Ended reports whether p is known to have exited. That cannot be known of a
// process in another scope, which may be a container or another machine.
func (p Process) Ended() bool {
	here, err := scope()
	if err != nil || here != p.Scope {
		return false
	}
	f, err := inspect(p.PID)
	return errors.Is(err, fs.ErrNotExist) || err == nil && f.started != p.Started
}
