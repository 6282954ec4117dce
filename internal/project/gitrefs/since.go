package gitrefs

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Start is when some work began, and where HEAD was then, if that was recorded.
type Start struct {
	Time   time.Time
	Commit string
}

// A Drift says what has become of HEAD since a start.
type Drift struct {
	Committed bool   // commits have been made on top
	Obstacle  string // why the files may no longer be the ones that the work changed, or ""
	Remedy    string // the shell command that removes the obstacle
}

// Since reads HEAD's reflog, which alone knows how HEAD came to where it is, and who else moved it.
func (r *Repository) Since(start Start) Drift {
	if work := r.inProgress(); work != "" {
		return Drift{Obstacle: "a git " + work + " is under way", Remedy: "git " + work + " --abort"}
	}
	now := r.Read().Head
	r.mu.Lock()
	dir := r.own
	r.mu.Unlock()
	if now == start.Commit || dir == "" {
		return Drift{}
	}
	if !isObject(start.Commit) {
		start.Commit = ""
	}
	moves, known := movesSince(dir, start)
	if !known { // with no reflog, all that can be told is whether HEAD has only gone forward
		if r.git("merge-base", "--is-ancestor", start.Commit, "HEAD").Run() == nil {
			return Drift{Committed: true}
		}
		moves = []headMove{{from: start.Commit, to: now}}
	}
	var drift Drift
	for _, m := range withoutRoundTrips(moves) {
		if m.isCommit() {
			drift.Committed = true
		} else if drift.Obstacle == "" {
			drift.Obstacle, drift.Remedy = m.describe()
		}
	}
	return drift
}

// A headMove is one line of HEAD's reflog.
type headMove struct {
	from, to string
	second   int64
	message  string
}

func (m headMove) isCommit() bool {
	action, _, _ := strings.Cut(m.message, ":")
	return slices.Contains([]string{"commit", "commit (initial)", "commit (amend)", "cherry-pick", "revert"}, action)
}

// leftBranch returns what a checkout moved away from: a branch, or a commit.
func (m headMove) leftBranch() (string, bool) {
	rest, found := strings.CutPrefix(m.message, "checkout: moving from ")
	branch, _, _ := strings.Cut(rest, " ")
	if !isBranchName(branch) {
		branch = short(m.from)
	}
	return branch, found
}

// isBranchName rules out what `git checkout` would take for an option, or for paths whose edits it is to discard.
func isBranchName(name string) bool {
	return name != "" && !strings.ContainsAny(name[:1], "-./") && !strings.ContainsAny(name, `*?[:\`)
}

func (m headMove) describe() (obstacle, remedy string) {
	obstacle = "git's HEAD has moved"
	if m.message != "" {
		obstacle += " (" + m.message + ")"
	}
	if branch, ok := m.leftBranch(); ok {
		return obstacle, "git checkout " + quote(branch)
	}
	return obstacle, "git reset --keep " + short(m.from)
}

func readReflog(dir string) (moves []headMove) {
	content, _ := readText(filepath.Join(dir, "logs", "HEAD")) // a repository need not keep one
	for line := range strings.Lines(content) {
		who, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		words := strings.Fields(who) // two commits, a name and address, the time and its zone
		if len(words) < 4 {
			continue
		}
		second, err := strconv.ParseInt(words[len(words)-2], 10, 64)
		if err == nil && isObject(words[0]) && words[0] != words[1] {
			moves = append(moves, headMove{words[0], words[1], second, message})
		}
	}
	return moves
}

func movesSince(dir string, start Start) (moves []headMove, known bool) {
	moves = readReflog(dir)
	for i, m := range slices.Backward(moves) {
		switch {
		case start.Commit != "" && m.from == start.Commit:
			return moves[i:], true
		case start.Commit == "" && !m.after(dir, start.Time):
			return moves[i+1:], true
		}
	}
	return moves, start.Commit == ""
}

// after reports whether a move came after a time. The reflog has only whole
// seconds, so within the same one the time of a file that such a move writes decides.
func (m headMove) after(dir string, t time.Time) bool {
	if m.second != t.Unix() {
		return m.second > t.Unix()
	}
	written := "ORIG_HEAD"
	if _, ok := m.leftBranch(); ok {
		written = "HEAD"
	} else if m.isCommit() {
		written = "COMMIT_EDITMSG"
	}
	info, err := os.Stat(filepath.Join(dir, written))
	return err == nil && info.ModTime().After(t)
}

// withoutRoundTrips drops each run of moves that ends where it began.
func withoutRoundTrips(moves []headMove) (kept []headMove) {
	for _, m := range moves {
		if i := slices.IndexFunc(kept, func(earlier headMove) bool { return earlier.from == m.to }); i >= 0 {
			kept = kept[:i]
		} else {
			kept = append(kept, m)
		}
	}
	return kept
}
