package guarded

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/proc/lineage"
)

func TestPersonal(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			"approve 3", "approve --for 1h 3", "-C sub approve 3", "approve -- 3", "approve --watch", "trust", "trust --json --yes", "resume",
			"monitor", "monitor off", "taint clear", "token issue --agent a", "vault get key", "vault --x set key", "audit restart", "audit send",
			"snapshots prune", "init -- server", "install", "install --dry-run=false", "install --config --dry-run", "uninstall", "login --url u",
			"run --monitor -- server", "run --name --help --monitor -- server", "call t --policy=p -- server --help",
		},
		false: {
			"", "--help", "help approve", "approve", "approve --json", "-C sub approve", "approve 3 --help", "reject 3", "pause", "trust --json",
			"vault", "vault list", "vault set -h", "token revoke t", "audit verify", "snapshots verify", "install --dry-run", "log approve", "undo",
			"run -- server --monitor", "run --monitor=false -- server", "explain t --policy p -- server",
		},
	} {
		for _, line := range lines {
			if got := Personal(strings.Fields(line)); got != want {
				t.Errorf("grit %s: %v", line, got)
			}
		}
	}
}

func TestMarkCountsOnlyBelowItsProcessUntilRemoved(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keys, state := t.TempDir(), t.TempDir()
	marks := Open(keys, state)
	around := func(marks Marks) (ids string) {
		found, err := marks.Around()
		must(err)
		for _, m := range found {
			if !strings.Contains(ids, m.ID) {
				ids += m.ID
			}
		}
		return ids
	}
	parent, err := lineage.Of(os.Getppid())
	must(err)
	self, err := lineage.Of(os.Getpid())
	must(err)
	ended := parent
	ended.Started--

	must(marks.Add(Mark{Below: ended, ID: "x"}))
	must(marks.Add(Mark{Below: self, ID: "y"}))
	if got := around(marks); got != "" {
		t.Fatalf("inside %q", got)
	}
	if files, _ := filepath.Glob(filepath.Join(keys, "guarded", "*")); len(files) != 1 {
		t.Fatalf("the mark of an ended process was kept: %q", files)
	}

	must(marks.Add(Mark{Below: parent, ID: "../a"}))
	must(marks.Add(Mark{Below: parent, ID: "b"}))
	must(marks.Remove(parent, "../a"))
	for _, view := range []Marks{marks, Open(t.TempDir(), state), Open(keys, t.TempDir())} {
		if got := around(view); got != "b" {
			t.Fatalf("inside %q", got)
		}
	}
	must(marks.Remove(parent, "b"))
	must(marks.Remove(parent, "b"))
	if got := around(marks); got != "" {
		t.Fatalf("still inside %q", got)
	}
}
