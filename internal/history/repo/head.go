package repo

import (
	"context"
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

// A Head says what has become of HEAD since a start.
type Head struct {
	Committed bool     // commits have been made on top
	Obstacle  string   // why the files may no longer be the ones that the work changed, or ""
	Remedy    []string // the git command that removes the obstacle
}

// HeadSince looks at the repository around root.
func HeadSince(ctx context.Context, root string, start Start) Head {
	facts := strings.Split(git(ctx, root, "", "rev-parse", "--absolute-git-dir", "--verify", "--quiet", "HEAD"), "\n")
	if len(facts) < 2 {
		return Head{}
	}
	dir, now := facts[0], facts[1]
	for _, work := range []struct{ sign, name string }{
		{"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"}, {"rebase-merge", "rebase"},
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if _, err := os.Lstat(filepath.Join(dir, work.sign)); err == nil {
			return Head{Obstacle: "a git " + work.name + " is under way", Remedy: []string{"git", work.name, "--abort"}}
		}
	}
	if now == start.Commit {
		return Head{}
	}
	moves, known := movesSince(dir, start)
	if !known { // with no reflog, all that can be told is whether HEAD has only gone forward
		if strings.TrimSpace(git(ctx, root, "", "merge-base", "--end-of-options", start.Commit, "HEAD")) == start.Commit {
			return Head{Committed: true}
		}
		moves = []move{{from: start.Commit, to: now}}
	}
	var head Head
	for _, m := range withoutRoundTrips(moves) {
		if m.isCommit() {
			head.Committed = true
		} else if head.Obstacle == "" {
			head.Obstacle, head.Remedy = m.describe()
		}
	}
	return head
}

// A move is one line of HEAD's reflog.
type move struct {
	from, to string
	second   int64
	message  string
}

func (m move) isCommit() bool {
	action, _, _ := strings.Cut(m.message, ":")
	return slices.Contains([]string{"commit", "commit (initial)", "commit (amend)", "cherry-pick", "revert"}, action)
}

// leftBranch returns what a checkout moved away from: a branch, or a commit.
func (m move) leftBranch() (string, bool) {
	rest, found := strings.CutPrefix(m.message, "checkout: moving from ")
	branch, _, _ := strings.Cut(rest, " ")
	return branch, found
}

func (m move) describe() (obstacle string, remedy []string) {
	obstacle = "git's HEAD has moved"
	if m.message != "" {
		obstacle += " (" + m.message + ")"
	}
	if branch, ok := m.leftBranch(); ok {
		return obstacle, []string{"git", "checkout", branch}
	}
	return obstacle, []string{"git", "reset", "--keep", m.from}
}

func readReflog(dir string) (moves []move) {
	content, _ := os.ReadFile(filepath.Join(dir, "logs", "HEAD")) // a repository need not keep one
	for line := range strings.Lines(string(content)) {
		who, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		words := strings.Fields(who) // two commits, a name and address, the time and its zone
		if len(words) < 4 {
			continue
		}
		second, err := strconv.ParseInt(words[len(words)-2], 10, 64)
		if err == nil && words[0] != words[1] {
			moves = append(moves, move{words[0], words[1], second, message})
		}
	}
	return moves
}

func movesSince(dir string, start Start) (moves []move, known bool) {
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
func (m move) after(dir string, t time.Time) bool {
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
func withoutRoundTrips(moves []move) (kept []move) {
	for _, m := range moves {
		if i := slices.IndexFunc(kept, func(earlier move) bool { return earlier.from == m.to }); i >= 0 {
			kept = kept[:i]
		} else {
			kept = append(kept, m)
		}
	}
	return kept
}
