package contain

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// privateFolders makes the server's temporary folder and package cache. They
// are its own because what it writes in a shared cache would later run unconfined.
func (l *layout) privateFolders(argv []string, prog *program, write []string) ([]string, error) {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %t", l.project, argv, l.Network))
	base := pathglob.Real(filepath.Join(l.home, ".cache", "grit", fmt.Sprintf("%x", id[:8])))
	tmp, cache := filepath.Join(base, "tmp"), filepath.Join(base, "cache")
	for _, dir := range []string{tmp, cache} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	l.Mounts[tmp], l.Mounts[cache] = confine.Scratch, confine.Writable
	l.env = []string{
		"TMPDIR=" + tmp, "XDG_CACHE_HOME=" + cache, "npm_config_cache=" + filepath.Join(cache, "npm"),
		"UV_CACHE_DIR=" + filepath.Join(cache, "uv"), "UV_TOOL_DIR=" + filepath.Join(cache, "uv-tools"),
	}
	if !l.Network {
		l.env = append(l.env, "npm_config_offline=true", "npm_config_update_notifier=false", "UV_OFFLINE=1")
	}
	private := []string{tmp, cache}
	if l.Host.NoNamespaces != "" {
		return private, l.linkPackages(prog, cache, write)
	}
	l.CopiesIn = filepath.Join(tmp, "packages")
	l.copyPackages(prog, write)
	// Semaphores and shared memory live here, whatever TMPDIR says.
	const shm = "/dev/shm"
	inUse := slices.ContainsFunc(append(l.Rights[confine.Read], l.home), func(root string) bool { return pathglob.Under(root, shm) })
	if !inUse && pathglob.Real(shm) == shm {
		l.Mounts[shm], private = confine.Scratch, append(private, shm)
	}
	return private, nil
}

// copyPackages lets npx and uvx find what they installed outside the sandbox.
// They get copies, since they write to these folders even when they only read.
func (l *layout) copyPackages(prog *program, write []string) {
	show := func(folder string) string {
		if !prog.broad(folder) && !redirected(folder, write) {
			l.Copies = append(l.Copies, folder)
		}
		return filepath.Join(l.CopiesIn, filepath.Base(folder))
	}
	if l.Network {
		return // what is downloaded should last
	}
	if prog.uvCache != "" {
		l.env = append(l.env, "UV_CACHE_DIR="+show(prog.uvCache))
	}
	if prog.npmCache != "" {
		show(filepath.Join(prog.npmCache, "_npx"))
		show(filepath.Join(prog.npmCache, "_cacache"))
		l.env = append(l.env, "npm_config_cache="+l.CopiesIn)
	}
}

// redirected reports whether path goes through a link that the server could have made.
func redirected(path string, write []string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		place := filepath.Join(pathglob.Real(filepath.Dir(path)), filepath.Base(path))
		if underAny(place, write) && pathglob.Real(place) != place {
			return true
		}
	}
	return false
}
