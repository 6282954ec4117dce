package policy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/argpath"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/base/tomltree"
)

// policy reads a whole file into the layer. Servers' sections are checked here,
// and read again when a command line says what they apply to.
func (d *decoder) policy(top *node) {
	l := d.layer
	// First, so that a newer file is not refused for the keys that make it newer.
	if n := top.Get("version"); n != nil && d.count(n) != 1 {
		d.fail(n, fmt.Sprintf("the policy has version %s, and this grit reads version 1", n.Text), "upgrade grit")
	}
	d.table(top, keys{
		"version":       func(*node) {},
		"allow":         func(n *node) { l.allow = d.roots(n) },
		"deny":          func(n *node) { l.deny = list(d, n, d.pattern) },
		"read_only":     func(n *node) { l.readOnly = list(d, n, d.pattern) },
		"unprotect":     func(n *node) { l.unprotect = list(d, n, d.pattern) },
		"require_token": func(n *node) { l.requireToken = d.boolean(n) },
		"prompts":       func(n *node) { l.prompts = d.boolean(n) },
		"notify":        func(n *node) { l.notify = d.notify(n) },
		"cedar":         d.cedarFile,
		"snapshot":      func(n *node) { d.snapshot(n, new(Snapshot)) },
		"scan":          func(n *node) { d.scan(n, &l.scan) },
		"flow":          d.flow,
		"hooks":         func(n *node) { l.hooks = d.hooks(n) },
		"commands":      func(n *node) { l.commands = d.commands(n) },
		"builtin":       d.builtin,
		"agents": func(n *node) {
			for _, section := range d.entries(n) {
				l.agents[section.Key] = d.agent(section)
			}
		},
		"servers": func(n *node) {
			for _, section := range d.entries(n) {
				d.server(section, new(Server))
				for _, entry := range append([]*node{section.Get("defaults")}, section.Get("tools").Members()...) {
					d.tool(entry, new(Tool))
				}
			}
		},
	})
}

func (d *decoder) snapshot(n *node, s *Snapshot) {
	d.table(n, keys{
		"exclude":   func(n *node) { s.Exclude = list(d, n, d.glob) },
		"max_files": func(n *node) { s.MaxFiles = d.count(n) },
		"max_bytes": func(n *node) { s.MaxBytes = d.size(n) },
		"max_store": func(n *node) { s.MaxStore = d.size(n) },
		"keep":      func(n *node) { s.Keep = d.duration(n) },
	})
}

func (d *decoder) scan(n *node, s *Scan) {
	response := func(n *node) Response { return choice(d, n, Off, Record, Warn, Redact, Block) }
	d.table(n, keys{
		"secrets":   func(n *node) { s.Secrets = response(n) },
		"pii":       func(n *node) { s.PII = response(n) },
		"injection": func(n *node) { s.Injection = response(n) },
		"ignore":    func(n *node) { s.Ignore = list(d, n, d.text) },
	})
}

func (d *decoder) flow(n *node) {
	compile := func(n *node) *pathglob.Glob {
		return pathglob.Compile(d.pattern(n).Glob, d.options.Root, d.options.Home)
	}
	d.table(n, keys{
		"untrusted": func(n *node) { d.layer.untrusted = list(d, n, compile) },
		"secret":    func(n *node) { d.layer.secret = list(d, n, compile) },
	})
}

func (d *decoder) agent(n *node) agentSection {
	a := agentSection{layer: d.layer, rule: n.Place()}
	operation := func(n *node) string { return choice(d, n, "read", "write") }
	d.table(n, keys{
		"tools":         func(n *node) { a.tools = limit{list(d, n, d.glob), n.Place()} },
		"operations":    func(n *node) { a.operations = limit{list(d, n, operation), n.Place()} },
		"classes":       func(n *node) { a.classes = limit{list(d, n, d.glob), n.Place()} },
		"rate":          func(n *node) { a.rate = d.rate(n) },
		"tainted_write": func(n *node) { a.taintedWrite = d.taintedWrite(n) },
	})
	return a
}

func (d *decoder) taintedWrite(n *node) setting {
	return setting{choice(d, n, Deny, Approve, Warn, Allow), n.Place()}
}

// server reads the keys of a section, apart from its tools, over those in s.
func (d *decoder) server(n *node, s *Server) {
	if n == nil {
		return
	}
	d.table(n, keys{
		"profile":       func(n *node) { choice(d, n, profileNames()...) },
		"defaults":      func(*node) {},
		"tools":         func(n *node) { d.toolNames(n) },
		"secret_env":    func(n *node) { s.Child.SecretEnv = d.secretEnv(n) },
		"files":         func(n *node) { s.Files = list(d, n, d.root) },
		"deny_methods":  func(n *node) { s.denyMethods = []limit{{list(d, n, d.glob), n.Place()}} },
		"inherit_env":   func(n *node) { s.Child.InheritEnv = list(d, n, d.glob) },
		"pin":           func(n *node) { s.Pin = choice(d, n, Block, Warn, Off) },
		"sandbox":       func(n *node) { s.Child.Sandbox = choice(d, n, SandboxOff, SandboxAuto, SandboxRequire) },
		"sandbox_read":  func(n *node) { s.Child.ExtraRead = list(d, n, d.root) },
		"sandbox_write": func(n *node) { s.Child.ExtraWrite = list(d, n, d.root) },
	})
}

func (d *decoder) toolNames(n *node) {
	if n.Kind == tomltree.Array {
		d.fail(n, `"tools" must be a table`, "give each tool a heading of its own, like [servers.NAME.tools.TOOL]")
	}
	for _, entry := range d.entries(n) {
		d.glob(&node{Kind: tomltree.String, Key: "tools", Text: entry.Key, File: entry.File, Line: entry.Line})
	}
}

func (d *decoder) secretEnv(n *node) map[string]string {
	for _, member := range d.entries(n) {
		if member.Key == "" || strings.ContainsAny(member.Key, "=\x00") || strings.HasPrefix(member.Key, "GRIT_") {
			d.fail(member, fmt.Sprintf("%q cannot be a server's variable", member.Key), "use a name with no = that does not start with GRIT_")
		}
	}
	return d.names(n, nil)
}

// names reads a table of names in the vault, over a copy of those in base.
func (d *decoder) names(n *node, base map[string]string) map[string]string {
	names := map[string]string{}
	maps.Copy(names, base)
	for _, member := range d.entries(n) {
		names[member.Key] = d.text(member)
	}
	return names
}

// tool reads the keys of an entry, or of a server's defaults, over those in t.
// Tables merge key by key, and lists replace.
func (d *decoder) tool(n *node, t *Tool) {
	if n == nil {
		return
	}
	d.table(n, keys{
		"action":        func(n *node) { t.action = setting{choice(d, n, Allow, Approve, Deny), n.Place()} },
		"mutates":       func(n *node) { t.Mutates = d.boolean(n) },
		"snapshot":      func(n *node) { t.Snapshot = choice(d, n, CoverTree, CoverPaths, CoverNone) },
		"paths":         func(n *node) { t.Paths = list(d, n, d.selector) },
		"workdir":       func(n *node) { t.Workdir = d.selector(n) },
		"allow":         func(n *node) { t.Allow = []Roots{d.roots(n)} },
		"deny":          func(n *node) { t.Deny = list(d, n, d.pattern) },
		"match":         func(n *node) { t.matches = d.matches(n, t.matches) },
		"class":         func(n *node) { t.Class = d.class(n) },
		"allow_network": func(n *node) { t.AllowNetwork = d.boolean(n) },
		"secrets":       func(n *node) { t.Secrets = d.names(n, t.Secrets) },
		"max_result":    func(n *node) { t.MaxResult = d.size(n) },
		"timeout":       func(n *node) { t.Timeout = d.duration(n) },
		"rate":          func(n *node) { t.Rate, t.rates = d.rate(n), []Rate{d.rate(n)} },
		"stray":         func(n *node) { t.UndoStray = choice(d, n, "warn", "undo") == "undo" },
		"untrusted":     func(n *node) { t.Untrusted = d.boolean(n) },
		"clearance":     func(n *node) { t.cleared = choice(d, n, "public", "secret") == "secret" },
		"result":        func(n *node) { t.Variable = choice(d, n, "inline", "variable") == "variable" },
		"tainted_write": func(n *node) { t.taintedWrite = d.taintedWrite(n) },
		"scan":          func(n *node) { d.scan(n, &t.Scan) },

		"command_argument": func(n *node) { t.CommandArguments = []string{d.selector(n)} },
	})
}

func (d *decoder) selector(n *node) string {
	d.checkSelector(n, d.text(n))
	return n.Text
}

func (d *decoder) checkSelector(n *node, selector string) {
	if !argpath.Valid(selector) {
		d.fail(n, fmt.Sprintf("%q does not name an argument", selector), `write it like "path" or "files[].name"`)
	}
}

func (d *decoder) matches(n *node, base []match) []match {
	var own []match
	for _, member := range d.entries(n) {
		d.checkSelector(member, member.Key)
		if member.Kind == tomltree.Table {
			d.fail(member, fmt.Sprintf("%q must be a regular expression", member.Key), `put a nested name in quotes, like "options.ref" = '^[^-]'`)
		}
		d.is(member, tomltree.String, "a regular expression", "'^[^-]'")
		re, err := regexp.Compile(member.Text)
		if err != nil {
			d.fail(member, err.Error(), "write it in RE2 syntax, between single quotes")
		}
		own = append(own, match{member.Key, re, member.Place()})
	}
	kept := slices.DeleteFunc(slices.Clone(base), func(m match) bool { return n.Get(m.selector) != nil })
	return append(kept, own...)
}

func (d *decoder) class(n *node) string {
	domain, operation, _ := strings.Cut(d.text(n), ":")
	if domain == "" || operation == "" || strings.ContainsAny(domain+operation, ": *?") {
		d.fail(n, fmt.Sprintf("%q is not a class", n.Text), `write it as domain:operation, like "%s:write"`, cmp.Or(domain, "database"))
	}
	return n.Text
}
