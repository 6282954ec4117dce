package history

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/backup"
	"github.com/grit-mcp/grit/ledger"
)

// noticeFile lists the undos and redos that a conversation's agent has not been told of, an id to a line.
func noticeFile(chain ledger.Source, conversation string) string {
	return filepath.Join(chain.Dir, "state", "undone", fmt.Sprintf("%x", sha256.Sum256([]byte(conversation))))
}

func leaveNotices(chain ledger.Source, taken []*ledger.Call, id ledger.ID) error {
	told := map[string]bool{"": true}
	for _, c := range taken {
		if told[c.Conversation] {
			continue
		}
		told[c.Conversation] = true
		path := noticeFile(chain, c.Conversation)
		err := backup.Of(chain.Dir, chain.KeyDir).Save(path, func() error { return addLine(path, id.String()) })
		if err != nil {
			return fmt.Errorf("the files went back, but the agent will not be told: %w", err)
		}
	}
	return nil
}

// addLine appends a line, unless the file has it.
func addLine(path, line string) error {
	if old, _ := os.ReadFile(path); slices.Contains(strings.Fields(string(old)), line) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}

// Notice returns the text that tells a conversation's agent which files have
// gone back since it was last told, or "". When there are none it costs one system call.
func Notice(chain ledger.Source, conversation string) (string, error) {
	path := noticeFile(chain, conversation)
	ids, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil {
		err = backup.Of(chain.Dir, chain.KeyDir).Remove(path, func() error { return os.RemoveAll(path) })
	}
	if err != nil {
		return "", err
	}
	var rollbacks []*ledger.Call
	for _, id := range strings.Fields(string(ids)) {
		c, err := chain.Find(id)
		if err != nil {
			return "", err
		}
		// An undo that was reversed before the agent heard of it is no news.
		i := slices.IndexFunc(rollbacks, func(undo *ledger.Call) bool { return slices.Contains(named(c), undo.ID) })
		if i >= 0 && c.Name == redoName {
			rollbacks = slices.Delete(rollbacks, i, i+1)
		} else {
			rollbacks = append(rollbacks, c)
		}
	}
	if len(rollbacks) == 0 {
		return "", nil
	}
	var text strings.Builder
	for _, c := range rollbacks {
		what := "`grit undo` took back changes that were made in this conversation"
		if c.Name == redoName {
			what = "`grit redo` brought back changes that had been undone"
		}
		fmt.Fprintf(&text, "grit: %s: %s.\n", what, listChanges(c.Changes))
	}
	return text.String() + "Read these files again before you rely on them, and do not repeat what was undone unless you are asked to.", nil
}

// listChanges quotes each name, so that none can pass for grit's own words.
func listChanges(list []ledger.Change) string {
	const most = 40
	var parts []string
	for _, c := range list[:min(len(list), most)] {
		verb := "restored"
		if c.Kind == "deleted" {
			verb = "removed"
		}
		parts = append(parts, fmt.Sprintf("%s %.200q", verb, c.Path))
	}
	if len(list) > most {
		parts = append(parts, fmt.Sprintf("and %d more, which `grit log --json` lists", len(list)-most))
	}
	return strings.Join(parts, ", ")
}
