package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/argpath"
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
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil, err
		}
		if within(root, path) || within(r.root, path) || within(root, target) {
			if hashes[name], err = r.hash(target, &st); err != nil {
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

// A stamp changes whenever a file's content does, given that its clock has ticked.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

type hashed struct {
	stamp stamp
	sum   string
}

// settled is longer than the coarsest tick of a file system's timestamps.
const settled = 3 * time.Second

// hash remembers its answers, since a hook may be a large program.
func (r *Runner) hash(path string, st *unix.Stat_t) (string, error) {
	now := stamp{st.Ino, st.Size, st.Ctim}
	r.mu.Lock()
	defer r.mu.Unlock()
	if was, ok := r.hashes[path]; ok && was.stamp == now {
		return was.sum, nil
	}
	quiet := time.Since(time.Unix(st.Ctim.Unix())) > settled
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(h.Sum(nil))
	if quiet {
		r.hashes[path] = hashed{now, sum}
	}
	return sum, nil
}
