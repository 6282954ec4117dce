package contain

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/proc/confine"
)

// exemptions returns what unprotect opens, up to limit, inside the protected
// folders of the roots. Such a folder is masked whole, so each needs a mount of its own.
func (l *layout) exemptions(roots []string, limit verdict) (found []string) {
	seen := 0
	visit := func(start string) {
		_ = filepath.WalkDir(start, func(path string, e fs.DirEntry, err error) error {
			seen++
			switch {
			case seen > maxBelow:
				return fs.SkipAll
			case err != nil || e.Type()&fs.ModeSymlink != 0:
				return nil //nolint:nilerr // What cannot be seen stays masked.
			}
			exempt, v := l.rules.keepsProtected(path) == "", l.judge(path)
			if exempt && v <= limit && v < l.judge(filepath.Dir(path)) {
				found = append(found, path)
			}
			if e.IsDir() && (exempt || v == own || path != start && isBulk(path)) {
				return fs.SkipDir
			}
			return nil
		})
	}
	var starts []string
	for _, start := range l.unprotectStarts() {
		for _, root := range roots {
			if pathglob.Under(start, root) {
				starts = append(starts, start)
			} else if pathglob.Under(root, start) {
				starts = append(starts, root)
			}
		}
	}
	slices.Sort(starts)
	for _, start := range slices.Compact(starts) {
		visit(start)
	}
	return found
}

// unprotectStarts returns the part of each unprotect pattern that has no wildcard.
func (l *layout) unprotectStarts() (starts []string) {
	rules := slices.Clone(l.rules.unprotect)
	for _, list := range l.rules.agreeing {
		rules = append(rules, list.rules...)
	}
	for _, r := range rules {
		start := r.Pattern.Glob
		if i := strings.IndexAny(start, "*?[{"); i >= 0 {
			start = cmp.Or(start[:strings.LastIndexByte(start[:i], '/')+1], ".")
		}
		starts = append(starts, pathglob.Real(pathglob.Abs(start, l.project, l.home)))
	}
	return starts
}

// showCommitted turns the masks of grit's own committed files from hidden to
// read-only, unless another rule hides them too.
func (l *layout) showCommitted(files, roots []string) {
	for _, path := range files {
		if l.judge(path) == own && underAny(path, roots) && isFile(path, 0o444) && l.rules.restricted(path, pathglob.Fold(path), Read) == nil {
			l.Mounts[path] = confine.ReadOnly
		}
	}
}

// skipUnreadableGitConfig lets git run without the person's settings where they
// are out of reach. It would otherwise stop at a file that it can see but not open.
func (l *layout) skipUnreadableGitConfig(prog *program) {
	folder := cmp.Or(prog.env["XDG_CONFIG_HOME"], filepath.Join(l.home, ".config"))
	files := []string{filepath.Join(l.home, ".gitconfig"), filepath.Join(folder, "git", "config")}
	if chosen := prog.env["GIT_CONFIG_GLOBAL"]; chosen != "" {
		files = []string{chosen}
	}
	for _, file := range files {
		file = pathglob.Real(prog.abs(file))
		granted := slices.Concat(l.Rights[confine.Read], l.Rights[confine.Write])
		readable := slices.Contains(granted, file) || underAny(file, granted) && l.judge(file) < denied
		if exists(file) && !readable {
			l.env = append(l.env, "GIT_CONFIG_GLOBAL=/dev/null")
			return
		}
	}
}
