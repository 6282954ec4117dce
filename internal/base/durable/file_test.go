package durable_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/grit-mcp/grit/internal/base/durable"
	"github.com/grit-mcp/grit/internal/base/durable/faulty"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func oldFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

func TestWhatAPowerCutLeavesAtEachLevel(t *testing.T) {
	for level, want := range map[durable.Level][]string{
		durable.SyncAll:     {"new"},
		durable.SyncContent: {"new", "old"},
		durable.SyncNone:    {"", "new", "old"},
	} {
		path := oldFile(t)
		d, err := faulty.NewVolatile(filepath.Dir(path))
		must(t, err)
		defer d.Close()
		must(t, durable.File{Path: path, Sync: level, Disk: d}.Replace([]byte("new")))
		left := map[string]bool{}
		for image, err := range d.Images() {
			must(t, err)
			left[image["file"]] = true
		}
		if got := slices.Sorted(maps.Keys(left)); !slices.Equal(got, want) {
			t.Errorf("level %d can leave %q, want %q", level, got, want)
		}
	}
}

func TestAFailureLeavesOnlyTheOldFile(t *testing.T) {
	path, cause := oldFile(t), errors.New("changed meanwhile")
	err := durable.File{Path: path}.ReplaceWith(func(*os.File) error { return cause })
	entries, _ := os.ReadDir(filepath.Dir(path))
	if data, _ := os.ReadFile(path); !errors.Is(err, cause) || string(data) != "old" || len(entries) != 1 {
		t.Errorf("got %v, %q, %v", err, data, entries)
	}
}

func TestPermissionsAreKeptOnRequest(t *testing.T) {
	for keep, want := range map[bool]os.FileMode{false: 0o600, true: 0o666} {
		path := oldFile(t)
		must(t, os.Chmod(path, 0o666))
		must(t, durable.File{Path: path, KeepPerm: keep}.Replace(nil))
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode() != want {
			t.Errorf("KeepPerm %t gives %v", keep, info.Mode())
		}
	}
}
