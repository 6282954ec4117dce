package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/hook"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state/guarded"
	"github.com/grit-mcp/grit/internal/state/pin"
	"github.com/grit-mcp/grit/ledger"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name:  "trust",
		Usage: "show changed policies, tool definitions and hooks, and accept them",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "policy", Usage: "take the hooks from `FILE`, as run --policy does", TakesFile: true},
			yesFlag(),
			jsonFlag(),
		},
		Action: trust,
	}
}

// A trustItem is one thing that waits for a person's yes.
type trustItem struct {
	report   trustReport
	show     func()
	question string
	event    ledger.Record
	accept   func() error
	done     string
}

// trustReport is a trustItem in --json.
type trustReport struct {
	Kind     string `json:"kind"` // policy, tool or hook
	Accepted bool   `json:"accepted"`

	File   string `json:"file,omitempty"`
	Server string `json:"server,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Hash   string `json:"hash,omitempty"`
	// The definitions are the text that was hashed, which may not be strict JSON.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`

	Rule    string            `json:"rule,omitempty"`
	When    string            `json:"when,omitempty"`
	Tools   []string          `json:"tools,omitempty"`
	Command []string          `json:"command,omitempty"`
	Files   map[string]string `json:"files,omitempty"`
	Changed []string          `json:"changed,omitempty"`
}

func (item trustItem) acceptAndRecord(p *project.Project) error {
	if err := p.RecordDecision(item.event); err != nil {
		return err
	}
	return item.accept()
}

func trust(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	find := existingProject
	if c.IsSet("policy") {
		find = workingProject // as run does, which needs no .grit/ with a policy from elsewhere
	}
	p, err := find()
	if err != nil {
		return err
	}
	file := c.String("policy")
	if file != "" {
		file, err = filepath.Abs(file)
	}
	if err != nil {
		return err
	}
	policies, err := changedPolicies(p, file)
	if err != nil {
		return err
	}
	tools, err := changedTools(p)
	if err != nil {
		return err
	}
	hooks, err := untrustedHooks(p, file)
	// A change may be why the policy does not load, and is then all that there is to show.
	if err != nil && policies == nil {
		return err
	}
	if policies != nil && (c.Bool("yes") || !c.Bool("json")) {
		if err := p.CheckPerson(guarded.Command{Name: "trust policy"}); err != nil {
			return err
		}
	}
	items := slices.Concat(policies, tools, hooks)
	if c.Bool("json") {
		return reportTrust(p, items, c.Bool("yes"))
	}
	return askTrust(c, p, items)
}

// reportTrust never asks: it lists the items, and accepts them only if told to.
func reportTrust(p *project.Project, items []trustItem, accept bool) error {
	for _, item := range items {
		if accept {
			if err := item.acceptAndRecord(p); err != nil {
				return err
			}
		}
		item.report.Accepted = accept
		if err := printJSON(item.report); err != nil {
			return err
		}
	}
	return nil
}

func askTrust(c *cli.Context, p *project.Project, items []trustItem) error {
	if len(items) == 0 {
		sayf("nothing to trust: no tool definition has changed, and no hook is waiting")
	}
	var outcome error
	for i, item := range items {
		if i > 0 {
			fmt.Println()
		}
		item.show()
		// With no terminal to ask on, the rest is still worth showing.
		if yes, err := confirm(c, item.question); !yes {
			outcome = cmp.Or(err, exit(1))
			continue
		}
		if err := item.acceptAndRecord(p); err != nil {
			return err
		}
		sayf("%s", item.done)
	}
	return outcome
}

func changedTools(p *project.Project) ([]trustItem, error) {
	pins := p.Pins
	changes, err := pins.Changes()
	var items []trustItem
	for _, change := range changes {
		name := change.Server + "/" + change.Tool
		items = append(items, trustItem{
			report:   trustReport{Kind: "tool", Server: change.Server, Tool: change.Tool, Hash: change.Hash, Old: change.Old, New: change.New},
			show:     func() { printDefinitionChange(change) },
			question: "accept this definition of " + name + "?",
			event:    ledger.Record{Name: "trust tool", Server: change.Server, Tool: change.Tool, Detail: change.Hash},
			accept:   func() error { return pins.Accept(change) },
			done:     "accepted " + name + " in .grit/pins.json",
		})
	}
	return items, err
}

func printDefinitionChange(change pin.Change) {
	sayf("the definition of %s/%s has changed", change.Server, change.Tool)
	old := ""
	if change.Old == "" {
		sayf("the accepted one was never listed on this machine, so this is all of the new one")
	} else {
		old = pin.Readable(change.Old)
	}
	printDiff("accepted", "listed", old, pin.Readable(change.New))
}

// untrustedHooks reviews the hooks of the policy in file, or else of the project's own.
func untrustedHooks(p *project.Project, file string) (items []trustItem, err error) {
	pol, err := p.PolicyOnDisk(file)
	if err != nil {
		return nil, misuse(err)
	}
	runner := p.HooksOf(pol)
	for _, entry := range pol.Hooks {
		h := hook.From(entry)
		review, err := runner.Review(h)
		if err != nil {
			return nil, err
		}
		if review.Trusted() {
			continue
		}
		detail := h.When + ": " + h.String()
		for _, name := range slices.Sorted(maps.Keys(review.Files)) {
			detail += fmt.Sprintf("; %s sha256:%s", name, review.Files[name])
		}
		items = append(items, trustItem{
			report: trustReport{
				Kind: "hook", Rule: h.Rule, When: h.When, Tools: h.Tools, Command: h.Command, Files: review.Files, Changed: review.Changed,
			},
			show:     func() { printHookReview(review) },
			question: "let this hook run, with your rights, on this machine?",
			event:    ledger.Record{Name: "trust hook", Rule: h.Rule, Detail: detail},
			accept:   func() error { return runner.Trust(review) },
			done:     "trusted hook " + h.String(),
		})
	}
	return items, nil
}

func printHookReview(review hook.Review) {
	if review.New {
		sayf("the hook at %s is not trusted on this machine", review.Hook.Rule)
	} else {
		sayf("the hook at %s has changed since it was trusted", review.Hook.Rule)
	}
	sayf("  runs:    %s calls to %s", review.Hook.When, strings.Join(review.Hook.Tools, " "))
	sayf("  command: %s", review.Hook)
	names := append(slices.Collect(maps.Keys(review.Files)), review.Changed...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch {
		case review.Files[name] == "":
			name += " (gone)"
		case slices.Contains(review.Changed, name):
			name += " (changed)"
		}
		sayf("  file:    %s", name)
	}
}
