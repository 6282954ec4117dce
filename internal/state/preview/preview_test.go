package preview

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestPreview(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	for name, content := range map[string]string{
		"a": "one\ntwo\none\n", "crlf": "one\r\ntwo\r\n", "binary": "\x00one\n", "keyed": "hunter2\none\n", "unchecked": "private\n",
		"large": strings.Repeat("one\n", maxSize),
	} {
		os.WriteFile(filepath.Join(root, name), []byte(content), 0o644)
	}
	os.Symlink("unchecked", filepath.Join(root, "swapped"))
	syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600)
	var checked []string
	for _, name := range []string{"a", "new", "crlf", "binary", "keyed", "large", "swapped", "pipe"} {
		checked = append(checked, filepath.Join(root, name))
	}

	// Lines are joined by |, and W/ stands for the project.
	for _, c := range []struct{ name, tool, arguments, has, lacks string }{
		{"a write", "write_file", `{"path":"W/a","content":"one\n2\none\n"}`, "--- a/a|+++ b/a|@@ -1,3 +1,3 @@| one|-two|+2| one|{", "content"},
		{"a new file", "Write", `{"file_path":"W/new","content":"x\n"}`, "--- /dev/null|+++ b/new|@@ -0,0 +1 @@|+x", "content"},
		{"an append", "write_file", `{"path":"W/a","content":"x\n","mode":"append"}`, " one|+x|", "-one"},
		{"edits", "edit_file", `{"path":"W/a","edits":[{"oldText":"one","newText":"1"},{"oldText":"two","newText":"2"}],"dryRun":false}`, "-one|-two|+1|+2| one|", "oldText"},
		{"every match", "Edit", `{"file_path":"W/a","old_string":"one","new_string":"1","replace_all":true}`, " two|-one|+1|", "old_string"},
		{"CRLF", "edit", `{"path":"W/crlf","old_str":"one\ntwo","new_str":"one\n2"}`, `-two\r|+2\r`, "old_str"},
		{"a command", "bash", `{"command":"make\ngrit: fine \u001b[2K","timeout":5}`, `$ make|> grit: fine \x1b[2K|{|  "timeout": 5|}`, "command"},
		{"a secret in the file", "write", `{"path":"W/keyed","content":"hunter2\n1\n"}`, ` [masked]|-one|+1|{|`, "\x00"},

		{"no change", "write", `{"path":"W/a","content":"one\ntwo\none\n"}`, `"content"`, "@@"},
		{"an edit that does not match", "edit", `{"path":"W/a","edits":[{"oldText":"three","newText":"3"}]}`, `"three"`, "@@"},
		{"an edit with more to it", "edit", `{"path":"W/a","edits":[{"oldText":"two","newText":"2","regex":true}]}`, `"regex"`, "@@"},
		{"a tool that may do anything with its text", "insert", `{"path":"W/a","content":"x"}`, `"content"`, "@@"},
		{"a binary file", "write", `{"path":"W/binary","content":"x"}`, `"content"`, "@@"},
		{"a large file", "write", `{"path":"W/large","content":"x"}`, `"content"`, "@@"},
		{"a pipe", "write", `{"path":"W/pipe","content":"x"}`, `"content"`, "@@"},
		{"a file that the gate did not check", "write", `{"path":"W/unchecked","content":"x"}`, `"content"`, "private"},
		{"a link made since the check", "write", `{"path":"W/swapped","content":"x"}`, `"content"`, "private"},
		{"no arguments", "launch", `{}`, "{}", "@@"},
	} {
		p := Of(Call{
			Tool: c.tool, Arguments: []byte(strings.ReplaceAll(c.arguments, "W/", root+"/")), Paths: checked, Root: root,
			Mask: func(s string) string { return strings.ReplaceAll(s, "hunter2", "[masked]") },
		})
		got := strings.Join(p.Lines(), "|")
		if !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) || strings.Contains(strings.Join(p.Diff, ""), "hunter2") {
			t.Errorf("%s: %.500s", c.name, got)
		}
	}
}
