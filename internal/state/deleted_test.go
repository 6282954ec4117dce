package state

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/grit-mcp/grit/internal/base/backup"
)

func TestWhatChangesDuringACallOutlastsItsDeletion(t *testing.T) {
	own := t.TempDir()
	s := Open(filepath.Join(own, "state"), backup.Of(own, t.TempDir()))
	check(t, os.Mkdir(filepath.Join(own, "audit"), 0o700))
	check(t, os.WriteFile(filepath.Join(own, "audit", "lock"), nil, 0o600))
	check(t, s.backup.Open(backup.Call{ID: "1"}, math.MaxInt64))
	deleted := func() *Store {
		check(t, os.RemoveAll(own))
		return s
	}

	must(s.Pause())
	if !must(deleted().Paused()) {
		t.Error("the pause was lost")
	}
	if !must(deleted().Resume()) || must(deleted().Paused()) {
		t.Error("the pause did not end")
	}
	leave := must(s.Register(Wrapper{Agent: "a"}))
	defer leave()
	if running := must(deleted().Running()); len(running) != 1 {
		t.Errorf("running: %v", running)
	}
	check(t, s.Hold("7", write, "why"))
	if held := must(deleted().Held()); len(held) != 1 {
		t.Errorf("held: %v", held)
	}
}
