package snap

import (
	"os"
	"testing"
)

// This proves most where the temporary folder ignores case, as on macOS.
func TestRenameThatChangesOnlyCase(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("readme", "1")
		f.write("docs/a", "2")
		rename := func(from, to string) { // some file systems refuse to do it in one step
			f.must(os.Rename(f.path(from), f.path("between")))
			f.must(os.Rename(f.path("between"), f.path(to)))
		}
		before := f.picture()
		id, _ := f.call(func() { rename("readme", "README"); rename("docs", "Docs") })
		after := f.picture()
		undone := f.rollback(id, Rollback{})
		f.looksLike(before)
		f.changes(f.rollback(id, Rollback{}).Changes)
		f.rollback(undone.ID, Rollback{})
		f.looksLike(after)

		f.rollback(id, Rollback{AndLater: true})
		f.looksLike(before)
	})
}
