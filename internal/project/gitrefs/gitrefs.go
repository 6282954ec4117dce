// Package gitrefs reads where git's HEAD, branches, tags and stash point, says
// what moved between two readings, and gives the command that would move it back.
//
// It is on the way of every call that writes, so it reads git's files itself, and
// only those that have changed. Remote-tracking refs are left out: they follow
// another repository, and moving them back would undo nothing.
package gitrefs

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/grit-mcp/grit/internal/base/stamp"
	"github.com/grit-mcp/grit/internal/proc/git"
)

// A State is one reading. It is plain data, and must not be changed.
type State struct {
	Head   string            `json:"head"`   // HEAD's commit; empty before the first, and outside a repository
	Branch string            `json:"branch"` // the ref that HEAD names, in full; empty if it is detached
	Refs   map[string]string `json:"refs"`   // branches and tags, by their full names
	Stash  []string          `json:"stash"`  // oldest first
}

// A Repository is the one that holds a folder, if any does. It is safe for concurrent use.
type Repository struct {
	folder string

	mu          sync.Mutex
	own, common string // git's folder for this worktree, and for all of them
	state       State
	proofs      map[string]*stamp.Proof // of every file and folder that state came from
	absent      []string                // those that it would have come from
}

// Open returns the repository at or above an absolute path. It touches no file.
func Open(folder string) *Repository { return &Repository{folder: folder} }

// Read returns the state as it is now. What cannot be read is left out, as it is for git.
func (r *Repository) Read() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.proofs == nil || r.stale() {
		r.reread()
	}
	return r.state
}

var errStale = errors.New("it may have changed")

// stale relies on git replacing a ref by a rename, which shows in its folder.
func (r *Repository) stale() bool {
	for path, proof := range r.proofs {
		if proof.Check(path, func() error { return errStale }) != nil {
			return true
		}
	}
	for _, path := range r.absent {
		if _, err := os.Lstat(path); err == nil {
			return true
		}
	}
	return false
}

// watch runs read, and notes that the state depends on path.
func (r *Repository) watch(path string, read func() error) {
	proof := new(stamp.Proof)
	if err := proof.Check(path, read); errors.Is(err, fs.ErrNotExist) {
		r.absent = append(r.absent, path)
	} else {
		r.proofs[path] = proof
	}
}

func (r *Repository) text(path string) (text string) {
	r.watch(path, func() (err error) {
		text, err = readText(path)
		return err
	})
	return text
}

// readText reads only a regular file, since a pipe in its place would stall the call.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	data, err := os.ReadFile(path)
	return strings.TrimSpace(string(data)), err
}

func (r *Repository) reread() {
	r.state, r.proofs, r.absent = State{}, map[string]*stamp.Proof{}, nil
	r.locate()
	if r.own == "" {
		return
	}
	head := r.text(filepath.Join(r.own, "HEAD"))
	if head == "ref: refs/heads/.invalid" {
		r.askGit()
		return
	}
	// Loose refs come first, since git packs a ref before it removes the loose one.
	loose := map[string]string{}
	r.readLoose("refs/heads", loose)
	r.readLoose("refs/tags", loose)
	refs := parseRefs(r.text(filepath.Join(r.common, "packed-refs")))
	maps.Copy(refs, loose)
	r.state = State{Refs: refs}
	if branch, ok := strings.CutPrefix(head, "ref: "); ok {
		r.state.Branch, r.state.Head = branch, refs[branch]
	} else if isObject(head) {
		r.state.Head = head
	}
	for line := range strings.Lines(r.text(filepath.Join(r.common, "logs/refs/stash"))) {
		if fields := strings.Fields(line); len(fields) > 1 && isObject(fields[1]) {
			r.state.Stash = append(r.state.Stash, fields[1])
		}
	}
}

func (r *Repository) locate() {
	r.own, r.common = "", ""
	for dir := r.folder; ; dir = filepath.Dir(dir) {
		entry := filepath.Join(dir, ".git")
		info, err := os.Stat(entry)
		if err == nil {
			r.own = entry
			if !info.IsDir() {
				r.own = under(dir, strings.TrimPrefix(r.text(entry), "gitdir: "))
			}
			common, _ := readText(filepath.Join(r.own, "commondir")) // only a linked worktree has one
			r.common = under(r.own, common)
			return
		}
		r.absent = append(r.absent, entry)
		if dir == filepath.Dir(dir) {
			return
		}
	}
}

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (r *Repository) readLoose(prefix string, refs map[string]string) {
	dir := filepath.Join(r.common, prefix)
	var entries []fs.DirEntry
	r.watch(dir, func() (err error) {
		entries, err = os.ReadDir(dir)
		return err
	})
	for _, e := range entries {
		name := prefix + "/" + e.Name()
		if e.IsDir() {
			r.readLoose(name, refs)
		} else if value, _ := readText(filepath.Join(dir, e.Name())); isObject(value) && !strings.HasSuffix(name, ".lock") {
			refs[name] = value
		}
	}
}

// parseRefs reads lines of an object and a ref.
func parseRefs(text string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if isObject(value) && (strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")) {
			refs[name] = value
		}
	}
	return refs
}

func isObject(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// askGit reads a repository whose refs are in reftables, which are binary.
func (r *Repository) askGit() {
	r.text(filepath.Join(r.own, "reftable/tables.list"))
	r.text(filepath.Join(r.common, "reftable/tables.list"))
	ask := func(args ...string) string {
		out, _ := r.git(args...).Output() // what git cannot say is left out
		return strings.TrimSpace(string(out))
	}
	r.state = State{
		Head:   ask("rev-parse", "--quiet", "--verify", "HEAD"),
		Branch: ask("symbolic-ref", "--quiet", "HEAD"),
		Refs:   parseRefs(ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags")),
	}
	for _, entry := range strings.Fields(ask("rev-list", "--walk-reflogs", "refs/stash", "--")) {
		r.state.Stash = append([]string{entry}, r.state.Stash...)
	}
}

// git returns a command that asks about this repository, whatever the environment names, and fetches nothing.
func (r *Repository) git(args ...string) *exec.Cmd {
	cmd := git.Command(context.Background(), r.folder, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "GIT_NO_LAZY_FETCH=1"}
	return cmd
}

// Has reports whether a commit holds the file at an absolute path in the folder.
func (r *Repository) Has(commit, path string) bool {
	relative, err := filepath.Rel(r.folder, path)
	return err == nil && isObject(commit) && r.git("rev-parse", "--quiet", "--verify", commit+":./"+relative).Run() == nil
}

// WorktreeEntry returns what the main repository keeps about the folder, if that is the top of a linked worktree.
func (r *Repository) WorktreeEntry() string {
	r.Read()
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, linked := r.proofs[filepath.Join(r.folder, ".git")]; !linked || r.own == r.common {
		return ""
	}
	return r.own
}

// inProgress returns "rebase", "merge", "cherry-pick" or "revert" if one is under way, and otherwise "".
func (r *Repository) inProgress() string {
	r.Read()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sign := range [][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if _, err := os.Lstat(filepath.Join(r.own, sign[0])); err == nil && r.own != "" {
			return sign[1]
		}
	}
	return ""
}
