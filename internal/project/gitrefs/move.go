package gitrefs

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/ledger"
)

const (
	head  = "HEAD"
	stash = "refs/stash"
)

// Moves returns what differs between two readings. HEAD comes first, then its
// branch, then the stash, with a move for each entry that was added or dropped.
// A repository that was made or removed has moved nothing.
func Moves(before, after State) (moves []ledger.RefMove) {
	old, now := cmp.Or(before.Branch, before.Head), cmp.Or(after.Branch, after.Head)
	if old == "" || now == "" {
		return nil
	}
	if old != now {
		moves = append(moves, ledger.RefMove{Ref: head, Old: old, New: now})
	}
	moveOf := func(ref string) {
		if before.Refs[ref] != after.Refs[ref] {
			moves = append(moves, ledger.RefMove{Ref: ref, Old: before.Refs[ref], New: after.Refs[ref]})
		}
	}
	moveOf(before.Branch)
	for _, entry := range slices.Backward(after.Stash) {
		if !slices.Contains(before.Stash, entry) {
			moves = append(moves, ledger.RefMove{Ref: stash, New: entry})
		}
	}
	for _, entry := range before.Stash {
		if !slices.Contains(after.Stash, entry) {
			moves = append(moves, ledger.RefMove{Ref: stash, Old: entry})
		}
	}
	if maps.Equal(before.Refs, after.Refs) {
		return moves
	}
	// Refs that were there before come first, since a record keeps only so many.
	for _, ref := range slices.Sorted(maps.Keys(before.Refs)) {
		if ref != before.Branch {
			moveOf(ref)
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(after.Refs)) {
		if before.Refs[ref] == "" && ref != before.Branch {
			moveOf(ref)
		}
	}
	return moves
}

// Combine returns what several calls moved in all, given their moves oldest first.
func Combine(moves []ledger.RefMove) (all []ledger.RefMove) {
	for _, m := range moves {
		i := slices.IndexFunc(all, func(earlier ledger.RefMove) bool {
			return earlier.Ref == m.Ref && (m.Ref != stash || earlier.New == m.Old && earlier.Old == m.New)
		})
		if i < 0 {
			all = append(all, m)
		} else {
			all[i].New = m.New
		}
	}
	return slices.DeleteFunc(all, func(m ledger.RefMove) bool { return m.Old == m.New })
}

// Describe says in a few words what a move did.
func Describe(m ledger.RefMove) string {
	switch {
	case m.Ref == stash && m.Old == "":
		return "stashed " + short(m.New)
	case m.Ref == stash:
		return "dropped " + short(m.Old) + " from the stash"
	case m.Old == "":
		return "made " + short(m.Ref) + " at " + short(m.New)
	case m.New == "":
		return "deleted " + short(m.Ref) + ", which was at " + short(m.Old)
	}
	return "moved " + short(m.Ref) + " from " + short(m.Old) + " to " + short(m.New)
}

func short(value string) string {
	if isObject(value) {
		return value[:12]
	}
	return strings.Replace(strings.TrimPrefix(value, "refs/heads/"), "refs/tags/", "tag ", 1)
}

// PutBack returns a shell command that takes back the moves, or "" if none still
// stands. It touches no file of the worktree, since a rollback sees to those.
func PutBack(moves []ledger.RefMove, now State) string {
	var first, commands []string
	branch, headMoves := now.Branch, false
	entries := slices.Clone(now.Stash)
	for _, m := range moves {
		switch {
		case !valid(m):
		case m.Ref == head && m.Old == cmp.Or(now.Branch, now.Head):
		case m.Ref == head && isObject(m.Old):
			branch, headMoves = "", true
			first = append(first, "git update-ref --no-deref HEAD "+m.Old)
		case m.Ref == head:
			branch, headMoves = m.Old, true
			first = append(first, "git symbolic-ref HEAD "+quote(m.Old))
		case m.Ref == stash && m.Old == "":
			if i := slices.Index(entries, m.New); i >= 0 {
				commands = append(commands, "git stash drop 'stash@{"+strconv.Itoa(len(entries)-1-i)+"}'")
				entries = slices.Delete(entries, i, i+1)
			}
		case m.Ref == stash:
			if !slices.Contains(entries, m.Old) {
				commands, entries = append(commands, "git stash store "+m.Old), append(entries, m.Old)
			}
		case now.Refs[m.Ref] == m.Old:
		case m.Old == "":
			commands = append(commands, "git update-ref -d "+quote(m.Ref))
		default:
			commands = append(commands, "git update-ref "+quote(m.Ref)+" "+m.Old)
		}
	}
	for _, m := range moves {
		headMoves = headMoves || m.Ref == branch && now.Refs[branch] != m.Old
	}
	// The index follows HEAD, or git would show the difference as staged.
	if headMoves {
		commands = append(commands, "git reset -q")
	}
	return strings.Join(append(first, commands...), " && ")
}

// valid keeps a record that was tampered with from putting its own words in a command.
func valid(m ledger.RefMove) bool {
	isRef := func(s string) bool { return strings.HasPrefix(s, "refs/") }
	if m.Ref == head {
		return isObject(m.Old) || isRef(m.Old)
	}
	return isRef(m.Ref) && (m.Old == "" || isObject(m.Old))
}

// quote is needed because a ref's name may hold a dollar sign, a quote or a semicolon.
func quote(ref string) string {
	if strings.Trim(strings.ToLower(ref), "abcdefghijklmnopqrstuvwxyz0123456789/._-") == "" {
		return ref
	}
	return text.ShellQuote(ref)
}
