package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/contain"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
	"github.com/grit-mcp/grit/vault"
)

// callable returns the entries of a server that let a call through.
func callable(s *policy.Server) []*policy.Tool {
	return slices.DeleteFunc(slices.Clone(s.Tools), func(t *policy.Tool) bool { return t.Action == policy.Deny })
}

func (e *exam) secrets() {
	for _, g := range e.servers {
		names := slices.Sorted(maps.Values(g.Server.Child.SecretEnv))
		for _, t := range callable(g.Server) {
			names = append(names, slices.Sorted(maps.Values(t.Secrets))...)
		}
		for _, name := range names {
			v, err := g.Project.Vault()
			if err == nil {
				_, err = v.Get(name)
			}
			if errors.Is(err, vault.ErrNotFound) {
				err = hint.With(fmt.Errorf("%s needs the secret %q, which is not in the vault", g.Server.Name, name), "run %s", e.grit(g, "vault", "set", name))
			}
			e.failed(err)
		}
	}
}

func (e *exam) trust() {
	hooks := e.project.HooksOf(e.policy)
	for _, entry := range e.policy.Hooks {
		if review, err := hooks.Review(hook.From(entry)); !e.failed(err) && !review.Trusted() {
			e.add(Problem, fmt.Sprintf("the hook at %s is not trusted on this machine, so the calls that it covers are denied", entry.Rule), "run `grit trust`")
		}
	}
	changes, err := e.project.Pins.Changes()
	e.failed(err)
	for _, c := range changes {
		level := Warning
		if s := e.policy.Server(policy.Launch{Name: c.Server}); s.Rule != "" && s.Pin == policy.Block {
			level = Problem
		}
		e.add(level, fmt.Sprintf("%s has changed the definition of %s", c.Server, c.Tool), "run `grit trust`")
	}
}

func (e *exam) undo() {
	for _, g := range e.servers {
		s := g.Server
		if s.Profile == "memory" && len(s.Files) == 0 && g.Launch.Command != nil {
			e.add(Warning, s.Name+" has no undo, since grit does not know where it keeps its graph",
				"set MEMORY_FILE_PATH to an absolute path in the server's env")
		}
		var none, remote, unnamed, blind []string
		for _, t := range callable(s) {
			if t.Mutates && t.UndoStray && t.Snapshot != policy.CoverTree {
				blind = append(blind, t.Name)
			}
			switch {
			case !t.Mutates:
			case t.Snapshot == policy.CoverNone && fromProfile(t):
				remote = append(remote, t.Name)
			case t.Snapshot == policy.CoverNone:
				none = append(none, t.Name)
			case t.Snapshot == policy.CoverPaths && t.Paths != nil && len(t.Paths)+len(s.Files) == 0 && s.Profile != "memory":
				unnamed = append(unnamed, t.Name)
			}
		}
		if remote != nil {
			e.add(OK, fmt.Sprintf("what %s changes beyond this machine's files cannot be undone", s.Name), "")
		}
		if none != nil {
			e.add(Warning, fmt.Sprintf("%s has no undo for %s", s.Name, some(none)),
				`if they change local files, remove snapshot = "none"; if not, action = "approve" has a person decide first`)
		}
		if blind != nil {
			e.add(Warning, fmt.Sprintf(`stray = "undo" cannot see what %s of %s changed elsewhere`, some(blind), s.Name), `set snapshot = "tree"`)
		}
		if unnamed != nil {
			e.add(Problem, fmt.Sprintf("%s has no undo for %s: only named paths are covered, and there are none", s.Name, some(unnamed)),
				`list the tool's paths or the server's files, or set snapshot = "tree"`)
		}
	}
}

// fromProfile reports whether an entry is as a built-in profile has it, with nothing of a person's.
func fromProfile(t *policy.Tool) bool {
	return strings.HasPrefix(t.Rule, "built-in profile") && !strings.Contains(t.Rule, ", with ")
}

func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// snapshots measures each distinct tree that a tool would capture.
func (e *exam) snapshots(ctx context.Context) {
	e.storeSize(ctx)
	measured := map[string]bool{}
	measure := func(in *project.Project, p *policy.Policy, roots, files []string) {
		roots = slices.Compact(slices.Sorted(slices.Values(roots)))
		what := strings.Join(slices.Concat(roots, files), ", ")
		if measured[what] {
			return
		}
		measured[what] = true
		defer in.Close()
		bounds := p.Snapshot
		usage, err := in.Store().Check(ctx, snap.Scope{Roots: roots, Files: files, Exclude: in.Exclusions(p),
			Limits: snap.Limits{MaxFiles: bounds.MaxFiles, MaxBytes: bounds.MaxBytes}})
		switch {
		case e.failed(err):
		case usage.Bytes > bounds.MaxStore:
			e.add(Warning, "one snapshot of "+what+" may be larger than max_store", "under [snapshot] in the policy, add to exclude, or raise max_store")
		default:
			e.add(OK, fmt.Sprintf("%s has %d%% of max_files and %d%% of max_bytes", what,
				100*usage.Files/max(bounds.MaxFiles, 1), 100*usage.Bytes/max(bounds.MaxBytes, 1)), "")
		}
	}
	if len(e.servers) == 0 && !e.project.Personal { // a profile would capture this much
		measure(e.project, e.policy, []string{e.project.Root}, nil)
	}
	for _, g := range e.servers {
		for _, t := range callable(g.Server) {
			if t.Snapshot == policy.CoverTree {
				measure(g.Project, g.Policy, append([]string{g.Project.Root}, t.Roots...), g.Server.Files)
			}
		}
	}
}

func (e *exam) sandbox() {
	var host *contain.Enforcement
	var off []string
	for _, g := range e.servers {
		c := g.Server.Child
		if c.Sandbox == policy.SandboxOff {
			off = append(off, g.Server.Name)
			continue
		}
		if host == nil {
			host = new(contain.Probe())
		}
		missing := slices.DeleteFunc(slices.Clone(host.Missing), func(part string) bool { return c.Network && strings.HasPrefix(part, "network:") })
		lacks := strings.Join(missing, "; ")
		fix := sandboxFix(lacks)
		switch {
		case lacks == "":
			e.add(OK, "fully enforced for "+g.Server.Name, "")
		case c.Sandbox == policy.SandboxRequire:
			e.add(Problem, g.Server.Name+" will not start, since this host cannot enforce "+lacks, fix+`, or set sandbox = "auto"`)
		default:
			e.add(Warning, "for "+g.Server.Name+", this host cannot enforce "+lacks, fix)
		}
	}
	if off != nil {
		e.add(OK, "not turned on for "+some(slices.Compact(slices.Sorted(slices.Values(off))))+"; see sandbox in grit-policy(5)", "")
	}
}
