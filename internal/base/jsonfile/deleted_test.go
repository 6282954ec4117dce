package jsonfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderThatGoesDuringAnUpdateIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	f, runs := File[struct{ N int }]{Path: filepath.Join(dir, "count.json")}, 0
	err := f.Update(func(doc *struct{ N int }) bool {
		runs++
		if runs == 2 { // the run under the lock
			os.RemoveAll(dir)
		}
		doc.N = 7
		return true
	})
	if doc, readErr := f.Read(); err != nil || readErr != nil || doc.N != 7 {
		t.Errorf("got %v, %v, %v", doc, err, readErr)
	}
}
