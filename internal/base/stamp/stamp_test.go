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

func TestRacy(t *testing.T) {
	const whole, fine = 1000 * time.Second, 1000*time.Second + 1
	for _, c := range []struct {
		ctime, later time.Duration
		want         bool
	}{
		{fine, -time.Hour, true}, {fine, 10 * time.Millisecond, true}, {fine, time.Second, false},
		{whole, 2 * time.Second, true}, {whole, 4 * time.Second, false},
	} {
		if Racy(int64(c.ctime), int64(c.ctime+c.later)) != c.want {
			t.Errorf("changed at %v and read %v later: want %v", c.ctime, c.later, c.want)
		}
	}
}
