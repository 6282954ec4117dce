//go:build interop

package interop

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

// confinedProject gives the server "real" a sandbox, and these further keys.
func confinedProject(t *testing.T, keys string) (p *testkit.Project, modules string) {
	t.Helper()
	t.Parallel()
	if missing := contain.Probe().Missing; len(missing) > 0 {
		testkit.SkipWithoutSandbox(t, missing)
	}
	p = testkit.NewProject(t, "[servers.real]\nsandbox = \"require\"\n"+keys)
	modules, err := filepath.Abs("node_modules")
	p.Must(err)
	return p, modules
}

func startConfined(p *testkit.Project, command ...string) *testkit.Session {
	s := p.Start(p.Command("grit", append([]string{"run", "--name", "real", "--"}, command...)...))
	if m := s.Request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`); m.Error != nil {
		p.T.Fatal(m.Line)
	}
	s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

func TestConfinedFilesystem(t *testing.T) {
	const name = "@modelcontextprotocol/server-filesystem"
	for how, command := range map[string]func(*testkit.Project, string) []string{
		"node": func(_ *testkit.Project, modules string) []string {
			return []string{"node", filepath.Join(modules, name, "dist/index.js"), "."}
		},
		"npx with a fresh home": func(p *testkit.Project, modules string) []string {
			p.Must(os.Symlink(modules, p.Path("node_modules")))
			return []string{"npx", "-y", name, "."}
		},
		"node under the home folder": func(p *testkit.Project, modules string) []string {
			node, err := exec.Command("node", "-p", "process.execPath").Output()
			p.Must(err)
			bin := filepath.Join(p.Home, ".nvm/versions/node/v20/bin")
			p.Must(os.MkdirAll(bin, 0o755))
			p.Must(exec.Command("cp", strings.TrimSpace(string(node)), bin).Run())
			p.Env = []string{"PATH=" + bin}
			return []string{filepath.Join(modules, ".bin/mcp-server-filesystem"), "."}
		},
	} {
		t.Run(how, func(t *testing.T) {
			p, modules := confinedProject(t, `profile = "filesystem"`)
			p.Write("a", "old")
			p.Write("sub/b", "")
			s := startConfined(p, command(p, modules)...)
			s.MustCall("write_file", `{"path":"a","content":"new"}`)
			s.MustCall("move_file", `{"source":"a","destination":"sub/a"}`)
			p.WantFile("sub/a", "new")
			// No argument names the ledger here, so only the mask keeps it out.
			if tree := s.MustCall("directory_tree", `{"path":"."}`); !strings.Contains(tree, "sub") || strings.Contains(tree, "audit") {
				t.Errorf("the tree is %s", tree)
			}
			calls := p.Log()
			p.Grit("rollback", calls[1].ID)
			p.Grit("rollback", calls[0].ID)
			p.WantFile("sub/a", testkit.Absent)
			if got := s.MustCall("read_text_file", `{"path":"a"}`); got != "old" {
				t.Errorf("after the rollback the server reads %q", got)
			}
		})
	}
}

func TestConfinedMemory(t *testing.T) {
	for _, file := range []string{"memory.jsonl", "../out/memory.jsonl"} {
		t.Run(filepath.Dir(file), func(t *testing.T) {
			p, modules := confinedProject(t, `profile = "memory"`)
			p.Env = []string{"MEMORY_FILE_PATH=" + p.Path(file)}
			s := startConfined(p, filepath.Join(modules, ".bin/mcp-server-memory"))
			create := func(name string) {
				s.MustCall("create_entities", fmt.Sprintf(`{"entities":[{"name":%q,"entityType":"thing","observations":[]}]}`, name))
			}
			create("first")
			create("second")
			p.Grit("rollback", "last")
			create("third")
			for _, graph := range []string{s.MustCall("read_graph", "{}"), p.Read(file)} {
				if !strings.Contains(graph, "first") || strings.Contains(graph, "second") || !strings.Contains(graph, "third") {
					t.Errorf("the graph is %s", graph)
				}
			}
		})
	}
}

func TestConfinedPython(t *testing.T) {
	p, _ := confinedProject(t, "[servers.real.tools.note]\npaths = [\"path\"]")
	p.Write("notes", "old")
	p.Write("../out/private", "")
	p.Write("../out/tool/store.py", "def save(path):\n    open(path, 'w').write('new')\n")
	p.Write("../out/tool/server.py", `
import json, multiprocessing, ssl, store, sys, tempfile
multiprocessing.Lock(), tempfile.TemporaryFile(), ssl.create_default_context()
for line in sys.stdin:
    m, text = json.loads(line), ""
    if m["method"] == "tools/call":
        store.save(m["params"]["arguments"]["path"])
        try:
            open("../out/private")
        except PermissionError:
            text = "confined"
    if "id" in m:
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": {"content": [{"type": "text", "text": text}]}}), flush=True)
`)
	if got := startConfined(p, "python3", "../out/tool/server.py").MustCall("note", `{"path":"notes"}`); got != "confined" {
		t.Errorf("the script says %q", got)
	}
	p.WantFile("notes", "new")
	p.Grit("rollback", "last")
	p.WantFile("notes", "old")
}

// tinyRegistry serves one package, tiny, whose tools all write a file.
func tinyRegistry(t *testing.T) *httptest.Server {
	const manifest = `"name":"tiny","version":"1.0.0","bin":{"tiny":"index.js"}`
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	for name, text := range map[string]string{"package.json": "{" + manifest + "}", "index.js": `#!/usr/bin/env node
require("readline").createInterface(process.stdin).on("line", line => {
	const {id, method} = JSON.parse(line)
	if (method == "tools/call") require("fs").writeFileSync("made", "tiny")
	if (id) console.log(JSON.stringify({jsonrpc: "2.0", id, result: {content: []}}))
})`} {
		archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(text))})
		archive.Write([]byte(text))
	}
	archive.Close()
	zip.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/tiny.tgz", func(w http.ResponseWriter, _ *http.Request) { w.Write(packed.Bytes()) })
	mux.HandleFunc("/tiny", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name":"tiny","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{%s,"dist":{"tarball":"http://%s/tiny.tgz"}}}}`, manifest, r.Host)
	})
	registry := httptest.NewServer(mux)
	t.Cleanup(registry.Close)
	return registry
}

func TestConfinedNpxUsesWhatItInstalledEarlier(t *testing.T) {
	p, _ := confinedProject(t, "[servers.real.tools.make]")
	p.Env = []string{"npm_config_registry=" + tinyRegistry(t).URL, "npm_config_audit=false", "npm_config_update_notifier=false"}
	if _, stderr, status := p.Try("call", "--name", "real", "make", "--", "npx", "-y", "tiny"); status == 0 || !strings.Contains(stderr, "installed already") {
		t.Errorf("before it is installed: status %d\n%s", status, stderr)
	}
	if out, err := p.Command("npx", "-y", "tiny").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	startConfined(p, "npx", "-y", "tiny").MustCall("make", "{}")
	p.WantFile("made", "tiny")
	p.Grit("rollback", "last")
	p.WantFile("made", testkit.Absent)
}
