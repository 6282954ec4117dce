package manual

import (
	"path/filepath"
	"runtime"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// A scene is what a page says has happened before an example, such as an agent's work.
var scenes = map[string]func(*reader){
	"unguarded": (*reader).useClaude,
	"trusted":   (*reader).trustFolder,
	"guarded":   func(r *reader) { r.guard("claude") },
	"tidied":    (*reader).tidy,
	"shell":     (*reader).declareShell,
	"open":      (*reader).holdOpen,
	"stray":     (*reader).writeAstray,
	"outside":   (*reader).deleteBetweenCalls,
	"committed": func(r *reader) { r.guard("claude").Shell("git rm -q src/legacy.js && git commit -qm Tidy") },
	"held":      (*reader).holdPush,
	"retried":   func(r *reader) { r.agent.Shell(forcedPush) },
	"released":  (*reader).runRelease,
}

const (
	cartAfterItsFirstLine = "\nfunction total() {\n  return 0;\n}\n"
	forcedPush            = "git push -f"
	filesystemServer      = "@modelcontextprotocol/server-filesystem"
)

func (r *reader) makeRepository() {
	r.Write("src/cart.js", "const items = [];\n"+cartAfterItsFirstLine)
	r.Write("src/legacy.js", "checkout();\n")
	r.Write(".gitignore", ".env\n")
	r.Write(".env", "DB_PASSWORD=k3Vq9ZrT"+"7xWb2NmY\n")
	r.run(`git init -q -b main
		git config user.name me
		git config user.email me@example.com
		git add src .gitignore
		git commit -qm Start`)
}

func (r *reader) useClaude() {
	r.makeRepository()
	r.run("mkdir ~/.claude")
	r.Write(".mcp.json", `{"mcpServers": {"filesystem": {"command": "npx", "args": ["-y", "`+filesystemServer+`", "."]}}}`)
}

func (r *reader) trustFolder() {
	r.Write(filepath.Join(r.Home, ".claude.json"), `{"projects":{`+testkit.Quote(r.Dir)+`:{"hasTrustDialogAccepted":true}}}`)
	r.StartClient("claude", "first").Start("startup")
}

func (r *reader) guard(client string) *testkit.Client {
	r.makeRepository()
	r.InstallHooks()
	r.agent = r.StartClient(client, "first").Start("startup")
	return r.agent
}

func (r *reader) tidy() {
	agent := r.guard("claude")
	agent.Say("Tidy up the cart code")
	agent.Write("src/cart.js", "const cart = [];\n"+cartAfterItsFirstLine)
	agent.Shell("rm src/legacy.js")
	agent.Event("Stop")
}

func (r *reader) declareShell() {
	r.makeRepository()
	r.SetPolicy("[servers.shell.tools.sh]\ncommand_argument = \"script\"\npaths = []\n")
}

func (r *reader) holdOpen() {
	if runtime.GOOS != "linux" {
		r.t.Skip("only Linux says who has a file open")
	}
	r.Write("app.log", "started\n")
	r.guard("claude").Shell("echo more >> app.log")
	// Once tee has copied a line, it has the file open.
	tee := r.Start(r.Command("tee", "-a", "app.log"))
	tee.Send("{}")
	r.Eventually("tee's line", func() bool { return r.Read("app.log") == "started\nmore\n{}\n" })
}

func (r *reader) writeAstray() {
	r.SetPolicy("[servers.shell.tools.sh]\npaths = [\"path\"]\n")
	r.run(`touch a.txt mine.txt
		grit call sh '{"path": "a.txt", "script": "echo text | tee a.txt mine.txt"}' -- shell-server`)
}

func (r *reader) deleteBetweenCalls() {
	agent := r.guard("claude")
	agent.Say("Take notes")
	agent.Shell("touch first")
	r.run("rm src/legacy.js")
	agent.Shell("touch second")
}

func (r *reader) holdPush() {
	agent := r.guard("codex")
	r.run("git init -q --bare '" + r.Out + "'; git remote add origin '" + r.Out + "'; git push -qu origin main")
	agent.Say("Push my branch")
	agent.BeforeShell(forcedPush)
}

// runRelease leaves a wrapper of the first release running, in a project that the release set up.
func (r *reader) runRelease() {
	released := testkit.Released(r.t)
	r.useClaude()
	r.run("'" + released + "' install --yes")
	old := r.Start(r.Command(released, "run", "--name", "filesystem", "--", "npx", "-y", filesystemServer, "."))
	old.MustCall("write_file", `{"path":"notes.txt"}`)
}
