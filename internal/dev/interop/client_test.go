//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func absolute(p *testkit.Project, path string) string {
	path, err := filepath.Abs(path)
	p.Must(err)
	return path
}

// drive runs a client script in the project, and returns the lines that it prints.
func drive(p *testkit.Project, script string, args ...string) []string {
	p.T.Helper()
	var stderr strings.Builder
	cmd := p.Command("node", append([]string{absolute(p, "testdata/"+script)}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		p.T.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func wantAll(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.3000s", part, text)
		}
	}
}

// wantSameAnswers drives a server with and without grit. The answers must show
// each of exercised, and the log must have tool as a success.
func wantSameAnswers(p *testkit.Project, script, server, tool string, exercised ...string) {
	p.SetPolicy(`[servers.real.tools."*"]`)
	direct, guarded := drive(p, script, server), drive(p, script, "grit", "run", "--name", "real", "--", server)
	wantAll(p.T, strings.Join(direct, "\n"), exercised...)
	if len(guarded) != len(direct) {
		p.T.Fatalf("%d answers through grit, and %d without", len(guarded), len(direct))
	}
	for i := range direct {
		if guarded[i] != direct[i] {
			p.T.Errorf("through grit: %s\nwithout:      %s", guarded[i], direct[i])
		}
	}
	wantAll(p.T, fmt.Sprint(p.Log()), tool+" ok")
	p.Grit("audit", "verify")
}

func TestEverythingAnswersTheSameThroughGrit(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	wantSameAnswers(p, "everything.mjs", absolute(p, "node_modules/.bin/mcp-server-everything"), "simulate-research-query",
		"a sampled reply", "an elicited name", "file:///root", `progress {"progress":3`, "taskCreated", "Research Report: python (snake)")
}

func TestModernClientGetsTheSameAnswersThroughGrit(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	p.Must(testkit.Build(p.Out, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"))
	wantSameAnswers(p, "modern.mjs", filepath.Join(p.Out, "everything-server"), "test_input_required_result_multi_round",
		`server ["2026-07-28"`, "a sampled reply", "an elicited name", "file:///root", "list_changed")
}

func toolCall(name, arguments string, values ...any) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, fmt.Sprintf(arguments, values...))
}

// callFilesystem guards server-filesystem with no policy, and gives it the folder above the project.
func callFilesystem(p *testkit.Project, calls ...string) []string {
	p.T.Helper()
	return drive(p, "calls.mjs", "["+strings.Join(calls, ",")+"]",
		"grit", "run", "--", absolute(p, "node_modules/.bin/mcp-server-filesystem"), filepath.Dir(p.Dir))
}

func TestFilesystemIsKeptToTheProjectAndUndone(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	const before = "\ufeffold text\r\n\x00\xff"
	p.Write("notes", before)
	p.Must(os.Chmod(p.Path("notes"), 0o640))
	p.Write("../out/private", "kept")
	p.Must(os.Symlink(p.Out, p.Path("link")))

	results := callFilesystem(p,
		toolCall("read_text_file", `{"path":%q}`, p.Path("notes")),
		toolCall("write_file", `{"path":%q,"content":"new"}`, p.Path("notes")),
		toolCall("read_text_file", `{"path":%q}`, p.Path("../out/private")),
		toolCall("read_multiple_files", `{"paths":[%q,%q]}`, p.Path("notes"), p.Path("link/private")),
		toolCall("write_file", `{"path":%q,"content":"new"}`, p.Path("link/private")),
		toolCall("write_file", `{"path":"out/private","content":"new"}`), // the server starts this at its own folder
		toolCall("move_file", `{"source":%q,"destination":%q}`, p.Path("notes"), p.Path("../out/moved")),
	)
	wantAll(t, results[0], "old text")
	wantAll(t, results[1], "Successfully wrote")
	for _, result := range results[2:] {
		wantAll(t, result, "grit: denied", `"step":"path"`, `"isError":true`)
	}
	p.WantFile("../out/private", "kept")
	p.WantFile("notes", "new")

	p.Grit("rollback", "last")
	p.WantFile("notes", before)
	if info, err := os.Stat(p.Path("notes")); err != nil || info.Mode() != 0o640 {
		t.Errorf("after the rollback: %v, %v", info, err)
	}
	p.Grit("audit", "verify")
}

func TestRedactedResultPassesTheClientsSchemaCheck(t *testing.T) {
	t.Parallel()
	p := testkit.NewProject(t, "")
	token := "gh" + "p_" + "u7Rk2XmQ9vTz4" + "BnWc6LyH3dFs8" + "JaE5gKo1Pi"
	p.Write("config", "port = 80\ntoken = "+token+"\n")
	result := callFilesystem(p, toolCall("read_text_file", `{"path":%q}`, p.Path("config")))[0]
	wantAll(t, result, "structuredContent", "port = 80")
	if strings.Contains(result, token) || strings.Count(result, "[grit:redacted") != 2 {
		t.Errorf("the client got %s", result)
	}
}
