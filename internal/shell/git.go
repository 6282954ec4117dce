package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/pathglob"
)

// gitOptions are the options before git's subcommand that take a value.
const gitOptions = "-C -c --git-dir --work-tree --namespace"

// git follows the subcommands that name files. What git does inside .git is
// its own business.
func (c call) git() value {
	c.checkHiddenOptions()
	global := parseLeading(c.args, gitOptions)
	for _, folder := range global.values("-C") {
		c = c.within(folder)
	}
	subcommand, words := global.operand(0), global.after(1)
	if !gitOnlyReads(global, subcommand, words) {
		c.mayWrite()
	}
	a := parseArguments(words, "-b -B -s -L --source --orphan")
	if a.has("--help --dry-run") {
		return unknownValue()
	}
	if gitDiscardsWork(subcommand, a) {
		c.overwriteOtherRepository()
	}
	switch subcommand {
	case "rm":
		if !a.has("--cached -n") {
			c.gitRemove(a.operands)
		}
	case "mv":
		if !a.has("-n") {
			c.name, c.args = "mv", words
			c.copy()
		}
	case "restore":
		if !a.has("--staged -S") || a.has("--worktree -W") {
			c.write(a.operands...)
		}
	case "checkout":
		if dashes := slices.IndexFunc(words, func(word value) bool { return word.text == "--" }); dashes >= 0 {
			c.write(words[dashes+1:]...)
		}
	case "diff":
		if a.has("--no-index") && !a.has("--quiet --stat --name-only --name-status") {
			return c.input(a.operands).with(unknown)
		}
	case "blame":
		return c.input(a.after(max(len(a.operands)-1, 0))).with(unknown)
	case "show":
		return c.gitShow(a.operands)
	case "rev-parse":
		if len(words) == 1 && a.has("--show-toplevel") && c.inProject() {
			return value{text: c.at.Project + "\n"}
		}
	}
	return unknownValue()
}

// gitDiscardsWork reports whether git drops uncommitted work without naming its files.
func gitDiscardsWork(subcommand string, a arguments) bool {
	switch subcommand {
	case "reset":
		return a.has("--hard")
	case "clean":
		return a.has("-f --force") && !a.has("-n")
	case "checkout", "switch":
		return a.has("-f --force --discard-changes") || a.operand(0) == "."
	}
	return false
}

// overwriteOtherRepository records a loss in the call's folder, unless that is in the project, whose snapshot has it.
func (c call) overwriteOtherRepository() {
	here := value{text: "."}
	if p := c.changed(here, followLink); p.Folder && !pathglob.Under(p.Path, pathglob.Real(c.at.Project)) {
		c.edit(inside(here))
	}
}

func (c call) inProject() bool {
	return c.scope.dir != "" && pathglob.Under(c.scope.dir, c.at.Project)
}

// gitRemove takes only tracked files, so a folder itself may stay.
func (c call) gitRemove(paths []value) {
	for _, path := range paths {
		if c.isFolder(path) {
			path = inside(path)
		}
		c.remove(path)
	}
}

// gitShow returns the files that operands of the form REVISION:PATH print.
func (c call) gitShow(operands []value) value {
	var files []value
	for _, operand := range operands {
		_, path, _ := strings.Cut(operand.text, ":")
		switch {
		case strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../"):
			files = append(files, value{text: path})
		case path != "" && c.inProject():
			files = append(files, value{text: filepath.Join(c.at.Project, path)})
		}
	}
	if len(files) == 0 {
		return unknownValue()
	}
	return c.input(files).with(unknown)
}

// gitOnlyReads reports whether git leaves the files and the refs as they are.
func gitOnlyReads(global arguments, subcommand string, words []value) bool {
	// A setting could name a program for git to run.
	if !global.only("-C -P --no-pager --no-optional-locks --git-dir --work-tree --literal-pathspecs") {
		return false
	}
	a := parseArguments(words, "--contains --no-contains --merged --no-merged --points-at --sort --format")
	writesOrRuns := func(o option) bool {
		return strings.HasPrefix(o.name, "--ou") || strings.HasPrefix(o.name, "--op") || strings.HasPrefix(o.name, "--ext-") || o.name == "-O"
	}
	if slices.ContainsFunc(a.options, writesOrRuns) {
		return false
	}
	const listing = "-l --list --contains --no-contains --merged --no-merged --points-at --sort --format --color --no-color --column"
	lists := len(a.operands) == 0 || a.has("-l --list")
	switch subcommand {
	case "branch":
		return lists && a.only(listing+" -a -r -v --all --remotes --verbose --show-current")
	case "tag":
		return lists && a.only(listing+" -n")
	case "remote":
		return len(a.operands) == 0 || oneOf(a.operand(0), "get-url show")
	case "stash", "worktree", "notes":
		return len(words) > 0 && oneOf(words[0].text, "list show")
	case "submodule":
		return a.operand(0) == "status"
	case "reflog":
		return len(a.operands) == 0 || oneOf(a.operand(0), "show HEAD")
	case "config":
		gets := a.has("-l --list --get --get-all --get-regexp") || oneOf(a.operand(0), "get list") ||
			len(a.operands) == 1 && a.operands[0].known() && strings.Contains(a.operand(0), ".")
		return gets && a.only("-l --list --get --get-all --get-regexp --global --local --system --show-origin --show-scope")
	}
	return oneOf(subcommand, "status log diff show blame grep shortlog describe ls-files ls-tree rev-parse rev-list cat-file "+
		"merge-base show-ref for-each-ref name-rev check-ignore check-attr count-objects diff-tree range-diff cherry version")
}
