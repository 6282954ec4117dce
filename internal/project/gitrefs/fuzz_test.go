package gitrefs

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Whatever git's files hold, only commits are taken for commits, and advice is only calls of git.
func FuzzFiles(f *testing.F) {
	one, two := strings.Repeat("1", 40), strings.Repeat("2", 40)
	move := one + " " + two + " A Name <a@b> 5 +0000\t"
	f.Add("ref: refs/heads/it's\n", "# pack-refs\n"+one+" refs/heads/it's\r\n"+two+" refs/tags/$(v)\n^"+one+"\n", move+"checkout: moving from a;b to c\n")
	f.Add(two, "", move+"commit: x\n"+two+" "+one+" A <a@b> 6 +0000\treset: moving to HEAD~\n"+move)
	folder := f.TempDir()
	dir := filepath.Join(folder, ".git")
	if err := os.MkdirAll(filepath.Join(dir, "logs", "refs"), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, head, packed, reflog string) {
		for name, content := range map[string]string{"HEAD": head, "packed-refs": packed, "logs/HEAD": reflog, "logs/refs/stash": reflog} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		state := Open(folder).Read()
		for _, commit := range slices.AppendSeq(slices.Clone(state.Stash), maps.Values(state.Refs)) {
			if !isObject(commit) || !strings.Contains(packed+reflog, commit) {
				t.Fatalf("%q is taken for a commit", commit)
			}
		}
		other := State{Head: one, Branch: "refs/heads/main", Refs: map[string]string{"refs/heads/main": one}}
		checkAdvice(t, PutBack(Moves(state, other), other))
		checkAdvice(t, PutBack(Moves(other, state), state))
		for _, m := range readReflog(dir) {
			_, remedy := m.describe()
			checkAdvice(t, remedy)
		}
	})
}

// A loose ref counts only if it holds a commit, and then hides the packed one. A .git
// file leads to the same refs however it spells its folder, which is no linked worktree's.
func FuzzLooseRef(f *testing.F) {
	one, two := strings.Repeat("1", 40), strings.Repeat("2", 40)
	f.Add("it's", two+"\r\n", "", "\n", false)
	f.Add("main.lock", two, "./", "\r\n", false)
	f.Add("main", "ref: refs/heads/other\n", "/", "", true)
	top := f.TempDir()
	dir, folder := filepath.Join(top, "repository"), filepath.Join(top, "work")
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "refs", "heads"), 0o700), os.Mkdir(folder, 0o700)); err != nil {
		f.Fatal(err)
	}
	commitOnly := regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	f.Fuzz(func(t *testing.T, name, content, suffix, ending string, absolute bool) {
		ref, target := "refs/heads/"+name, "../repository/"+suffix
		if absolute {
			target = dir + "/" + suffix
		}
		if strings.ContainsFunc(name, unicode.IsSpace) || strings.Contains(name, "/") || name == ".invalid" ||
			strings.Trim(suffix, "./") != "" || strings.Contains(suffix, "..") || strings.Trim(ending, "\r\n") != "" {
			return
		}
		if os.WriteFile(filepath.Join(dir, ref), []byte(content), 0o600) != nil {
			return // No file can have this name.
		}
		defer os.Remove(filepath.Join(dir, ref))
		for path, text := range map[string]string{
			folder + "/.git": "gitdir: " + target + ending, dir + "/HEAD": "ref: " + ref + ending, dir + "/packed-refs": one + " " + ref + ending,
		} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		want := strings.TrimSpace(content)
		if !commitOnly.MatchString(want) || strings.HasSuffix(name, ".lock") {
			want = one
		}
		r := Open(folder)
		if got := r.Read(); got.Head != want || got.Branch != ref || !maps.Equal(got.Refs, map[string]string{ref: want}) {
			t.Fatalf("%q with %q, by way of %q, is read as %+v", ref, content, target, got)
		}
		if entry := r.WorktreeEntry(); entry != "" {
			t.Fatalf("%q is taken for a linked worktree's folder", entry)
		}
	})
}

// checkAdvice reads a command as a shell would, and does not run it.
func checkAdvice(t *testing.T, command string) {
	if strings.ContainsFunc(command, func(r rune) bool { return r == 0 || r == '\uFFFD' }) {
		return // The parser takes only text.
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(script.Stmts) > 1 {
		t.Fatalf("%q is not one command: %v", command, err)
	}
	ownOptions := []string{"--no-deref", "-d", "-q", "--keep"}
	for node := range syntax.Preorder(script) {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Word, *syntax.Lit, *syntax.SglQuoted:
		case *syntax.CallExpr:
			words, _ := expand.Fields(nil, node.Args...)
			foreign := func(word string) bool { return strings.HasPrefix(word, "-") && !slices.Contains(ownOptions, word) }
			if len(words) < 3 || words[0] != "git" || slices.ContainsFunc(words, foreign) {
				t.Fatalf("%q runs %q", command, words)
			}
		default:
			t.Fatalf("%q has a %T", command, node)
		}
	}
}
