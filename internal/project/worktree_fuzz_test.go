package project

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// A folder is a linked worktree if its .git file and the repository name each other, and only then.
func FuzzWorktree(f *testing.F) {
	f.Add("gitdir: TOP/main/.git/worktrees/w\n", "TOP/linked/.git\n", "../..\n")
	f.Add("gitdir: ../main/.git/worktrees/w/\r\n", "../../../../linked/.git\r\n", "TOP/main/.git")
	f.Add("gitdir: ../main/.git/worktrees/w", "../../../../main/.git", "../..")
	f.Add("../main/.git/worktrees/w", "TOP/linked/.git", "")
	f.Add("gitdir: ../main/.git/worktrees/w", "TOP/linked/.git", "TOP/bare.git")
	top := pathglob.Real(f.TempDir())
	linked, private := filepath.Join(top, "linked"), filepath.Join(top, "main/.git/worktrees/w")
	if err := errors.Join(os.Mkdir(linked, 0o700), os.MkdirAll(private, 0o700)); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, link, backLink, common string) {
		// write returns the path that the text names, from the file's folder.
		write := func(dir, name, prefix, text string) string {
			text = strings.ReplaceAll(text, "TOP", top)
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			path, ok := strings.CutPrefix(strings.TrimRight(text, "\r\n"), prefix)
			switch {
			case !ok || path == "":
				return ""
			case filepath.IsAbs(path):
				return filepath.Clean(path)
			}
			return filepath.Join(dir, path)
		}
		forward := write(linked, ".git", "gitdir: ", link)
		back := write(private, "gitdir", "", backLink)
		shared := write(private, "commondir", "", common)
		got := worktreeAt(linked)
		if mutual := forward == private && back == linked+"/.git"; mutual != (got.top == linked) || !mutual && got != (worktree{}) {
			t.Fatalf("%q and %q are read as %+v", link, backLink, got)
		}
		// A path that leaves the test's folder may pass through a symbolic link.
		if got.top != "" && pathglob.Under(shared, top) && (got.main+"/.git" == shared) != (filepath.Base(shared) == ".git") {
			t.Fatalf("%q is read as %+v", common, got)
		}
	})
}
