package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/policy"
)

// systemPolicy is the organisation's layer. No variable or flag moves it, since
// an agent could set those. Only the linker does, for the program that tests run.
var systemPolicy = "/etc/grit/policy.toml"

// testSystemPolicy is where tests have the organisation's layer, so that they
// never read the machine's own.
const testSystemPolicy = "~/.test-etc/grit/policy.toml"

// OrganisationPolicy returns the path of the highest layer.
func (p *Project) OrganisationPolicy() string {
	if testing.Testing() {
		return pathglob.Abs(testSystemPolicy, "/", p.Home)
	}
	return pathglob.Abs(systemPolicy, "/", p.Home)
}

// PersonPolicy returns the path of the layer for all of a person's projects.
func (p *Project) PersonPolicy() string { return filepath.Join(p.Keys(), "policy.toml") }

// Policy reads the project's policy as it is now: all its layers, and any old
// text that still holds.
func (p *Project) Policy() (*policy.Policy, error) { return p.PolicyFrom(p.options.PolicyFile) }

// PolicyFrom reads the policy with file in the place of the project's own.
// An empty name means the project's own.
func (p *Project) PolicyFrom(file string) (*policy.Policy, error) {
	// The files come first: a call that changes one has noted its old text by then.
	onDisk, loadErr := p.PolicyOnDisk(file)
	old, err := p.OldPolicies.Read()
	if err != nil {
		return nil, err
	}
	if loadErr == nil && !old.Differ(onDisk.Texts()) {
		return onDisk, nil
	}
	return p.loadPolicy(file, old.Texts())
}

// PolicyOnDisk is PolicyFrom without the old texts: what `grit trust` would leave.
func (p *Project) PolicyOnDisk(file string) (*policy.Policy, error) { return p.loadPolicy(file, nil) }

// loadPolicy does not take a policy that a call is deleting, along with the rest of .grit/, for an edit.
func (p *Project) loadPolicy(file string, old map[string][][]byte) (loaded *policy.Policy, err error) {
	err = p.Own.backup.Steady(func() (err error) {
		loaded, err = policy.LoadLayers(
			policy.Options{Root: p.Root, Home: p.Home, Personal: p.Personal, File: file},
			policy.Layers{Organisation: p.OrganisationPolicy(), Person: p.PersonPolicy(), Fallbacks: p.fallbacks(), Old: old},
		)
		return err
	})
	return loaded, err
}

// AsRecorded returns the project that a record speaks of, which may have moved or be
// on another machine, and the policy that file makes for it below p's upper layers.
// Nothing but its place may be used.
func (p *Project) AsRecorded(root, home, file string) (*Project, *policy.Policy, error) {
	there := p
	if root != p.Root || home != p.Home {
		there = open(root, home, root == personalRoot(home), Options{DryRun: true})
	}
	rules, err := policy.LoadLayers(
		policy.Options{Root: root, Home: home, Personal: there.Personal, File: file},
		policy.Layers{Organisation: p.OrganisationPolicy(), Person: p.PersonPolicy(), Checkout: p.Root},
	)
	return there, rules, err
}

// fallbacks lists the policies that the project obeys if it has none: for the
// project and then each folder above it, its own and its main worktree's.
func (p *Project) fallbacks() (list []policy.Fallback) {
	if p.Personal {
		return nil
	}
	home := pathglob.Real(filepath.Clean(p.Home))
	tree := p.worktree()
	for dir := p.Root; dir != "/"; dir = filepath.Dir(dir) {
		if dir != p.Root && dir != home && !isPublic(dir) {
			list = append(list, policy.Fallback{File: policyOf(dir), Root: dir})
		}
		if twin := tree.inMain(dir); twin != "" && twin != home {
			list = append(list, policy.Fallback{File: policyOf(twin), Root: dir})
		}
	}
	return list
}

func policyOf(root string) string { return filepath.Join(root, ownFolder, "policy.toml") }

// isPublic reports whether dir is like /tmp, where any user could leave a policy.
func isPublic(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&os.ModeSticky != 0
}

// HooksOf returns what runs a policy's hooks, in the folder that their files
// start at. A worktree trusts what its main one does, if the files are the same.
func (p *Project) HooksOf(rules *policy.Policy) *hook.Runner {
	return hook.Open(rules.Root(), p.Keys()).AlsoTrusting(worktreeAround(rules.Root()).inMain(rules.Root()))
}

// Exclusions returns a policy's exclude for this project's store, in which a
// relative glob would start at the project and not at the policy's root.
func (p *Project) Exclusions(rules *policy.Policy) []string {
	if rules.Root() == p.Root {
		return rules.Snapshot.Exclude
	}
	var globs []string
	for _, written := range rules.Snapshot.Exclude {
		glob, takenBack := strings.CutPrefix(written, "!")
		glob = pathglob.Abs(glob, pathglob.Escape(rules.Root()), pathglob.Escape(p.Home))
		if takenBack {
			glob = "!" + glob
		}
		globs = append(globs, glob)
	}
	return globs
}

// IsUpper reports whether a rule, as file:line, is in a layer above the project's. Such a
// layer serves many projects, so a rule of it that matches nothing in this one is no mistake.
func (p *Project) IsUpper(rule string) bool {
	return strings.HasPrefix(rule, p.OrganisationPolicy()+":") || strings.HasPrefix(rule, p.PersonPolicy()+":")
}
