//go:build stress && linux

package stress

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/ledger"
)

// The first call of all also makes the keys, the chain and the store.
func TestFaultsInAFirstCall(t *testing.T) {
	sweep(t, func(t *trial) bool { return faultyCall(t, "plain") })
}

func TestFaultsInACallAfterACrash(t *testing.T) {
	sweep(t, func(t *trial) bool {
		crash := start(t.Project, func(o op) fate { return fate{kill: o.byServer && o.verb == writes} }, "run", "--name", "plain", "--", "testserver")
		crash.call("write", `{"path":"files/c","content":"cut short"}`)
		crash.finish("")
		original := t.Picture(".")
		stopped := faultyCall(t, "plain")
		t.WantPicture(".", original)
		t.Grit("rollback", t.Log()[0].ID)
		t.WantFile("files/c", "filesc")
		return stopped
	})
}

func TestFaultsInARefusedCall(t *testing.T) {
	sweep(t, func(t *trial) bool { return faultyCall(t, "strict") })
}

// faultyCall runs a wrapper from start to end under the fault, with one call, and
// then another call. It undoes them, and reports whether the first never left.
func faultyCall(t *trial, server string) (stopped bool) {
	original, earlier := t.Picture("."), len(t.Log())
	received := filepath.Join(t.T.TempDir(), "received")
	args := []string{"run", "--name", server, "--", "testserver", "-log", received}
	wrapper := start(t.Project, t.judge, args...)
	reply, answered := wrapper.call("remove", `{"path":"files/a"}`)
	stopped = !strings.Contains(t.Read(received), "files/a")
	switch refusal := reply.Refusal(); {
	case !answered:
		if !t.fate.kill {
			t.T.Fatalf("no answer: %+v", wrapper.finish(""))
		}
	case stopped:
		t.wantCause(reply.Text())
		t.WantPicture(".", original)
	case refusal.Step == "":
		t.WantFile("files/a/a", testkit.Absent)
	case strings.Contains(reply.Text(), "its changes remain"):
		t.wantCause(reply.Text())
	default:
		if t.WantPicture(".", original); refusal.Step != "size" {
			t.wantCause(reply.Text())
		}
	}

	// A wrapper that could not start answers with errors until it is started again.
	if !t.mend() || !answered || t.fate.kill || reply.Error != nil {
		wrapper.finish("")
		wrapper = start(t.Project, nil, args...)
	}
	reply, _ = wrapper.call("write", `{"path":"files/next","content":"next"}`)
	if end := wrapper.finish(""); end.status != 0 {
		t.T.Fatalf("the wrapper ended badly: %+v", end)
	}
	if server == "plain" && reply.Text() == "written" {
		t.WantFile("files/next", "next")
	} else if server == "plain" || !strings.Contains(reply.Text(), "its changes were undone") {
		t.T.Fatalf("the next call failed: %s", reply.Line)
	}
	wantSound(t.Project)

	undoAll(t, t.Log()[earlier:])
	t.WantPicture(".", original)
	return stopped
}

func undoAll(t *trial, log []testkit.Entry) {
	for _, e := range slices.Backward(log) {
		if e.Tool != "" && e.Outcome != string(ledger.Denied) {
			t.Grit("rollback", e.ID)
		}
	}
}
