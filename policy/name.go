package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// ServerName derives a server's name from the command that starts it, past
// launchers, scopes, versions and the usual affixes. It fails if the command
// gives only something like server.py.
func ServerName(command []string) (string, error) {
	const advice = "name it, like `grit run --name notes -- ...`"
	if len(command) == 0 {
		return "", hint.With(errors.New("there is no server command to take a name from"), advice)
	}
	program := behind(target(command))
	parts := strings.Split(strings.ToLower(program), "/")
	name := stem(parts[len(parts)-1])
	// In @playwright/mcp, the scope is all there is.
	if name == "" && len(parts) > 1 {
		name = stem(strings.TrimPrefix(parts[len(parts)-2], "@"))
	}
	if name == "" {
		return "", hint.With(fmt.Errorf("cannot tell the server's name from %.200q", strings.Join(command[:min(len(command), 2)], " ")), advice)
	}
	return name, nil
}

// behind returns what a program starts in a container, or fetches from a
// catalogue. That names the server, but gives it no profile, since its paths
// need not be this machine's.
func behind(program string, args []string) string {
	switch program {
	case "@smithery/cli", "smithery":
		args = launcher{verbs: "run", valued: "--config --key --profile --client"}.skip(args)
		if len(args) == 0 {
			return ""
		}
		return identify(args[0], true)
	case "docker-compose", "podman-compose", "compose":
		service := launcher{
			verbs:  "exec run",
			valued: "-f --file -p --project-name --project-directory --profile --env-file -e --env -u --user -w --workdir -v --volume --name --index --entrypoint",
		}.skip(args)
		if len(service) == 1 { // The service's own command is the server.
			return service[0]
		}
		if len(service) == 0 {
			return ""
		}
		program, _ = target(service[1:])
	}
	return program
}

// stem strips a name of what every server's has. It returns "" if nothing that
// tells one server from another is left.
func stem(name string) string {
	if isScript(name) || oneOf(path.Ext(name), ".exe .dll .git") {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	const affixes = "mcp server"
	for len(words) > 0 && oneOf(words[0], affixes) {
		words = words[1:]
	}
	for len(words) > 0 && oneOf(words[len(words)-1], affixes) {
		words = words[:len(words)-1]
	}
	name = strings.Join(words, "-")
	// The last two are bridges, each of which stands for any server at all.
	if oneOf(name, "main index app cli run start serve stdio script dist build src bin latest modelcontextprotocol remote proxy") {
		return ""
	}
	return name
}

// A launcher is a program that runs the package, script or image named after it.
type launcher struct {
	verbs    string // words that may come first, as in "docker run"
	valued   string // options that take the next word
	flags    string // if set, the only long options that do not
	inline   string // options after which comes code, and so no name
	after    string // if set, the command comes after this word and no other way
	packages bool   // what it runs is a package or image, unless it looks like a path
}

func launcherFor(program string) (launcher, bool) {
	switch strings.TrimRight(program, "0123456789.") {
	case "env":
		return launcher{valued: "-u --unset -C --chdir", inline: "-S"}, true
	case "op", "doppler", "infisical", "dotenv", "dotenvx", "aws-vault", "mise":
		return launcher{after: "--"}, true
	case "sudo", "doas":
		return launcher{valued: "-u --user -g --group"}, true
	case "nice", "nohup":
		return launcher{valued: "-n"}, true
	case "sh", "bash", "zsh", "dash":
		return launcher{valued: "-o", inline: "-c -lc -ic -ec"}, true
	case "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun":
		return launcher{
			verbs:    "exec x dlx run",
			valued:   "-p --package --registry --cache --prefix --loglevel --cwd --dir -C -w --workspace --node-options --userconfig",
			inline:   "-c --call -e",
			packages: true,
		}, true
	case "node", "tsx", "ts-node", "deno":
		return launcher{verbs: "run", valued: "-r --require --import --loader --env-file --config", inline: "-e --eval -p --print"}, true
	case "uvx", "uv", "pipx", "poetry":
		return launcher{
			verbs: "tool run",
			valued: "--from --spec -w --with --with-editable --with-requirements -p --python --directory --project --package " +
				"--index --default-index -i --index-url --extra-index-url --env-file --extra --group --cache-dir -c --constraints",
			packages: true,
		}, true
	case "python", "pypy", "ruby", "perl", "php":
		return launcher{valued: "-X -W", inline: "-c -e"}, true
	case "fastmcp", "mcp", "go", "bundle":
		return launcher{verbs: "run exec", valued: "-C -tags --with"}, true
	case "java":
		return launcher{valued: "-cp -classpath"}, true
	case "cargo", "dotnet":
		return launcher{verbs: "run", valued: "--manifest-path --features -F --profile --target -c --configuration -f --framework", inline: "--"}, true
	case "docker", "podman":
		return launcher{
			verbs:    "container run exec",
			valued:   "-e -v -p -u -w -l -m -h -a -c -H",
			flags:    "--rm --interactive --tty --init --privileged --read-only --quiet --detach --publish-all --no-healthcheck --sig-proxy",
			packages: true,
		}, true
	}
	return launcher{}, false
}

// target returns the package, image or program that a command runs, without
// its version or folder, and the arguments that it gets.
func target(command []string) (program string, args []string) {
	for packaged := false; len(command) > 0; {
		program = identify(command[0], packaged)
		// What these run is out of sight, or has another machine's paths.
		if oneOf(strings.TrimSuffix(program, ".exe"), "ssh wsl cmd powershell pwsh kubectl make just timeout") && !packaged {
			break
		}
		l, ok := launcherFor(program)
		if !ok {
			return program, command[1:]
		}
		command, packaged = l.skip(command[1:]), l.packages
	}
	return "", nil
}

// skip returns args from the word that names what is launched.
func (l launcher) skip(args []string) []string {
	if l.after != "" {
		if i := slices.Index(args, l.after); i >= 0 {
			return args[i+1:]
		}
		return nil
	}
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case oneOf(arg, l.inline):
			return nil
		case oneOf(arg, l.valued),
			l.flags != "" && len(arg) > 2 && strings.HasPrefix(arg, "--") && !strings.Contains(arg, "=") && !oneOf(arg, l.flags):
			if len(args) > 1 {
				args = args[1:]
			}
		case strings.HasPrefix(arg, "-"), oneOf(arg, l.verbs), isAssignment(arg):
		default:
			return args
		}
	}
	return nil
}

// isAssignment tells NAME=value from a requirement such as name>=1.
func isAssignment(arg string) bool {
	name, value, ok := strings.Cut(arg, "=")
	return ok && !strings.HasPrefix(value, "=") && !strings.ContainsAny(name, "<>~!/@")
}

// identify reduces one word of a command to the name of what it runs.
func identify(word string, packaged bool) string {
	if i := strings.LastIndex("/"+word, "/node_modules/"); i >= 0 {
		parts := strings.Split(word[i+len("node_modules/"):], "/")
		switch {
		case parts[0] == ".bin":
			return parts[len(parts)-1]
		case strings.HasPrefix(parts[0], "@") && len(parts) > 1:
			return parts[0] + "/" + parts[1]
		}
		return parts[0]
	}
	if _, rest, ok := strings.Cut(word, "/@"); ok && strings.Count(rest, "/") > 1 {
		parts := strings.Split(rest, "/")
		return "@" + parts[0] + "/" + parts[1]
	}
	if word == "" || !packaged || strings.ContainsAny(word[:1], "./~") || oneOf(path.Ext(word), ".py .js .mjs .ts") {
		name, _, _ := strings.Cut(path.Base(word), "@")
		return name
	}
	// A version follows the last slash. An alias such as name@npm:other is not
	// one, and must not pass for the package that it is named after.
	folder, name := path.Split(word)
	if i := strings.IndexAny(name, "@:=<>~!["); i > 0 && !strings.Contains(strings.Replace(name[i+1:], "sha256:", "", 1), ":") {
		name = name[:i]
	}
	return strings.TrimPrefix(folder, "docker.io/") + name
}

func isScript(name string) bool {
	return oneOf(path.Ext(name), ".js .mjs .cjs .ts .mts .py .rb .sh .pl .php .go .jar")
}

func oneOf(word, words string) bool { return slices.Contains(strings.Fields(words), word) }
