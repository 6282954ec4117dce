package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A launcher is a program whose operands are another command.
type launcher struct {
	verbs    string // if set, one of these comes first, as in "uv run"
	valued   string // options that take a value
	skipped  int    // operands before the command, as timeout's duration
	harmless bool   // it writes nothing itself
	remote   bool   // the command sees other files
}

func launcherFor(name string) (launcher, bool) {
	switch name {
	case "builtin", "command", "exec":
		return launcher{valued: "-a", harmless: true}, true
	case "nice", "ionice", "stdbuf":
		return launcher{valued: "-n -c -i -o -e --adjustment", harmless: true}, true
	case "timeout", "gtimeout":
		return launcher{valued: "-s -k --signal --kill-after", skipped: 1, harmless: true}, true
	case "nohup", "setsid", "chronic", "unbuffer", "caffeinate", "busybox", "cross-env", "corepack", "shx":
		return launcher{}, true
	case "time":
		return launcher{valued: "-f -o --format --output"}, true
	case "flock":
		return launcher{valued: "-w -E --timeout", skipped: 1}, true
	case "sudo", "doas", "pkexec":
		return launcher{valued: "-u -g -h -p -C -D -R -T -U --user --group --chdir"}, true
	case "dotenv":
		return launcher{valued: "-e -v -f"}, true
	case "npx", "bunx", "pnpx", "uvx":
		return launcher{valued: "-p --package --from --with --python"}, true
	case "npm", "pnpm", "yarn", "bun":
		return launcher{verbs: "exec dlx x", valued: "-p --package -w --workspace --filter -F"}, true
	case "uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "dotenvx", "doppler", "op":
		return launcher{verbs: "run", valued: "-p -f --python --with --extra --group --env-file --package --spec"}, true
	case "bundle":
		return launcher{verbs: "exec"}, true
	case "kubectl", "oc":
		return launcher{verbs: "exec", valued: kubectlOptions + " -c --container", skipped: 1, remote: true}, true
	case "docker", "podman", "nerdctl", "docker-compose", "podman-compose":
		return launcher{verbs: "exec", valued: dockerOptions + " -e -u -w --env --user --workdir --index", skipped: 1, remote: true}, true
	}
	return launcher{}, false
}

// wrapper follows a program that runs another. It reports false for any other.
func (c call) wrapper() (value, bool) {
	switch name := strings.TrimRight(c.name, "0123456789."); name {
	case "sh", "bash", "zsh", "dash", "ksh", "ash":
		return c.shell(), true
	case "python", "node", "perl", "ruby", "php", "fish":
		return c.interpreter(name), true
	case "env":
		return c.env(), true
	case "xargs":
		return c.xargs(), true
	case "ssh":
		return c.ssh(), true
	case "su":
		c.mayWrite()
		return c.script(c.subshell(c.scope), parseArguments(c.args, "-c --command -s").last("-c --command"), c.in), true
	case "watch":
		return c.script(c.subshell(c.scope), c.join(parseLeading(c.args, "-n --interval").operands, " "), c.in), true
	}
	l, ok := launcherFor(c.name)
	if !ok {
		return value{}, false
	}
	return c.launch(l)
}

func (c call) launch(l launcher) (value, bool) {
	a := parseLeading(c.args, l.valued)
	if c.name == "command" && a.has("-v -V") {
		return unknownValue(), true
	}
	if l.remote && oneOf(a.operand(0), "compose container") {
		a = parseLeading(a.after(1), l.valued)
	}
	if l.verbs != "" {
		if !oneOf(a.operand(0), l.verbs) {
			return value{}, false
		}
		a = parseLeading(a.after(1), l.valued)
	}
	if !l.harmless {
		c.mayWrite()
	}
	words := a.after(l.skipped)
	if l.skipped > 0 {
		words = parseLeading(words, l.valued).operands
	}
	s := c.scope
	switch {
	case l.remote:
		s = remoteScope()
	case !oneOf(c.name, "builtin command"):
		s = c.subshell(s)
	}
	return c.run(s, c.environment(s, words), c.in).out, true
}

func remoteScope() *scope { return &scope{variables: map[string]value{}, remote: true} }

// environment applies the NAME=value words before a command, and returns the rest.
func (c call) environment(s *scope, words []value) []value {
	for i, word := range words {
		name, text, ok := strings.Cut(word.text, "=")
		switch {
		case ok && syntax.ValidName(name):
			c.set(s, name, word.with(text))
			c.export(name, word.with(text))
		case word.text == unknown && i+1 < len(words) && len(word.files) > 0:
			// This is how "env $(cat .env) COMMAND" loads a file.
			c.mayWrite()
		default:
			return words[i:]
		}
	}
	return nil
}

func (c call) env() value {
	a := parseLeading(c.args, "-u -C -S --unset --chdir --split-string")
	s := c.subshell(c.within(a.last("-C --chdir")).scope)
	if a.has("-S --split-string") {
		return c.script(s, c.join(append(a.values("-S --split-string"), a.operands...), " "), c.in)
	}
	words := c.environment(s, a.operands)
	if len(words) == 0 {
		return unknownValue()
	}
	return c.run(s, words, c.in).out
}

func (c call) shell() value {
	a := parseLeading(c.args, "-o -O --rcfile --init-file")
	if !a.only("-c -e -u -x -l -n -o -s --login --norc --noprofile") {
		c.mayWrite()
	}
	s := c.subshell(c.scope)
	switch {
	case a.has("-n"):
		c.checkHiddenOptions()
		return value{}
	case a.has("-c") && len(a.operands) > 0:
		s.arguments = a.after(2)
		return c.script(s, a.operands[0], c.in)
	case a.has("-s") || len(a.operands) == 0:
		s.arguments = a.operands
		c.execute(c.in)
		return c.script(s, c.in, value{})
	}
	s.arguments = a.after(1)
	c.mayWrite()
	return c.script(s, c.input(a.operands[:1]), c.in)
}

// interpreter follows a language other than the shell's, whose code is not read.
func (c call) interpreter(language string) value {
	if len(c.args) == 1 && oneOf(language+c.args[0].text, "node-v python-V ruby-v perl-v php-v") {
		return unknownValue()
	}
	c.mayWrite()
	inline := map[string]string{"python": "-c -m", "node": "-e -p --eval --print", "php": "-r", "fish": "-c"}[language]
	if inline == "" {
		inline = "-e -E"
	}
	a := parseLeading(c.args, inline+" -I -M -W -X")
	module := slices.IndexFunc(c.args, func(word value) bool { return word.text == "-m" })
	switch {
	case language == "python" && a.has("-m") && module >= 0:
		return c.run(c.subshell(c.scope), c.args[module+1:], c.in).out
	case oneOf(language, "perl ruby") && a.has("-i") && a.has(inline):
		c.edit(a.operands...)
	case a.has(inline):
	case len(a.operands) == 0:
		c.execute(c.in)
	default:
		c.execute(c.input(a.operands[:1]))
	}
	return unknownValue()
}

func (c call) xargs() value {
	a := parseLeading(c.args, "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars")
	if len(a.operands) == 0 {
		return c.in
	}
	in := c.in
	if a.has("-a --arg-file") || in.text == "" {
		in = unknownValue()
	}
	marker := a.last("-I -J --replace").text
	if marker == "" && a.has("-i --replace") {
		marker = "{}"
	}
	separators := " \t\n"
	if marker != "" || a.has("-0 --null -d --delimiter") {
		separators = "\n"
	}
	var items []value
	for item := range strings.FieldsFuncSeq(in.text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if !c.spend(nodeCost + in.size() - len(in.text)) {
			break
		}
		items = append(items, in.with(item))
	}
	if marker == "" || len(items) == 0 {
		return c.run(c.subshell(c.scope), slices.Concat(a.operands, items), value{}).out
	}
	return c.runEach(a.operands, marker, items)
}

// runEach runs a command once for each item, which takes the marker's place.
func (c call) runEach(command []value, marker string, items []value) value {
	var outs []value
	for _, item := range items {
		words := slices.Clone(command)
		for i, word := range words {
			count := strings.Count(word.text, marker)
			if !c.spend(nodeCost + len(word.text) + count*len(item.text)) {
				return unknownValue()
			}
			if count > 0 {
				words[i] = item.with(strings.ReplaceAll(word.text, marker, item.text))
			}
		}
		outs = append(outs, c.run(c.subshell(c.scope), words, value{}).out)
	}
	return c.join(outs, "")
}

func (c call) ssh() value {
	const valued = "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
	c.mayWrite()
	command := parseLeading(parseLeading(c.args, valued).after(1), valued).operands
	if len(command) == 0 {
		return c.script(remoteScope(), c.in, value{})
	}
	return c.script(remoteScope(), c.join(command, " "), c.in)
}
