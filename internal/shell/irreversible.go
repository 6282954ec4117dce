package shell

import (
	"path"
	"slices"
	"strings"
)

// What the entries of the list do. An approval for a while covers one of these,
// and not the others.
const (
	forcedPush   = "a forced or deleting push"
	publishing   = "publishing a package"
	anotherUser  = "running as another user"
	runsDownload = "running a download"
	writesDevice = "writing a device"
	dropsData    = "dropping a database"
	dropsVolumes = "deleting a container's volumes"
	destroys     = "destroying cloud resources"
)

// The options that take a value and may come before a subcommand.
const (
	dockerOptions  = "-H -c -f -p --host --context --file --project-name --project-directory --profile --env-file"
	kubectlOptions = "-n -s --namespace --context --kubeconfig --cluster --server"
	npmOptions     = "-w -C -F --workspace --prefix --registry --filter --dir --cwd --tag --access --otp --loglevel"
	cloudOptions   = "--profile --region --endpoint-url --output --project --account --subscription"
)

// An entry names commands whose effect no snapshot can take back. Its fields
// are lists with spaces between the items.
type entry struct {
	does     string
	programs string

	// verbs are the first operands. Each is a glob, or several with "|" between
	// them. After "...", one of the later operands must match.
	verbs  string
	valued string // options whose values are not operands

	// If with is set, one of its globs must match an option or a later operand.
	// None of those in unless may.
	with, unless string
}

// irreversible is the short list of what needs approval by default. A command
// with --dry-run or --help matches none of it.
var irreversible = []entry{
	{does: forcedPush, programs: "git", verbs: "push", valued: gitOptions + " -o --push-option", with: "-f --force --mirror -d --delete --prune +* :?*", unless: "-n"},

	{does: publishing, programs: "npm pnpm yarn bun lerna changeset", verbs: "publish|unpublish", valued: npmOptions},
	{does: publishing, programs: "yarn", verbs: "npm publish", valued: npmOptions},
	{does: publishing, programs: "yarn", verbs: "workspace * publish", valued: npmOptions},
	{does: publishing, programs: "yarn", verbs: "workspace|workspaces * npm publish", valued: npmOptions},
	{does: publishing, programs: "cargo", verbs: "publish|yank", unless: "-n"},
	{does: publishing, programs: "uv poetry hatch flit pdm maturin deno jsr vsce ovsx", verbs: "publish"},
	{does: publishing, programs: "twine", verbs: "upload"},
	{does: publishing, programs: "gem nuget helm", verbs: "push|yank"},
	{does: publishing, programs: "dotnet pod", verbs: "nuget|trunk push"},
	{does: publishing, programs: "dart flutter", verbs: "pub publish", unless: "-n"},
	{does: publishing, programs: "mvn mvnw gradle gradlew mix", verbs: "... deploy|publish|hex.publish"},
	{does: publishing, programs: "docker podman", verbs: "push", valued: dockerOptions, unless: "localhost* 127.0.0.1*"},

	{does: anotherUser, programs: "sudo doas pkexec su"},

	{does: dropsData, programs: "dropdb"},
	{does: dropsData, programs: "mysqladmin mariadb-admin", verbs: "... drop"},
	{does: dropsData, programs: "redis-cli valkey-cli", verbs: "flushall|flushdb", valued: "-h -p -a -n -u -s --user --pass"},
	{does: dropsData, programs: "rails rake", verbs: "... db:drop|db:drop:*|db:reset|db:purge"},
	{does: dropsData, programs: "prisma supabase", verbs: "migrate|db reset"},
	{does: dropsData, programs: "prisma", verbs: "db push", with: "--force-reset"},
	{does: dropsData, programs: "php", verbs: "artisan db:wipe|migrate:fresh"},

	{does: dropsVolumes, programs: "docker podman", verbs: "volume rm|remove|prune", valued: "-H --host --context"},
	{does: dropsVolumes, programs: "docker podman", verbs: "system prune", valued: "-H --host --context", with: "--volumes"},
	{does: dropsVolumes, programs: "docker podman", verbs: "compose down", valued: dockerOptions, with: "-v --volumes"},
	{does: dropsVolumes, programs: "docker-compose podman-compose", verbs: "down", valued: dockerOptions, with: "-v --volumes"},

	{does: destroys, programs: "terraform tofu terragrunt pulumi cdk cdktf", verbs: "destroy", unless: "--preview-only"},
	{does: destroys, programs: "terraform tofu terragrunt", verbs: "apply", with: "-destroy"},
	{does: destroys, programs: "aws", verbs: "* delete-*|terminate-*", valued: cloudOptions},
	{does: destroys, programs: "aws", verbs: "s3 rb|rm", valued: cloudOptions},
	{does: destroys, programs: "gcloud az doctl eksctl wrangler", verbs: "... delete", valued: cloudOptions},
	{does: destroys, programs: "gsutil", verbs: "rb|rm"},
	{does: destroys, programs: "kubectl oc", verbs: "delete", valued: kubectlOptions, unless: "po pod pods pod/* job jobs job/*"},
	{does: destroys, programs: "helm", verbs: "uninstall|delete", valued: kubectlOptions},
	{does: destroys, programs: "fly flyctl heroku", verbs: "... destroy|apps:destroy|pg:reset"},
	{does: destroys, programs: "serverless sls sam vercel", verbs: "remove|delete"},
	{does: destroys, programs: "gh", verbs: "repo|release delete"},
}

// dropStatements are the statements that count as dropping a database.
const dropStatements = "database schema keyspace table"

// irreversibleAct returns what a command does that nothing can undo, or "".
func irreversibleAct(c Command) string {
	if c.Executed {
		return runsDownload
	}
	for _, statement := range c.Statements {
		what, drops := strings.CutPrefix(statement, "drop ")
		if drops && oneOf(what, dropStatements) {
			return dropsData
		}
	}
	program := programName(c.Words[0])
	for _, e := range irreversible {
		if oneOf(program, e.programs) && e.matches(c.Words[1:]) {
			return e.does
		}
	}
	return ""
}

func (e entry) matches(words []string) bool {
	// sudo's later words are another command's, whose --dry-run is not sudo's.
	if e.does == anotherUser {
		return len(words) != 1 || !oneOf(words[0], "--help --version -h -V")
	}
	if slices.ContainsFunc(words, isDryRun) {
		return false
	}
	values := make([]value, len(words))
	for i, word := range words {
		values[i].text = word
	}
	a := parseArguments(values, e.valued)
	rest, ok := afterVerbs(e.verbs, a.operands)
	if !ok {
		return false
	}
	// A word as it was given is for options such as Terraform's -destroy.
	given := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, "-") })
	for _, o := range a.options {
		given = append(given, o.name)
	}
	for _, operand := range rest {
		given = append(given, operand.text)
	}
	return (e.with == "" || anyMatches(strings.Fields(e.with), given)) && !anyMatches(strings.Fields(e.unless), given)
}

// isDryRun reports whether an option makes a command only say what it would do.
func isDryRun(word string) bool {
	name, setting, _ := strings.Cut(word, "=")
	return oneOf(name, "--dry-run --dryrun --help -help") && !oneOf(setting, "false none")
}

// afterVerbs returns the operands that follow the verbs, if those match.
func afterVerbs(verbs string, operands []value) (rest []value, ok bool) {
	searching := false
	for verb := range strings.FieldsSeq(verbs) {
		if verb == "..." {
			searching = true
			continue
		}
		at := slices.IndexFunc(operands, func(operand value) bool {
			return anyMatches(strings.Split(verb, "|"), []string{strings.ToLower(operand.text)})
		})
		if at < 0 || at > 0 && !searching {
			return nil, false
		}
		operands = operands[at+1:]
	}
	return operands, true
}

// anyMatches reports whether a glob, whose "*" also passes "/", matches a word.
func anyMatches(globs, words []string) bool {
	for _, glob := range globs {
		for _, word := range words {
			matched, _ := path.Match(strings.ReplaceAll(glob, "/", " "), strings.ReplaceAll(word, "/", " "))
			if matched {
				return true
			}
		}
	}
	return false
}
