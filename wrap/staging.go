package wrap

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/rawjson"
	"github.com/grit-mcp/grit/internal/proc/git"
)

// git_add takes pathspecs, and not paths. "*" names no file and yet stages .env;
// "." holds .grit, of which git stages only what is meant to be committed. So for
// these the gate asks git what would be staged, and judges that.

func (d *decision) stages() bool { return d.rules.server.Profile == "git" && d.name == "git_add" }

// checkPathspecs judges the values that are pathspecs, and returns the rest.
func (d *decision) checkPathspecs(p *pathCheck, values []argpath.Value, repository string) (plain []argpath.Value) {
	var pathspecs []string
	for _, v := range values {
		whole := len(values) == 1 && v.Rewrite && v.Text != "" && pathglob.Real(pathglob.Abs(v.Text, repository, "/")) == repository
		switch {
		case whole:
			// Older servers honour .gitignore only for this very spelling.
			pathspecs = append(pathspecs, ".")
			p.edits = append(p.edits, rawjson.Edit{Start: v.Start, End: v.End, With: []byte(`"."`)})
		case strings.ContainsAny(v.Text, `*?[\`) || strings.HasPrefix(v.Text, ":"):
			pathspecs = append(pathspecs, v.Text)
		default:
			plain = append(plain, v)
		}
	}
	if pathspecs == nil || p.denial != nil && p.denial.Own {
		return plain
	}
	staged, err := d.witness.staged(repository, pathspecs)
	if err != nil {
		p.refuse(&contain.Denial{Rule: d.tool.Rule, Reason: "cannot tell what git would stage: " + err.Error(), Hint: "name the files one by one"})
	}
	for _, name := range staged {
		path := filepath.Join(repository, name)
		denial := p.rules.Judge(path, contain.Read)
		if denial != nil && (denial.Kind != contain.OwnFile || !d.isForGit(path)) {
			denial.Reason = "it would stage " + name + ", and " + denial.Reason
			denial.Hint = "name the files to stage one by one, or have git ignore that one"
			p.refuse(denial)
		}
	}
	return plain
}

// isForGit reports whether one of grit's own files is one that people commit.
func (d *decision) isForGit(path string) bool {
	dir, name := filepath.Split(path)
	return slices.Contains(d.rules.Files, path) && pathglob.Under(path, d.rules.Root()) ||
		filepath.Base(dir) == ".grit" && slices.Contains([]string{"policy.toml", "pins.json", ".gitignore"}, name)
}

// wouldStage returns the new, changed and deleted files that pathspecs match, from dir.
func (d *decision) wouldStage(dir string, pathspecs []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--modified", "--exclude-standard", "--"}
	out, err := git.Command(d.ctx, dir, append(args, pathspecs...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%.200s", strings.TrimSpace(string(exit.Stderr)))
	}
	return git.Fields(string(out)), err
}
