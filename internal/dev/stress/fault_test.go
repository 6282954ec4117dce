//go:build stress && linux

package stress

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A fault is a way for a disk to fail.
type fault struct {
	name    string
	fate    fate
	strikes func(op) bool
	once    bool // otherwise it lasts until it is mended
}

var faults = []fault{
	{name: "full disk", fate: fate{errno: unix.ENOSPC, tear: true}, strikes: func(o op) bool { return o.verb == creates || o.verb == writes }},
	{name: "read-only", fate: fate{errno: unix.EROFS}, strikes: func(o op) bool { return o.verb != syncs && strings.Contains(o.path+"/", "/.grit/") }},
	{name: "failed sync", fate: fate{errno: unix.EIO}, strikes: func(o op) bool { return o.verb == syncs }},
	{name: "one failure", fate: fate{errno: unix.EIO}, strikes: func(op) bool { return true }, once: true},
	{name: "kill", fate: fate{kill: true, tear: true}, strikes: func(op) bool { return true }, once: true},
}

// A trial is a fresh project, in which a fault begins at one op.
type trial struct {
	*testkit.Project
	fault

	mu       sync.Mutex
	left     int // ops until the fault
	struck   bool
	mended   bool
	unsynced map[string]bool // packs and segments
	served   bool            // the server has begun to change files
}

func (t *trial) judge(o op) (f fate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o.byServer {
		for path := range t.unsynced {
			if !t.served {
				t.T.Errorf("the call left before %s was synced", path)
			}
		}
		t.served = true
		return f
	}
	if !t.mended && t.strikes(o) {
		if t.left--; t.left == 0 {
			t.struck, t.mended, f = true, t.once, t.fate
			t.T.Log("the fault begins at:", o)
		} else if t.left < 0 {
			f.errno = t.fate.errno
		}
	}
	switch ext := filepath.Ext(o.path); {
	case f != fate{}, ext != ".pack" && ext != ".jsonl":
	case o.verb == writes:
		t.unsynced[o.path] = true
	case o.verb == syncs:
		delete(t.unsynced, o.path)
	}
	return f
}

// mend ends the fault if it has begun, and reports whether it has.
func (t *trial) mend() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mended = t.struck
	return t.struck
}

// wantCause checks the words of a failure.
func (t *trial) wantCause(words string) {
	t.T.Helper()
	if !strings.Contains(words, t.fate.errno.Error()) {
		t.T.Fatalf("the cause, %q, is not in: %s", t.fate.errno, words)
	}
}

// sweep runs a scenario with each fault at each op in turn; with -short, at every
// fifth. The scenario reports whether the fault stopped its work.
func sweep(t *testing.T, scenario func(*trial) (stopped bool)) {
	t.Parallel()
	first, stride := 1, 1
	if testing.Short() {
		first, stride = 1+int(*seed%5), 5
	}
	for _, f := range faults {
		points, stops := 0, 0
		for n, more := 1, true; more; n++ {
			if n > 1 && (n-first)%stride != 0 {
				continue
			}
			more = false
			t.Run(fmt.Sprint(f.name, " at ", n), func(t *testing.T) {
				trial := &trial{Project: testkit.NewProject(t, policy), fault: f, left: n, unsynced: map[string]bool{}}
				furnish(trial.Project, "files")
				defer func() { more = trial.mend() }()
				if stopped := scenario(trial); trial.mend() {
					if points++; stopped {
						stops++
					}
				} else if stopped {
					t.Error("the work was stopped with no fault")
				}
			})
		}
		t.Logf("%s: %d points, of which %d stopped the work", f.name, points, stops)
		if stops == 0 && !testing.Short() || points == 0 {
			t.Errorf("%s never stopped the work", f.name)
		}
	}
}
