package shell

import (
	"slices"
	"strings"
)

// readOnlyPrograms are programs that write no file, whatever their arguments.
const readOnlyPrograms = "wc du df cmp cksum md5 md5sum sha1sum sha256sum sha512sum shasum b2sum which whereis type whoami id groups " +
	"uname arch nproc uptime free ps pgrep lsof printenv locale tty seq expr sleep getconf sw_vers"

// wellKnown are programs that only print when --help or --version is all that
// they are given. A program of the project's own might ignore either.
const wellKnown = "git gh node npm deno bun python python3 pip pip3 uv ruby gem php java javac rustc gcc g++ cc clang make cmake " +
	"docker podman kubectl terraform psql mysql sqlite3 curl wget tar sed awk find rg jq bash zsh grit"

// onlyReads reports whether a program that names no file to print or change is
// known to write nothing with these arguments. A wrong yes loses an undo, and a
// wrong no costs only a snapshot, so any doubt is a no.
func onlyReads(name string, args []value) bool {
	if oneOf(name, readOnlyPrograms) {
		return true
	}
	if slices.ContainsFunc(args, mayHideOption) {
		return false
	}
	a := parseArguments(args, "")
	first, second := a.operand(0), a.operand(1)
	// An option before the subcommand may have taken that word as its value.
	if len(args) > 0 && args[0].text != first {
		first = ""
	}
	switch name {
	case "date":
		return !a.has("-s --set")
	case "hostname":
		return len(a.operands) == 0
	case "file":
		return !a.has("-C --compile")
	case "tree":
		return !a.has("-o -R")
	case "fd", "fdfind":
		return !a.has("-x -X --exec --exec-batch")
	case "go":
		// Its -json is parsed as four letters.
		return first == "version" || first == "env" && a.only("-j -s -o -n")
	case "npm":
		return oneOf(first, "ls list view info outdated root prefix why explain") && a.only("-g --global --depth --json --all") ||
			len(args) == 1 && args[0].text == "-v"
	case "pip", "pip3":
		return oneOf(first, "list show freeze") && a.only("-f --files --outdated --format")
	case "docker", "podman":
		return oneOf(first, "ps images logs inspect version info") ||
			oneOf(first, "compose container image volume network") && len(args) > 1 && args[1].text == second && oneOf(second, "ps ls logs inspect")
	case "kubectl":
		return oneOf(first, "get describe logs version") && !slices.ContainsFunc(a.options, func(o option) bool {
			return strings.HasPrefix(o.name, "--profile") || o.name == "--cache-dir" || o.name == "--log-file"
		})
	case "gh":
		return oneOf(first, "pr issue run repo release workflow auth") && len(args) > 1 && args[1].text == second &&
			oneOf(second, "view list diff checks status")
	case "grit":
		return oneOf(first, "log show diff status doctor explain help")
	}
	return false
}
