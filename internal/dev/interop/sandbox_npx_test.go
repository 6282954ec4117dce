//go:build interop

package interop

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// Mounts are refused by a filter on system calls, which stands in for AppArmor.
func TestConfinedNpxStartsWhereMountsAreRefused(t *testing.T) {
	p, _ := confinedProject(t, "")
	p.SetPolicy("[servers.real]\nsandbox = \"auto\"\n[servers.real.tools.make]")
	p.Must(testkit.Build(p.Out, "../testserver/rogue"))
	registry := tinyRegistry(t)
	p.Env = []string{"npm_config_registry=" + registry.URL, "npm_config_audit=false", "npm_config_update_notifier=false"}
	if out, err := p.Command("npx", "-y", "tiny").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	registry.Close()
	for range 2 {
		s := p.Start(p.Command(filepath.Join(p.Out, "rogue"), "without", "mounts", "grit", "run", "--name", "real", "--", "npx", "-y", "tiny"))
		s.MustCall("make", "{}")
		s.Close()
		if !strings.Contains(s.Stderr(), "cannot enforce: masks") {
			t.Errorf("mounts were not refused:\n%s", s.Stderr())
		}
		p.WantFile("made", "tiny")
		p.Grit("rollback", "last")
	}
}

func TestConfinedNpxRefusesToLoseTheMemoryGraph(t *testing.T) {
	p, _ := confinedProject(t, `profile = "memory"`)
	_, stderr, status := p.Try("call", "--name", "real", "read_graph", "--", "npx", "-y", "@modelcontextprotocol/server-memory")
	if status == 0 || !strings.Contains(stderr, "set MEMORY_FILE_PATH") {
		t.Errorf("status %d\n%s", status, stderr)
	}
}
