package stamp

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestCheck(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	created := time.Now()
	// The bubble's clock can be moved past the file's real change time.
	synctest.Test(t, func(t *testing.T) {
		var p Proof
		want := func(when string, wantRead bool, result error) {
			t.Helper()
			read := false
			if err := p.Check(path, func() error { read = true; return result }); read != wantRead || !errors.Is(err, result) {
				t.Fatalf("%s: read is %v, and the error %v", when, read, err)
			}
		}
		write := func(content string) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		want("missing", false, fs.ErrNotExist)
		write("a")
		time.Sleep(time.Until(created))
		want("just written", true, nil)
		want("still within the tick", true, nil)
		time.Sleep(time.Hour)
		want("a read that fails", true, fs.ErrInvalid)
		want("after a read that failed", true, nil)
		want("settled", false, nil)
		write("bb")
		want("edited", true, nil)
	})
}
