package contain

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// A program is what a command must read in order to start.
type program struct {
	installed []string // interpreters and packages
	code      []string // a person's own files, which may have secrets among them
	listed    []string // folders whose names an interpreter must see

	npmCache, uvCache, uvTools string // the person's, if the command runs npm or uv

	words              []string // of the command, and of a script that it gives to a shell
	dir, project, home string
	env                map[string]string
	seen               map[string]bool
}

func findProgram(cmd *exec.Cmd, project, home string) *program {
	p := &program{words: []string{cmd.Path}, project: project, home: home, env: map[string]string{}, seen: map[string]bool{}}
	p.dir, _ = filepath.Abs(cmd.Dir)
	p.dir = pathglob.Real(p.dir)
	for _, entry := range cmd.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		p.env[name] = value
	}
	p.executable(p.abs(cmd.Path))
	for i := 1; i < len(cmd.Args); i++ {
		if cmd.Args[i-1] != "-c" {
			p.words = append(p.words, cmd.Args[i])
		} else {
			p.words = append(p.words, strings.FieldsFunc(cmd.Args[i], func(r rune) bool { return strings.ContainsRune(" \t\n;&|'\"", r) })...)
		}
	}
	for _, word := range p.words[1:] {
		p.word(word)
	}
	return p
}

func (p *program) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.dir, path)
}

// word follows one word of a command, which may be a program that a launcher
// will run, or a script. A folder or a data file is for the policy to allow.
func (p *program) word(word string) {
	if path := p.abs(word); isScript(path) && isFile(path, 0o444) {
		p.script(pathglob.Real(path))
	} else if strings.Contains(word, "/") && isFile(path, 0o111) {
		p.executable(path)
	}
	for _, dir := range filepath.SplitList(p.env["PATH"]) {
		if path := filepath.Join(dir, word); filepath.IsAbs(path) && filepath.Base(path) == word && isFile(path, 0o111) {
			p.executable(path)
			break
		}
	}
}

func (p *program) executable(path string) {
	if p.seen[path] {
		return
	}
	p.seen[path] = true
	target := pathglob.Real(path)
	p.installed = append(p.installed, target)
	// Both, since a virtual environment is known by where the link is.
	p.prefix(filepath.Dir(path))
	p.prefix(filepath.Dir(target))

	switch name := filepath.Base(path); {
	case name == "npx" || name == "npm":
		p.npmCache = p.abs(cmp.Or(p.env["npm_config_cache"], p.env["NPM_CONFIG_CACHE"], filepath.Join(p.home, ".npm")))
		p.modules(p.dir)
	case name == "uv" || name == "uvx":
		cache := cmp.Or(p.env["XDG_CACHE_HOME"], filepath.Join(p.home, ".cache"))
		data := p.abs(cmp.Or(p.env["XDG_DATA_HOME"], filepath.Join(p.home, ".local/share")))
		p.uvCache = p.abs(cmp.Or(p.env["UV_CACHE_DIR"], filepath.Join(cache, "uv")))
		p.uvTools = p.abs(cmp.Or(p.env["UV_TOOL_DIR"], filepath.Join(data, "uv/tools")))
		p.add(data, "uv/python")
	case strings.HasPrefix(name, "python"):
		p.add(p.home, ".local/lib")
		p.add(p.dir, ".python-version")
	}
	if words := shebang(target); len(words) > 0 {
		p.script(target)
		for _, word := range words {
			p.word(word)
		}
	}
}

// prefix adds the installation that a folder of programs belongs to. It takes
// only the parts that hold code, as ~/.cargo and ~/.local also hold credentials.
func (p *program) prefix(dir string) {
	top := filepath.Dir(dir)
	switch name := filepath.Base(dir); {
	case name == "shims" && !p.broad(top): // a version manager, such as pyenv
		p.add(top, ".")
	case name == "bin" || name == "sbin":
		if p.broad(top) {
			return
		}
		p.add(top, name, "lib", "lib64", "libexec", "pyvenv.cfg")
		if top != filepath.Join(p.home, ".local") {
			p.add(top, "share", "ssl", "conf", "etc")
		}
	}
}

// script adds the package that a script is part of.
func (p *program) script(path string) {
	dir := filepath.Dir(path)
	p.modules(dir)
	if strings.Contains(path, "/node_modules/") || slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(dir)) && !isScript(path) {
		return
	}
	for top := dir; !p.broad(top); top = filepath.Dir(top) {
		if exists(filepath.Join(top, "package.json")) || exists(filepath.Join(top, "pyproject.toml")) {
			p.code = append(p.code, top)
			return
		}
	}
	if !p.broad(dir) {
		p.code = append(p.code, dir)
		return
	}
	// The folder is not the script's own, so only the code in it is taken.
	p.code = append(p.code, path)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		sibling := filepath.Join(dir, e.Name())
		module := e.Type().IsRegular() && isScript(sibling) && filepath.Ext(sibling) == filepath.Ext(path)
		if filepath.Ext(path) == ".py" && sibling != path && (module || e.IsDir() && exists(filepath.Join(sibling, "__init__.py"))) {
			module, p.listed = true, []string{dir} // Python lists a folder to import from it
		}
		if module {
			p.code = append(p.code, sibling)
		}
	}
}

// modules adds the places where Node looks for packages, starting at dir.
func (p *program) modules(dir string) {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		p.add(dir, "node_modules", "package.json")
	}
}

// add takes the names in dir that exist. A server that can write there could
// have made one a link to anywhere, so only a shared node_modules is followed.
func (p *program) add(dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(pathglob.Real(dir), name)
		if target := pathglob.Real(path); exists(path) && (target == path || filepath.Base(target) == "node_modules") {
			p.installed = append(p.installed, path)
		}
	}
}

// broad reports whether a folder holds far more than a program.
func (p *program) broad(dir string) bool {
	dir = pathglob.Real(dir)
	return slices.ContainsFunc([]string{p.project, p.home, "/tmp"}, func(place string) bool { return pathglob.Under(place, dir) })
}

func isScript(path string) bool {
	return slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".pyz", ".rb", ".php", ".pl", ".sh", ".jar"}, filepath.Ext(path))
}

func isFile(path string, anyOf os.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&anyOf != 0
}

// shebang returns the words of a #! line, which the kernel cuts at 256 bytes.
func shebang(path string) []string {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	line, _, _ := strings.Cut(string(head), "\n")
	if line, ok := strings.CutPrefix(line, "#!"); ok {
		return strings.Fields(line)
	}
	return nil
}
