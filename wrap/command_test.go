package wrap

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// The commands here are authorised and completed, and never run.
func TestOnlyAClientsShellSkipsTheSnapshot(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	dir := t.TempDir()
	const policy = "version = 1\n[servers.box.tools.shell]\ncommand_argument = \"command\"\n"
	if err := os.Mkdir(filepath.Join(dir, ".grit"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, ".grit", "policy.toml"), []byte(policy), 0o600); err != nil {
		t.Fatal(err)
	}
	g, err := Open(Config{Dir: dir, Server: "box"})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	for _, c := range []struct {
		builtin  bool
		command  string
		snapshot bool
	}{
		{true, "git status | head", false},
		{true, "git status > status.txt", true},
		{true, "make", true},
		{true, "ls 'unclosed", true},
		{false, "git status | head", true},
	} {
		g.builtin = c.builtin
		call, err := g.Authorise(t.Context(), Request{Tool: "shell", Arguments: rawjson.With([]byte("{}"), "command", rawjson.Quote(c.command))})
		if err != nil {
			t.Fatalf("%s: %v", c.command, err)
		}
		if taken := call.measurement.window != nil; taken != c.snapshot || call.review.mutates() != c.snapshot {
			t.Errorf("%+v: snapshot taken is %v, and mutates %v", c, taken, call.review.mutates())
		}
		if _, err := g.Complete(t.Context(), call, Reply{Result: []byte(`{"content":[]}`)}); err != nil {
			t.Fatalf("%s: %v", c.command, err)
		}
	}
}
