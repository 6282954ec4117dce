package snap

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

// mutate makes a few file operations, on so few names that they collide. Those that fail are part of the test too.
func mutate(t *rapid.T, f *fixture) {
	draw := func() string {
		return f.path(filepath.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3).Draw(t, "path")...))
	}
	// The tool passes through no link, so that OUT changes only if a rollback changes it.
	direct := func(path string) bool { return resolveParent(path) == path }
	plain := func(path string) bool {
		_, err := os.Readlink(path)
		return err != nil
	}
	operations := []string{"write", "write", "append", "mkdir", "remove", "rename", "rename", "symlink", "hardlink", "chmod", "crowd", "thin"}
	for range rapid.IntRange(0, 8).Draw(t, "operations") {
		path, op := draw(), rapid.SampledFrom(operations).Draw(t, "operation")
		if !direct(path) || !plain(path) && op != "remove" && op != "rename" {
			continue
		}
		switch op {
		case "write":
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			_ = os.WriteFile(path, []byte(rapid.StringOfN(rapid.RuneFrom([]rune("xy")), 0, 2, 2).Draw(t, "content")), 0o644)
		case "append":
			if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
				_, _ = file.WriteString("z")
				_ = file.Close()
			}
		case "mkdir":
			_ = os.MkdirAll(path, 0o755)
		case "remove":
			_ = os.RemoveAll(path)
		case "rename":
			if to := draw(); direct(to) {
				_ = os.Rename(path, to)
			}
		case "symlink":
			_ = os.Symlink(rapid.SampledFrom([]string{f.out, "a", "..", "nowhere"}).Draw(t, "target"), path)
		case "hardlink":
			if to := draw(); direct(to) {
				_ = os.Link(path, to)
			}
		case "chmod":
			_ = os.Chmod(path, rapid.SampledFrom([]fs.FileMode{0o700, 0o750, 0o777}).Draw(t, "mode"))
		case "crowd": // enough to split a folder
			_ = os.MkdirAll(path, 0o755)
			for i := range leafSize + 2 {
				_ = os.Symlink("n", fmt.Sprint(path, "/", i))
			}
		case "thin":
			for i := range 3 {
				_ = os.Remove(fmt.Sprint(path, "/", i))
			}
		}
	}
}

func TestRollbackGivesBackTheExactTree(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = flag.Set(name, value)
		}
	}
	for name, watching := range map[string]bool{"watching": true, "walking": false} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			f := newFixture(t, watching)
			f.write("../OUT/a", "outside")
			var first string
			var original picture
			for round := range rapid.IntRange(1, 4).Draw(t, "calls") {
				mutate(t, f) // a person, between calls
				before := f.picture()
				id, _ := f.call(func() { mutate(t, f) })
				if round == 0 {
					first, original = id, before
				}
				after := f.picture()
				if rapid.Bool().Draw(t, "undo") {
					undone := f.rollback(id, Rollback{})
					f.looksLike(before)
					if undone.ID != "" {
						f.rollback(undone.ID, Rollback{})
					}
					f.looksLike(after)
				}
			}
			last := f.picture()
			undone := f.rollback(first, Rollback{AndLater: true, Force: true})
			f.looksLike(original)
			if undone.ID != "" {
				f.rollback(undone.ID, Rollback{})
			}
			f.looksLike(last)
			f.sound()
		}))
	}
}
