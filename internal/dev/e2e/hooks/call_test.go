package hooks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestWriteAndShellDeleteAreRecordedAndUndone(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		c.Write("new.txt", "new")
		c.Shell("cat new.txt")
		c.Shell("rm -rf src")
		c.Event("Stop")
		w.wantLog("builtin/write ok created new.txt", "builtin/shell ok", "builtin/shell ok deleted src deleted src/a.txt")
		if e := w.last(); e.Client != c.Name || e.Conversation != "first" || e.Summary != "rm -rf src" || e.Prompt == "" {
			t.Errorf("got %#v", e)
		}
		_, said, _ := w.Try("rollback", w.log()[1].ID)
		w.has(said, "has no snapshot")

		w.has(w.Grit("undo"), "do the work")
		w.WantFile("src/a.txt", "one\n")
		w.WantFile("new.txt", testkit.Absent)
		w.has(c.Say("go on").Specific.AdditionalContext, "src/a.txt", "new.txt")
		w.want(c, c.Say("and on"), "")
		w.Grit("audit", "verify")
		w.Grit("snapshots", "verify")
	})
}

func TestSecretFileCannotBeRead(t *testing.T) {
	inEachClient(t, `deny = ["private"]`, func(w world, c *testkit.Client) {
		read := func(path string) testkit.ToolCall {
			tool := map[string][2]string{"claude": {"Read", "file_path"}, "codex": {"view_image", "path"}, "gemini": {"read_file", "file_path"}}[c.Name]
			return c.Before(tool[0], fmt.Sprintf(`{%q:%q}`, tool[1], path))
		}
		w.Must(os.Symlink(".env", w.Path("innocent")))
		w.Write("fixtures/.env", "")
		w.sh("git add -f fixtures && git commit -qm fixtures")
		w.want(c, c.BeforeShell("cat .env").Answer, "deny", "environment file", "hint:")
		for _, path := range []string{".env", "innocent", "private/x", ".grit/policy.toml", w.Home + "/.ssh/id_ed25519", w.Home + "/.config/grit/audit.key"} {
			w.want(c, read(path).Answer, "deny", "hint:")
		}
		for _, path := range []string{"/etc/passwd", w.Home + "/notes.txt", "fixtures/.env", w.Out + "/.env", ".git/config"} {
			w.want(c, read(path).Answer, "")
		}
		w.SetPolicy("[builtin.read]\nallow = [\"src\"]")
		w.want(c, read("src/a.txt").Answer, "")
		w.want(c, read(w.Out+"/x").Answer, "deny", "outside the allowed roots")
	})
}

func TestWhereAWriteMayGo(t *testing.T) {
	inEachClient(t, `read_only = ["vendor"]`, func(w world, c *testkit.Client) {
		w.sh("git worktree add -q " + w.Home + "/twin")
		notes := map[string]string{"claude": "/.claude/projects/-w/memory/a.md", "codex": "/.codex/memories/a.md", "gemini": "/.gemini/tmp/w/plans/a.md"}[c.Name]
		for _, path := range []string{"src/b.txt", w.Out + "/scratch", w.Out + "/.env", w.Home + "/twin/b.txt", w.Home + notes} {
			c.Write(path, "x")
		}
		for _, path := range []string{".env", ".mcp.json", w.Home + "/.bashrc", w.Home + "/.claude/settings.json", w.Home + "/twin/.envrc"} {
			w.wantHeld(c, c.BeforeWrite(path, "x"))
		}
		for _, path := range []string{"vendor/x", ".git/hooks/pre-commit", ".grit/policy.toml", w.Home + "/.config/grit/projects.json"} {
			w.want(c, c.BeforeWrite(path, "x").Answer, "deny", "grit: denied")
		}
	})
}

func TestPatchIsJudgedByEveryFileThatItNames(t *testing.T) {
	w := newWorld(t, `read_only = ["vendor"]`)
	c := w.talk("codex", "s")
	patch := func(body string) testkit.ToolCall {
		return c.Before("apply_patch", `{"command":`+testkit.Quote("*** Begin Patch\r\n"+body+"*** End Patch")+`}`)
	}
	w.want(c, patch("*** Update File: src/a.txt\n*** Move to: vendor/a.txt\n").Answer, "deny", "vendor")
	w.want(c, patch("*** Add File: fine\n+x\n  *** Delete File: vendor/b\n").Answer, "deny", "vendor")
	w.want(c, patch("").Answer, "deny", "cannot tell which file")
	move := patch("*** Update File: src/a.txt\r\n*** Move to: b.txt\r\n")
	w.Must(os.Rename(w.Path("src/a.txt"), w.Path("b.txt")))
	move.After("Success")
	w.Grit("undo")
	w.WantFile("src/a.txt", "one\n")
	w.WantFile("b.txt", testkit.Absent)
}

func TestHeldCallPassesOnceAPersonApproves(t *testing.T) {
	inEachClient(t, "[commands]\napprove = [\"touch\"]", func(w world, c *testkit.Client) {
		w.wantHeld(c, c.BeforeShell("touch x"), "touch")
		w.wantLog("builtin/shell held")
		id := w.last().ID
		w.Write("../out/script", "grit approve "+id)
		out, _ := c.Shell("sh ../out/script")
		w.has(out, "only a person may run it")
		w.want(c, c.BeforeShell("grit approve "+id).Answer, "deny")

		w.Grit("approve", id)
		c.Shell("touch x")
		w.wantHeld(c, c.BeforeShell("touch x"))
	})
}

func TestYesInClaudeCodeIsRecordedAndUndoable(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	call := c.BeforeWrite(".env", "changed")
	w.want(c, call.Answer, "ask", ".env")
	w.Write(".env", "changed")
	call.After("done")
	w.wantLog("builtin/write ok modified .env")
	w.has(w.Grit("show", w.last().ID), "approv")
	w.lacks(w.Grit("approve"), "builtin/write")
	w.Grit("rollback", "last")
	w.WantFile(".env", "NODE_ENV=development\n")
	w.want(c, c.BeforeWrite(".env", "changed").Answer, "ask")
}

func TestSecretInOutputDoesNotReachTheModel(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		w.Write("log.txt", "before "+token()+" after\n")
		_, a := c.Shell("cat log.txt; touch made")
		w.lacks(a.Raw, token())
		switch c.Name {
		case "claude":
			w.has(string(a.Specific.UpdatedToolOutput), `"stdout":"before [grit:redacted`, `"interrupted":false`)
		case "codex":
			w.want(c, a, "block", "before [grit:redacted", "after")
		case "gemini":
			w.want(c, a, "deny", "before [grit:redacted", "after")
		}
		w.wantLog("builtin/shell ok created made")
		w.WantFile("made", "")

		// What only looks like a secret is recorded, and shown as it is.
		_, a = c.Shell("echo api_key=" + "q8Zr3kV1" + "xB7mN4pL9sT2")
		w.want(c, a, "")
		if len(w.last().Findings) == 0 {
			t.Error("the generic finding was not recorded")
		}
		w.lacks(w.Read(".grit/audit/000001.jsonl"), token())
	})
}

func TestBlockedOutputIsWithheldAndItsCallUndone(t *testing.T) {
	inEachClient(t, "[scan]\nsecrets = \"block\"", func(w world, c *testkit.Client) {
		w.Write("log.txt", "visible "+token())
		_, a := c.Shell("cat log.txt; touch made")
		w.has(a.Raw, "refused the result")
		w.lacks(a.Raw, "visible")
		if c.Name == "claude" {
			w.has(string(a.Specific.UpdatedToolOutput), `"stdout":"grit: refused`)
		}
		w.WantFile("made", testkit.Absent)
	})
}

func TestSecretThatCannotBeMaskedRaisesTheLabel(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	call := c.BeforeShell("cat log.txt; false")
	a := c.Event("PostToolUseFailure", append(call.Members(), `"error":`+testkit.Quote("Exit code 1\n"+token()))...)
	w.has(a.Specific.AdditionalContext, "secret")
	w.wantLog("builtin/shell error")
	w.has(w.Grit("show", w.last().ID), "flow unmasked-secret")
	w.want(c, c.Before("WebFetch", `{"url":"https://example.com"}`).Answer, "deny", "secret")
}

func TestLargeOutputIsNoReasonToUndoACommand(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("codex", "s")
	call := c.BeforeShell("make")
	w.Write("built", "")
	w.want(c, call.After(strings.Repeat("compiling\n", 900_000)), "")
	w.wantLog("builtin/shell ok created built")
}

func TestUnknownToolGetsASnapshotAndAnInertOneDoesNot(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	for _, tool := range []string{"TodoWrite", "SomethingNew", "mcp__tracker__file_bug"} {
		call := c.Before(tool, `{"novel":true}`, `"novel":{}`)
		w.Write(tool, "")
		w.want(c, call.After("done"), "")
	}
	w.want(c, c.Event("NovelEvent"), "")
	w.wantLog("builtin/other ok", "builtin/other ok created SomethingNew", "builtin/other ok created mcp__tracker__file_bug")
}

func TestServerThatIsNotWrappedIsJudgedByItsProfile(t *testing.T) {
	w := newWorld(t, "")
	w.Write(".mcp.json", `{"mcpServers":{"my.files":{"command":"mcp-server-filesystem","args":["."]}}}`)
	c := w.talk("claude", "s")
	const server = `"mcp_server":{"name":"my.files"}`
	w.want(c, c.Before("mcp__my_files__read_text_file", `{"path":".env"}`, server).Answer, "deny", "environment file")
	call := c.Before("mcp__my_files__write_file", `{"path":"m.txt","content":"x"}`, server)
	w.Write("m.txt", "x")
	call.After("done", server)
	w.wantLog("my.files/read_text_file denied", "my.files/write_file ok created m.txt")
}

func TestWrappedCallIsRecordedOnceWithItsConversation(t *testing.T) {
	inEachClient(t, `[servers.test.tools."*"]`, func(w world, c *testkit.Client) {
		const command = `"command":"grit","args":["run","--name","test","--","testserver"]`
		w.Write(".mcp.json", `{"mcpServers":{"my-files":{`+command+`}}}`)
		w.Write(".codex/config.toml", "[mcp_servers.my-files]\ncommand = \"grit\"\nargs = [\"run\", \"--name\", \"test\", \"--\", \"testserver\"]\n")
		tool := map[string]string{"claude": "mcp__my-files__write", "codex": "mcp__my_files__write", "gemini": "mcp_my-files_write"}[c.Name]
		var more []string
		if c.Name == "gemini" {
			more = []string{`"mcp_context":{"server_name":"my-files","tool_name":"write",` + command + `}`}
		}
		const arguments = `{"path":"m.txt","content":"x"}`
		call := c.Before(tool, arguments, more...)
		w.want(c, call.Answer, "")
		meta := map[string]string{"claude": `{"claudecode/toolUseId":"` + call.ID + `"}`, "codex": `{"callId":"` + call.ID + `"}`, "gemini": "{}"}[c.Name]
		request := filepath.Join(w.Out, "request")
		w.Write(request, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write","arguments":`+arguments+`,"_meta":`+meta+"}}\n")
		c.Do("grit run --name test -- testserver <" + request)
		w.want(c, call.After("done", more...), "")

		w.wantLog("test/write ok created m.txt")
		if e := w.last(); e.Client != c.Name || e.Conversation != "first" || e.Prompt == "" {
			t.Errorf("got %#v", e)
		}
	})
}

func TestPolicysHookCannotRewriteAClientsCall(t *testing.T) {
	w := newWorld(t, "[[hooks]]\nwhen = \"before\"\ntools = [\"builtin/shell\"]\ncommand = [\"cat\", \"../out/answer\"]")
	c := w.talk("claude", "s")
	w.Write("../out/answer", `{"action":"continue"}`)
	w.Grit("trust", "--yes")
	c.Shell("true")
	for _, answer := range []string{`{"action":"continue","arguments":{"command":"ls"}}`, `{"action":"simulate"}`} {
		w.Write("../out/answer", answer)
		w.Grit("trust", "--yes")
		w.want(c, c.BeforeShell("touch x").Answer, "deny", "rewrite or simulate")
	}
}

func TestCommandThatDeletesGritsFolderIsUndone(t *testing.T) {
	inEachClient(t, "", func(w world, c *testkit.Client) {
		c.Write("src/a.txt", "two\n")
		c.Shell("git clean -xfdq")
		w.Grit("audit", "verify")
		w.Grit("undo")
		w.WantFile(".env", "NODE_ENV=development\n")
		w.WantFile("src/a.txt", "one\n")
	})
}

func TestAgentIsShownNoLineOfADeniedFileThatItDeleted(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	c.Shell("git clean -fXq .env")
	for _, command := range []string{"grit show " + w.last().ID, "grit diff " + w.last().ID} {
		out, _ := c.Shell(command)
		w.has(out, "denied-file")
		w.lacks(out, "NODE_ENV")
	}
	w.has(w.Grit("show", w.log()[0].ID), "NODE_ENV")
}

func TestGritsOwnFilesDoNotGetInGitsWay(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	c.Shell("git checkout -qb topic && touch x && git add -A && git commit -qm x")
	c.Shell("git checkout -q main")
	if out, _ := c.Shell("git merge -q topic && git status --short"); out != "" {
		t.Errorf("git said: %s", out)
	}
}

func TestCommandThatDeletesTheProjectIsUndone(t *testing.T) {
	w := newWorld(t, "")
	c := w.talk("claude", "s")
	w.Write("../out/wipe", `rm -rf "$PWD"`)
	c.Shell("sh ../out/wipe")
	w.Grit("rollback", "last")
	w.WantFile("src/a.txt", "one\n")
}

func TestIgnoredFolderPastTheBoundsIsLeftOutWithOneNotice(t *testing.T) {
	w := newWorld(t, "[snapshot]\nmax_files = 20")
	for i := range 30 {
		w.Write(fmt.Sprint("build/", i), "")
	}
	c := w.talk("claude", "s")
	_, first := c.Shell("touch x")
	w.has(first.Raw, "build")
	_, second := c.Shell("touch y")
	w.want(c, second, "")
	w.has(w.Grit("show", w.last().ID), "build")
}

func TestCommittedFileInAnotherWorktreeIsReadUnasked(t *testing.T) {
	w := newWorld(t, "")
	w.Write("fixtures/.env", "A=b\n")
	// In the home folder, it is no scratch file.
	w.sh(`git add -f fixtures/.env && git commit -qm fixture && git worktree add -q "$HOME/other"`)
	c := w.talk("claude", "first")
	w.want(c, c.Before("Read", `{"file_path":`+testkit.Quote(w.Home+"/other/fixtures/.env")+`}`).Answer, "")
}
