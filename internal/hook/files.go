package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/stamp"
)

// files returns the hash of each regular file that h's command names and that
// is in the project, by its spelling or by where its links lead.
func (r *Runner) files(h Hook, root string) (map[string]string, error) {
	hashes := map[string]string{}
	// Outputs are left out, or a hook that logs to a file would lose its trust by running.
	inputs, _ := argpath.InCommand(h.Command)
	for _, name := range inputs {
		// The path is not cleaned: after a link, ".." means what the kernel says.
		path := name
		if strings.HasPrefix(name, "~/") {
			path = os.Getenv("HOME") + name[1:]
		} else if !filepath.IsAbs(name) {
			path = root + "/" + name
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil, err
		}
		if within(root, path) || within(r.root, path) || within(root, target) {
			hashes[name], err = r.hash(target)
			if err != nil {
				return nil, err
			}
		}
	}
	return hashes, nil
}

func within(root, path string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rel)
}

// A hashed is a file's hash, and the proof that it is still current.
type hashed struct {
	proof stamp.Proof
	sum   string
}

// hash remembers its answers, since a hook may be a large program.
func (r *Runner) hash(path string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.hashes[path]
	if known == nil {
		known = new(hashed)
		r.hashes[path] = known
	}
	err := known.proof.Check(path, func() error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		h := sha256.New()
		_, err = io.Copy(h, f)
		known.sum = hex.EncodeToString(h.Sum(nil))
		return err
	})
	return known.sum, err
}
