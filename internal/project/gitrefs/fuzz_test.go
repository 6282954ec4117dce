package gitrefs

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
