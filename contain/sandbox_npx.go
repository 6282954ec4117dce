package contain

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// linkPackages stands in for copyPackages where nothing can be mounted. npx gets
// folders of its own, since it writes locks and rewrites its index even when it
// only reads. They hold links to what the person installed, which stays read-only.
func (l *layout) linkPackages(prog *program, cache string, write []string) error {
	if prog.npmCache == "" || l.Network {
		return nil
	}
	folders := []string{filepath.Join(prog.npmCache, "_npx"), filepath.Join(prog.npmCache, "_cacache")}
	if slices.ContainsFunc(folders, func(folder string) bool { return prog.broad(folder) || redirected(folder, write) }) {
		return nil
	}
	// The server can write in its cache, so no link that it left there may lead out.
	root, err := os.OpenRoot(cache)
	if err != nil {
		return err
	}
	defer root.Close()
	const linked = "npm-linked"
	installed, _ := fs.Glob(os.DirFS(prog.npmCache), "_npx/*/*") // The pattern is valid.
	for _, part := range slices.Concat(installed, prog.npmIndexFiles(), []string{"_cacache/content-v2"}) {
		target := filepath.Join(prog.npmCache, part)
		if filepath.Ext(part) == ".lock" || !exists(target) {
			continue
		}
		if err := relink(root, target, filepath.Join(linked, part)); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		l.Rights[confine.Read] = append(l.Rights[confine.Read], pathglob.Real(folder))
	}
	l.env = append(l.env, "npm_config_cache="+filepath.Join(cache, linked))
	return nil
}

// npmIndexFiles returns where npm's cache would list each word of the command,
// were it a package. The whole index is too large to link at every start.
func (p *program) npmIndexFiles() (files []string) {
	for _, registry := range []string{"https://registry.npmjs.org", p.env["npm_config_registry"], p.env["NPM_CONFIG_REGISTRY"]} {
		for _, word := range p.words {
			name := strings.TrimPrefix(word, "--package=")
			if version := strings.LastIndexByte(name, '@'); version > 0 {
				name = name[:version]
			}
			key := "make-fetch-happen:request-cache:" + strings.TrimRight(registry, "/") + "/" + strings.Replace(name, "/", "%2f", 1)
			sum := sha256.Sum256([]byte(key))
			files = append(files, fmt.Sprintf("_cacache/index-v5/%x/%x/%x", sum[:1], sum[1:2], sum[2:]))
		}
	}
	return files
}

// relink makes a link in one step, as another copy of the server may be using it.
func relink(root *os.Root, target, link string) error {
	if current, _ := root.Readlink(link); current == target {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(link), 0o700); err != nil {
		return err
	}
	// A rename cannot replace a folder, which an install in the sandbox may have left.
	if info, err := root.Lstat(link); err == nil && info.IsDir() {
		if err := root.RemoveAll(link); err != nil {
			return err
		}
	}
	fresh := link + "." + rand.Text()
	if err := root.Symlink(target, fresh); err != nil {
		return err
	}
	return root.Rename(fresh, link)
}
