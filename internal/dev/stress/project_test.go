//go:build stress && linux

package stress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/vault"
)

// Every result of the strict server is too large, so grit undoes each of its calls.
const policy = `
[servers.plain.tools."*"]
[servers.strict.tools."*"]
max_result = "1B"
`

// furnish fills a folder with one of each thing that a snapshot keeps.
func furnish(p *testkit.Project, dir string) {
	for _, name := range []string{"a/a", "a/b/a", "a/b/b", "b/a", "c"} {
		p.Write(filepath.Join(dir, name), dir+name)
	}
	p.Must(errors.Join(
		os.Chmod(p.Path(dir+"/a/a"), 0o600), os.Chmod(p.Path(dir+"/a/b"), 0o750), os.Chmod(p.Path(dir+"/b/a"), 0o755),
		os.Symlink("../c", p.Path(dir+"/a/link")), os.Mkdir(p.Path(dir+"/a/empty"), 0o700)))
}

// secret returns a value, or "" if the vault has none of that name.
func secret(p *testkit.Project, name, masterKey string) (string, error) {
	v, err := vault.Open(p.Path(".grit"), filepath.Join(p.Home, ".config", "grit"), masterKey)
	p.Must(err)
	value, err := v.Get(name)
	if errors.Is(err, vault.ErrNotFound) {
		err = nil
	}
	return value, err
}

// wantSound checks a project in which no process is running, and a call has been made since the last fault.
func wantSound(p *testkit.Project) {
	p.T.Helper()
	p.Grit("audit", "verify")
	p.Grit("snapshots", "verify")
	p.Must(filepath.WalkDir(filepath.Dir(p.Dir), func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || !d.Type().IsRegular():
			return err
		case strings.HasPrefix(d.Name(), ".grit-"), filepath.Dir(path) == p.Path(".grit/snapshots/open"):
			return fmt.Errorf("%s was left behind", path)
		}
		return unlocked(path)
	}))
}

func unlocked(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	ranges := unix.Flock_t{Type: unix.F_WRLCK}
	err = errors.Join(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &ranges))
	if err != nil || ranges.Type != unix.F_UNLCK {
		return fmt.Errorf("%s is still locked (%v)", path, err)
	}
	return nil
}
