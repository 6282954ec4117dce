// Package doctor looks for what is misconfigured in a project, and says how to
// mend it. It writes nothing and starts no server, so it is safe on a project
// that has just been cloned.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
)

// A Level says how much a finding matters.
type Level string

// A Warning is a gap in the protection that may well be meant, or that only
// another host can close. A Problem refuses calls, or defeats what was asked for.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// A Finding is one thing that a check saw.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

type exam struct {
	project *project.Project
	policy  *policy.Policy
	// servers has those that clients are configured to start, in whatever
	// project, and then the other sections of this project's policy.
	servers []*clients.Guard
	// coverage says, for each client, what is guarded here.
	coverage []*coverage

	check    string
	findings []Finding
}

// Examine checks p, and the clients' configuration for it and for the user.
func Examine(ctx context.Context, p *project.Project) []Finding {
	e := &exam{project: p}
	if !e.run("project", p.Root, e.folder) {
		return e.findings
	}
	if e.run("policy", "valid", e.loadPolicy) {
		e.layers()
		e.run("clients", "no configured server is unwrapped", e.configurations)
		e.addSections()
		e.run("rules", "no misspelt tool or scanner rule was found", e.rules)
		e.run("secrets", "the vault has all that the policy names", func() { e.secrets(); e.knownSecrets() })
		e.run("trust", "no hook or changed tool is waiting", e.trust)
		e.run("undo", "every tool that writes has a snapshot", e.undo)
		e.run("snapshots", "no tool snapshots a tree", func() {
			e.snapshots(ctx)
			e.liveFiles(ctx)
		})
		e.run("sandbox", "there is no server to confine", e.sandbox)
	}
	e.run("hooks", "no coding client with hooks was found", e.hooks)
	e.run("chain", "nothing has been recorded yet", e.chain)
	if e.policy != nil {
		e.run("guarded", "no client is set up here, so nothing is guarded", e.picture)
	}
	return e.findings
}

// run runs a check, says quiet if it has said nothing, and reports whether it passed.
func (e *exam) run(name, quiet string, check func()) bool {
	e.check = name
	before := len(e.findings)
	check()
	if len(e.findings) == before {
		e.add(OK, quiet, "")
	}
	return !slices.ContainsFunc(e.findings[before:], func(f Finding) bool { return f.Level == Problem })
}

func (e *exam) add(level Level, message, fix string) {
	if f := (Finding{e.check, level, message, fix}); !slices.Contains(e.findings, f) {
		e.findings = append(e.findings, f)
	}
}

// failed records err, if there is one, as a problem.
func (e *exam) failed(err error) bool {
	if err != nil {
		e.add(Problem, err.Error(), hint.Of(err))
	}
	return err != nil
}

func (e *exam) folder() {
	if e.failed(e.project.Check()) {
		return
	}
	for _, dir := range []string{e.project.Path(), e.project.Keys()} {
		if err := unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
			e.add(Problem, fmt.Sprintf("cannot use %s: %v", dir, err), "make it a folder that you can read and write")
		}
	}
}

func (e *exam) loadPolicy() {
	var err error
	e.policy, err = e.project.Policy()
	e.failed(err)
}

func (e *exam) addSections() {
	for _, name := range e.policy.Servers() {
		if !slices.ContainsFunc(e.servers, func(g *clients.Guard) bool { return g.Project.Root == e.project.Root && g.Launch.Name == name }) {
			launch := policy.Launch{Name: name}
			if e.project.IsUpper(e.policy.Server(launch).Rule) { // No client is known to start it here.
				continue
			}
			e.servers = append(e.servers, &clients.Guard{Project: e.project, Policy: e.policy, Launch: launch, Server: e.policy.Server(launch)})
		}
	}
}

// grit returns a command line that acts on g's project.
func (e *exam) grit(g *clients.Guard, args ...string) string {
	if g.Project.Root != e.project.Root {
		args = append([]string{"-C", g.Project.Root}, args...)
	}
	return "`" + clients.Shell(append([]string{"grit"}, args...)...) + "`"
}

func (e *exam) chain() {
	report, err := ledger.Verify(e.project.Path(), e.project.Keys(), ledger.Trust{})
	if gone, ok := errors.AsType[*ledger.VanishedError](err); ok {
		e.add(Warning, "this project's "+gone.What, "if nobody meant to delete .grit/, put it back from a backup before the next call")
	} else if !errors.Is(err, ledger.ErrNoChain) && !e.failed(err) {
		e.add(OK, describeVerified(report), "")
		if report.Vanished != "" {
			e.add(Warning, "an earlier one vanished: "+report.Vanished, "once you know why, `grit audit restart` starts a chain that no longer says so")
		}
	}
	if !e.project.Own.KeepsSnapshots() {
		e.add(Warning, fmt.Sprintf("if a call deletes .grit/, the chain, vault and state will survive, but undo will not: %s is on another file system", e.project.Keys()),
			"to keep undo too, have the two on one file system, or confine the server with sandbox = \"auto\"")
	}
}

// describeVerified counts the records past the head too, since a running wrapper signs them a moment after it writes them.
func describeVerified(report *ledger.Report) string {
	if n := len(report.Unsigned); n > 0 && report.Unsigned[n-1].To > report.Signed {
		tail := report.Unsigned[n-1]
		return fmt.Sprintf("verified up to record %s; no signature covers those from %s on yet", tail.To, max(tail.From, report.Signed+1))
	}
	return fmt.Sprintf("verified up to record %s", report.Signed)
}
