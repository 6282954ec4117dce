package draft

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// maxSchemas bounds the walk of a schema whose references branch or loop.
const maxSchemas = 500

// arguments are what a tool's input schema shows.
//
// Listing paths turns inference off, and has each relative value rewritten. So
// where a list could miss a path, or could name something that is not one, the
// tool is unsure and gets none.
type arguments struct {
	paths  []string
	unsure bool
	url    bool

	workdir string // the argument with the folder that it works in
	command string // the argument with a shell command
	output  bool   // it can be told to write a file
	remote  bool   // an argument that is named like a path is not one of this machine's

	tool    *mcp.Tool
	root    rawjson.Value
	visited int
}

func inspect(tool *mcp.Tool) arguments {
	schema, _ := json.Marshal(tool.InputSchema) // it was decoded from JSON
	a := arguments{tool: tool, root: rawjson.Of(schema)}
	a.walk(a.root, "", "")
	// Such a tool is taken to write, and so could not otherwise be given the whole project.
	if argpath.NamesSurvey(tool.Name) && !hintsReadOnly(tool) && !a.output && a.workdir == "" && len(a.paths) == 1 && a.has(a.paths[0]) && !says(a.paths[0], "file") && !a.unsure {
		a.workdir, a.paths = a.paths[0], nil
	}
	// Other paths may start at that folder or at its repository's top, so they must be sent as they are.
	a.unsure = a.unsure || a.workdir != "" && a.paths != nil
	// Inference would take a remote path for a local one, so then the list stands even if it could miss something.
	a.unsure = a.unsure && !a.remote
	return a
}

// walk visits the schema of the value at selector, whose nearest key is name.
func (a *arguments) walk(schema rawjson.Value, selector, name string) {
	a.visited++
	if a.visited > maxSchemas {
		a.unsure = true
		return
	}
	composed := false
	if ref := schema.Get("$ref").Text(); ref != "" {
		target := a.root
		for part := range strings.SplitSeq(strings.TrimPrefix(ref, "#/"), "/") {
			target = target.Get(part)
		}
		a.walk(target, selector, name)
		composed = true
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for choice := range schema.Get(keyword).Elements() {
			a.walk(choice, selector, name)
			composed = true
		}
	}
	for key, property := range schema.Get("properties").Members() {
		a.unsure = a.unsure || strings.ContainsAny(key.Text(), ".[]")
		a.walk(property, strings.TrimPrefix(selector+"."+key.Text(), "."), key.Text())
	}

	kind, extra := string(schema.Get("type").Bytes()), schema.Get("additionalProperties").Kind()
	switch {
	case extra == rawjson.True || extra == rawjson.Object:
		a.unsure = true
	case composed, schema.Get("properties").Kind() == rawjson.Object:
	case schema.Get("enum").Kind() != rawjson.Absent, schema.Get("const").Kind() != rawjson.Absent:
	case strings.Contains(kind, "array"):
		a.walk(schema.Get("items"), selector+"[]", name)
	case strings.Contains(kind, "string"):
		a.text(schema, selector, name)
	case kind == "" || strings.Contains(kind, "object"):
		a.unsure = a.unsure || extra != rawjson.False
	}
}

func (a *arguments) text(schema rawjson.Value, selector, name string) {
	lower, format := strings.TrimSuffix(strings.ToLower(name), "s"), schema.Get("format").Text()
	description := schema.Get("description").Text()
	onTop := selector == name && argpath.Valid(selector)
	switch {
	case strings.HasSuffix(lower, "url") || strings.HasSuffix(lower, "uri") || strings.HasPrefix(format, "ur"):
		a.url, a.unsure = true, true // it may be a file:// one
	case onTop && a.isShellCommand(lower, description):
		a.command = selector
	case !argpath.NamesPath(name) && !strings.HasSuffix(format, "path") && !(isOutputName(name) && mentionsFiles(description)):
	case a.isRemote(name, description):
		a.remote = true
	case onTop && a.workdir == "" && a.isWorkdir(name, description):
		a.workdir = selector
	// A "source" may as well be a language or a node of a graph.
	case !argpath.Valid(selector), !mentionsFiles(name, format, description, a.tool.Name, a.tool.Description):
		a.unsure = true
	default:
		a.output = a.output || isOutputName(name) || says(description, `\b(save|write|output|export|dump)\b|(saved|written|stored) (to|as|in)\b`)
		a.unsure = a.unsure || a.isGit() || says(description, `relative to`) && !says(description, `relative to (the )?(current|working|cwd)`)
		if !slices.Contains(a.paths, selector) {
			a.paths = append(a.paths, selector)
		}
	}
}

// says matches a pattern, in any case, against a server's words.
func says(words, pattern string) bool { return regexp.MustCompile(`(?i)` + pattern).MatchString(words) }

func isOutputName(name string) bool {
	return says(name, `^(output|out($|[_-]|file|dir|path)|save|export|dest|dst)`)
}

func (a *arguments) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return a.root.Get("properties").Get(name).Kind() != rawjson.Absent })
}

func (a *arguments) isGit() bool { return says(a.tool.Name, `^git[_-]`) }

func (a *arguments) isShellCommand(name, description string) bool {
	about := strings.ReplaceAll(a.tool.Name, "_", " ") + " " + a.tool.Description + " " + description
	return (name == "command" || name == "cmd" || name == "script") && says(about, `\b(shell|terminal|bash|sh|zsh|command.line)\b`) ||
		(name == "command" || name == "cmd") && says(a.tool.Name, `^(run|exec|execute|start)[_-]?(command|cmd|process)?$`)
}

// isRemote tells a path in a hosted repository or a bucket, or that of a web request or a cookie.
func (a *arguments) isRemote(name, description string) bool {
	if isOutputName(name) || says(name+" "+description, `local|\bdisk\b|absolute`) {
		return false
	}
	hosted := a.has("owner", "repo_owner", "workspace") && a.has("repo", "repository", "repo_name", "repo_slug") || a.has("project_id") && a.has("ref", "branch")
	ofWeb := name == "path" && (a.has("bucket", "method") || says(a.tool.Name, "cookie")) && !says(description, `\b(file|folder|directory)\b`)
	return hosted || ofWeb || says(description, `\b(endpoint|route|(api|url|request|remote) path)\b`)
}

// isWorkdir tells the folder that a tool works in, which may be the whole project, from a path that it changes.
func (a *arguments) isWorkdir(name, description string) bool {
	if argpath.NamesWorkdir(name) {
		return true
	}
	return slices.Contains([]string{"path", "dir", "directory"}, name) && !says(description, `\bfiles?\b|relative to`) &&
		says(description, `path (to|of) (the |a )?(local |git )*repo|repo(sitory)? (path|root|dir)|working dir`)
}

func mentionsFiles(texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, " "))
	return slices.ContainsFunc([]string{"path", "file", "dir", "folder", "cwd"}, func(word string) bool { return strings.Contains(all, word) })
}
