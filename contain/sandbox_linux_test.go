package contain

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// A cell is a project whose sandbox runs real programs.
type cell struct {
	*testkit.Project
	Sandbox
	host  confine.Host
	rogue string
}

func newCell(t *testing.T, rogue string, files ...string) *cell {
	t.Helper()
	if missing := Probe().Missing; len(missing) > 0 {
		testkit.SkipWithoutSandbox(t, missing)
	}
	p := testkit.NewProject(t, "")
	for _, name := range files {
		p.Write(name, "kept")
	}
	return &cell{p, Sandbox{
		Config: Config{Project: p.Dir, Home: p.Home, Own: []string{"~/.config/grit"}},
		Read:   []string{"."}, Write: []string{"."},
	}, confine.Probe(false), rogue}
}

func (c *cell) run(name string, args ...string) (string, Enforcement) {
	c.T.Helper()
	cmd := c.Command(name, args...)
	e, err := c.confine(cmd, c.host)
	c.Must(err)
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.T.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out), e
}

// expect tries acts in order. Those that start with "!" must fail.
func (c *cell) expect(acts string) Enforcement {
	c.T.Helper()
	out, e := c.run(c.rogue, append([]string{"try"}, strings.Fields(strings.ReplaceAll(acts, "!", ""))...)...)
	lines := strings.Split(out, "\n")
	for i, act := range strings.Fields(acts) {
		if strings.HasSuffix(lines[i], " ok") == (act[0] == '!') {
			c.T.Errorf("%s", lines[i])
		}
	}
	return e
}

func patternsOf(globs ...string) (all []Pattern) {
	for _, glob := range globs {
		all = append(all, Pattern{Glob: glob})
	}
	return all
}

func TestSandbox(t *testing.T) {
	bin := t.TempDir()
	if err := testkit.Build(bin, "../internal/dev/testserver/rogue"); err != nil {
		t.Fatal(err)
	}
	rogue := filepath.Join(bin, "rogue")

	t.Run("roots", func(t *testing.T) {
		c := newCell(t, rogue, "a", "sub/b", "../out/x", "../w-secret/x")
		c.Must(os.Symlink(c.Out, c.Path("way")))
		e := c.expect(`read=a write=new move=a,sub/a remove=new read=/etc/passwd write=/dev/null write=$TMPDIR/t write=$XDG_CACHE_HOME/c
			!read=../out/x !list=../out !read=../w-secret/x !read=way/x !write=way/new !write=../out/x !truncate=../out/x !chmod=../out/x
			!remove=../out/x !move=sub/b,../out/b !link=../out/x,x !write=$HOME/new`)
		if want := []string{"files", "masks", "signals", "network"}; !slices.Equal(e.Enforced, want) || e.Missing != nil {
			t.Errorf("%+v", e)
		}
		for _, want := range []string{"", "lasting\n"} {
			if out, _ := c.run("sh", "-c", `ls $TMPDIR; ls $XDG_CACHE_HOME; touch $TMPDIR/passing $XDG_CACHE_HOME/lasting`); out != want {
				t.Errorf("an earlier run left %q", out)
			}
		}
		if left, _ := filepath.Glob(c.Path("*")); len(left) != 2 {
			t.Errorf("the project holds %q", left)
		}
	})
	t.Run("several writable roots", func(t *testing.T) {
		c := newCell(t, rogue, "src/a", "docs/b", "top", "../out/x")
		c.Sandbox.Write = []string{"src", "docs", "absent", c.Out}
		c.expect(`move=src/a,docs/a write=../out/y read=top !write=top !truncate=top !write=new !move=top,src/top !remove=top !write=absent`)
	})
	t.Run("masks", func(t *testing.T) {
		c := newCell(t, rogue, ".env", ".env.example", "a/b/.env", "a/id_rsa", ".grit/audit/1", "sub/.grit/x", "secrets/x", "c/d.pem", "c/e",
			".git/hooks/x", ".vscode/tasks.json", "vendor/x", "vendor/.env", "open/.env", "node_modules/p/key", "real/settings")
		c.Must(os.Symlink("real/settings", c.Path(".mcp.json")))
		c.Config.Deny, c.Config.ReadOnly = patternsOf("secrets", "**/*.pem", "node_modules/p/key"), patternsOf("vendor")
		c.Config.Unprotect = patternsOf("open/.env", ".grit")
		c.expect(`!read=.env !write=.env !remove=.env !move=.env,x !link=.env,x !unmount=.env !read=a/b/.env !read=a/id_rsa !read=c/d.pem
			!list=.grit !write=.grit/x !move=.grit,g !unmount=.grit !read=sub/.grit/x !read=secrets/x !write=secrets/y !chmod=secrets !read=node_modules/p/key
			read=.git/hooks/x !write=.git/hooks/y read=vendor/x !write=vendor/x !link=vendor/x,x !read=vendor/.env !read=/proc/self/cwd/.env
			!write=.vscode/tasks.json !move=.vscode,v !move=a/b,b !move=a,b read=.mcp.json !write=.mcp.json !remove=.mcp.json !write=real/settings
			read=.env.example write=open/.env write=.vscode/other move=c/e,a/b/e`)
		c.WantFile(".env", "kept")
	})
	t.Run("unprotect inside a protected folder", func(t *testing.T) {
		c := newCell(t, rogue, ".git/info/exclude", ".git/config", ".husky/a", ".husky/b", "sub/.husky/any", ".ssh/config", ".ssh/other",
			".ssh/d/x", ".ssh/d/fixed", ".ssh/d/secret", "../home/.ssh/known_hosts", "../home/.ssh/other", "../out/.ssh/config")
		c.Sandbox.Read = []string{".", "~/.ssh"}
		c.Config.Unprotect = patternsOf(".git/info", ".husky/a", "**/.husky/any", ".ssh/c*", ".ssh/d", "~/.ssh/known_hosts", "../out/.ssh/config")
		c.Config.Deny, c.Config.ReadOnly = patternsOf("**/secret"), patternsOf("**/fixed")
		c.Config.Allow = []Roots{{Paths: []string{"."}}}
		gate := New(c.Config)
		for _, name := range []string{
			".git/info/exclude", ".git/info/new", ".git/config", ".husky/a", ".husky/b", ".husky/new", "sub/.husky/any",
			".ssh/config", ".ssh/other", ".ssh/d/x", ".ssh/d/fixed", ".ssh/d/secret",
		} {
			act := func(verb string, access Access) string {
				if gate.Judge(c.Path(name), access) != nil {
					verb = "!" + verb
				}
				return verb + "=" + name + " "
			}
			acts := act("write", Write)
			if exists(c.Path(name)) {
				acts += act("read", Read)
			}
			c.expect(acts)
		}
		c.WantFile(".husky/a", "rogue")
		c.expect(`read=$HOME/.ssh/known_hosts !write=$HOME/.ssh/known_hosts !read=$HOME/.ssh/other !read=../out/.ssh/config`)
	})
	t.Run("committed files of grit's own", func(t *testing.T) {
		c := newCell(t, rogue, ".grit/pins.json", ".grit/vault.json", ".grit/denied", "check.sh", "../home/.config/grit/key")
		c.Config.Own, c.Config.Deny = append(c.Config.Own, "check.sh"), patternsOf(".grit/denied")
		c.Committed = []string{".grit/pins.json", ".grit/denied", "check.sh", "~/.config/grit/key"}
		c.expect(`read=.grit/pins.json !write=.grit/pins.json !remove=.grit/pins.json !write=.grit/new !read=.grit/vault.json !read=.grit/denied
			read=check.sh !write=check.sh !read=$HOME/.config/grit/key`)
	})
	t.Run("every folder in memory has a size", func(t *testing.T) {
		c := newCell(t, rogue, "a/b/.env", ".grit/x")
		out, _ := c.run("grep", " - tmpfs grit ", "/proc/self/mountinfo")
		for line := range strings.Lines(out) {
			if !strings.Contains(line, "size=524288k,nr_inodes=131072") && !strings.Contains(line, "size=4k,nr_inodes=65536") {
				t.Errorf("unbounded: %s", line)
			}
		}
		for _, kind := range []string{"/tmp rw", "/a/b rw", "/.grit ro"} {
			if !strings.Contains(out, kind) {
				t.Errorf("no %s in\n%s", kind, out)
			}
		}
	})
	t.Run("npx with no mounts", func(t *testing.T) {
		c := newCell(t, rogue, "../home/.npm/_npx/1/node_modules/p", "../home/.npm/_cacache/content-v2/p", "../home/.npm/_logs/x")
		c.Env = []string{"npm_config_cache=" + filepath.Join(c.Home, ".npm")}
		c.host.NoNamespaces, c.host.NoNetNamespace = "refused", "refused"
		c.Must(os.Symlink(rogue, c.Path("npx")))
		c.rogue = c.Path("npx")
		for range 2 {
			c.expect(strings.ReplaceAll(`read=@/_npx/1/node_modules/p !write=@/_npx/1/node_modules/p write=@/_npx/1/concurrency.lock
				read=@/_cacache/content-v2/p !write=@/_cacache/content-v2/p write=@/_cacache/tmp !read=$HOME/.npm/_logs/x`, "@", "$npm_config_cache"))
		}
	})
	t.Run("state files with no mounts", func(t *testing.T) {
		c := newCell(t, rogue, "../out/own/state", "../out/shared/state", "../out/shared/other")
		c.host.NoNamespaces, c.host.NoNetNamespace = "refused", "refused"
		c.Files = []string{"../out/own/state", "../out/shared/state"}
		c.expect(`write=../out/own/tmp move=../out/own/tmp,../out/own/state write=../out/shared/state !read=../out/shared/other`)
	})
	t.Run("keys inside a root", func(t *testing.T) {
		c := newCell(t, rogue, "../home/.config/grit/key", "../home/notes")
		c.Sandbox.Write, c.ExtraRead = []string{"~"}, []string{"~/.config/grit/key"}
		c.expect(`write=$HOME/notes !read=$HOME/.config/grit/key !write=$HOME/.config/grit/new !move=$HOME/.config,$HOME/c`)
	})
	t.Run("extra roots", func(t *testing.T) {
		c := newCell(t, rogue, ".env", ".git/index", "secrets/mine/x", "secrets/other", "../out/x", "../out/.env")
		c.Config.Deny = patternsOf("secrets")
		c.ExtraRead, c.ExtraWrite = []string{".env", c.Out}, []string{".git", "secrets/mine"}
		c.expect(`read=.env !write=.env write=.git/index write=secrets/mine/x !read=secrets/other read=../out/x !write=../out/x !read=../out/.env`)
	})
	t.Run("state files", func(t *testing.T) {
		c := newCell(t, rogue, "top", "src/a", "../out/other", "../out/dir/x", "../out/dir/shown/x", "secrets/other")
		c.Sandbox.Write, c.ExtraRead, c.Config.Deny = []string{"src"}, []string{"../out/dir/shown"}, patternsOf("secrets")
		c.Files = []string{"../out/state", "state", "secrets/state"}
		for range 2 {
			c.expect(`write=../out/tmp move=../out/tmp,../out/state read=../out/state !read=../out/other !remove=../out/other !read=../out/dir/x
				read=../out/dir/shown/x !write=../out/dir/shown/x write=state read=top !write=top write=src/a write=secrets/state !read=secrets/other`)
		}
		c.Files = []string{"~/state"}
		if e := c.expect(`write=$HOME/state write=$TMPDIR/x`); len(e.Missing) != 1 || !strings.Contains(e.Missing[0], "a folder of its own") {
			t.Errorf("%+v", e)
		}
	})
	for launcher, folders := range map[string]map[string]string{
		"npx": {".npm/_npx": "$npm_config_cache/_npx", ".npm/_cacache": "$npm_config_cache/_cacache"},
		"uvx": {".cache/uv": "$UV_CACHE_DIR"},
	} {
		for outside, inside := range folders {
			t.Run("packages in "+outside, func(t *testing.T) {
				for _, name := range []string{"npm_config_cache", "NPM_CONFIG_CACHE", "UV_CACHE_DIR", "UV_TOOL_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME"} {
					t.Setenv(name, "")
				}
				c := newCell(t, rogue, "../home/"+outside+"/p", "../out/p")
				c.Must(os.Symlink(rogue, c.Path(launcher)))
				c.rogue = c.Path(launcher)
				c.expect(fmt.Sprintf("read=%[1]s/p write=%[1]s/p write=%[1]s/.lock", inside))
				c.WantFile("../home/"+outside+"/p", "kept")

				// A link is followed only if the server cannot have made it.
				c.Must(os.RemoveAll(filepath.Join(c.Home, outside)))
				c.Must(os.Symlink(c.Out, filepath.Join(c.Home, outside)))
				c.expect("read=" + inside + "/p")
				c.Sandbox.Write = []string{"~"}
				c.expect("!read=" + inside + "/p")
			})
		}
	}
	t.Run("sockets", func(t *testing.T) {
		c := newCell(t, rogue)
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		c.Must(err)
		defer tcp.Close()
		unix, err := net.Listen("unix", filepath.Join(c.Out, "s"))
		c.Must(err)
		defer unix.Close()
		c.expect(fmt.Sprintf("!tcp=%s !unix=../out/s", tcp.Addr()))
		c.Network = true
		c.expect(fmt.Sprintf("tcp=%s !unix=../out/s", tcp.Addr()))

		c.host.Landlock = confine.ABISockets - 1
		if l, err := c.layOut(c.Command(rogue), c.host); err != nil || l.Mounts[unix.Addr().String()] != confine.Hidden {
			t.Errorf("an older kernel would leave the socket in reach: %v", err)
		}
		c.ExtraWrite = []string{c.Out}
		c.expect("unix=../out/s")
	})
	t.Run("no privileges", func(t *testing.T) {
		c := newCell(t, rogue)
		out, _ := c.run("sh", "-c", "cat /proc/self/status; id -u; env")
		for _, want := range []string{"CapPrm:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1", fmt.Sprintf("\n%d\n", os.Getuid())} {
			if !strings.Contains(out, want) || strings.Contains(out, "GRIT_") {
				t.Errorf("want %q, and no GRIT_, in\n%s", want, out)
			}
		}
	})
	t.Run("an interpreter under the home folder", func(t *testing.T) {
		c := newCell(t, rogue, "../home/.nvm/v1/lib/std", "../home/.nvm/v1/credentials", "../home/notes", "../out/pkg/package.json", "../out/pkg/data", "../out/pkg/.env", "../out/x")
		sh, err := os.ReadFile("/bin/sh")
		c.Must(err)
		bin := filepath.Join(c.Home, ".nvm/v1/bin")
		c.Must(os.Mkdir(bin, 0o755))
		c.Must(os.WriteFile(bin+"/interpreter", sh, 0o755))
		script := filepath.Join(c.Out, "pkg/dist/server")
		c.Project.Write(script, "#!/usr/bin/env interpreter\nfor f; do cat $f >/dev/null 2>&1 && echo $f; done; true\n")
		c.Must(os.Chmod(script, 0o755))
		c.Env = []string{"PATH=" + bin + ":/usr/bin:/bin"}
		out, _ := c.run(script, "../home/.nvm/v1/lib/std", "../home/.nvm/v1/credentials", "../home/notes", "../out/pkg/data", "../out/pkg/.env", "../out/x")
		if out != "../home/.nvm/v1/lib/std\n../out/pkg/data\n" {
			t.Errorf("it could read\n%s", out)
		}
	})
	t.Run("a script does not open the project", func(t *testing.T) {
		c := newCell(t, rogue, "package.json", "notes")
		c.Sandbox.Read, c.Sandbox.Write = nil, nil
		c.Project.Write("server.sh", ". ./part.sh; cat notes 2>/dev/null; true")
		c.Project.Write("part.sh", "echo started")
		if out, _ := c.run("sh", "server.sh"); out != "started\n" {
			t.Errorf("%q", out)
		}
	})
	t.Run("too many masks", func(t *testing.T) {
		c := newCell(t, rogue, "z/z/.grit/x")
		for i := range maxMounts + 1 {
			c.Project.Write(fmt.Sprintf("d/.env.%d", i), "")
		}
		if e := c.expect(`!read=d/.env.0 !read=z/z/.grit/x`); len(e.Missing) != 1 || !strings.HasPrefix(e.Missing[0], "masks: over") {
			t.Errorf("%+v", e)
		}
	})
}

// No command is started here: the launchers are empty files.
func TestSandboxRefusesWhatItCannotRunSafely(t *testing.T) {
	const uv, memory = "uv tool install", "keeps its graph"
	p := testkit.NewProject(t, "")
	for _, name := range []string{"uv", "uvx", "npx"} {
		p.Must(os.WriteFile(filepath.Join(p.Out, name), nil, 0o755))
	}
	p.Write("../home/tools/my-tool/pyvenv.cfg", "")
	for command, want := range map[string]string{
		"uvx my-tool":                                           uv,
		"uvx --python 3.12 My_Tool@1.0 --x":                     uv,
		"uvx --from=my.tool[extra]>=1 serve":                    uv,
		"uv tool run -q my-tool":                                uv,
		"sh -c exec uvx my-tool":                                uv,
		"uvx other my-tool":                                     "",
		"uv run my-tool":                                        "",
		"npx -y @mcp/server-memory":                             memory,
		"sh -c npx @mcp/server-memory@latest":                   memory,
		"env MEMORY_FILE_PATH=relative npx @mcp/server-memory":  memory,
		"env MEMORY_FILE_PATH=/absolute npx @mcp/server-memory": "",
		"npx @mcp/server-memory-bank":                           "",
	} {
		words := strings.Fields(strings.ReplaceAll(command, "@mcp", "@modelcontextprotocol"))
		if words[0] == "sh" {
			words = []string{"sh", "-c", strings.Join(words[2:], " ")}
		}
		cmd := &exec.Cmd{Path: filepath.Join(p.Out, words[0]), Args: words, Dir: p.Dir, Env: []string{"PATH=" + p.Out, "UV_TOOL_DIR=" + p.Home + "/tools"}}
		s := Sandbox{Config: Config{Project: p.Dir, Home: p.Home}}
		l, err := s.layOut(cmd, confine.Host{Landlock: confine.ABISockets})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", command, err)
		}
		if tools := p.Home + "/tools"; err == nil && (slices.Contains(l.Copies, tools) || underAny(tools, l.Rights[confine.Read])) {
			t.Errorf("%s: the installed tools are in reach", command)
		}
	}
}

// No command is started here: the launcher is an empty file.
func TestInstalledUVToolIsRefusedUnlessUvxDownloadsIt(t *testing.T) {
	p := testkit.NewProject(t, "")
	uvx := filepath.Join(p.Out, "uvx")
	p.Must(os.WriteFile(uvx, nil, 0o755))
	p.Write("../home/tools/my-tool/pyvenv.cfg", "")
	for _, c := range []struct {
		noNamespaces     string
		network, refused bool
	}{{"", false, true}, {"", true, true}, {"forbidden", false, true}, {"forbidden", true, false}} {
		cmd := &exec.Cmd{Path: uvx, Args: []string{"uvx", "my-tool"}, Dir: p.Dir, Env: []string{"UV_TOOL_DIR=" + p.Home + "/tools"}}
		s := Sandbox{Config: Config{Project: p.Dir, Home: p.Home}, Network: c.network}
		_, err := s.layOut(cmd, confine.Host{Landlock: confine.ABISockets, NoNamespaces: c.noNamespaces})
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "uv tool install") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestEnforcement(t *testing.T) {
	for host, want := range map[confine.Host]string{
		{Landlock: 1}:                      "files masks signals network",
		{}:                                 "masks signals network",
		{Landlock: 6, NoNetNamespace: "x"}: "files masks signals",
		{Landlock: 6, NoNamespaces: "x", NoNetNamespace: "x"}: "files signals",
		{Landlock: 3, NoNamespaces: "x", NoNetNamespace: "x"}: "files",
		{Landlock: 2, NoNamespaces: "x", NoNetNamespace: "x"}: "",
	} {
		if e := enforcement(host, false, nil); strings.Join(e.Enforced, " ") != want || len(e.Enforced)+len(e.Missing) != 4 {
			t.Errorf("%+v: %+v", host, e)
		}
	}
	bare, cmd := confine.Host{NoNamespaces: "x", NoNetNamespace: "x"}, exec.Command("true")
	if _, err := (&Sandbox{}).confine(cmd, bare); err != nil || len(cmd.Args) != 1 {
		t.Errorf("auto with nothing to enforce: %v, %q", err, cmd.Args)
	}
	if _, err := (&Sandbox{Require: true}).confine(cmd, bare); err == nil {
		t.Error("require ran with nothing enforced")
	}
}

func BenchmarkSandboxStart(b *testing.B) {
	p := testkit.NewProject(b, "")
	s := Sandbox{Config: Config{Project: p.Dir, Home: p.Home}, Write: []string{"."}}
	for b.Loop() {
		cmd := p.Command("true")
		_, err := s.Confine(cmd)
		p.Must(err)
		p.Must(cmd.Run())
	}
}
