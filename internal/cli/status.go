package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/ledger"
	"github.com/urfave/cli/v2"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:   "status",
		Usage:  "show what is running, paused, held and stored",
		Flags:  []cli.Flag{jsonFlag()},
		Action: showStatus,
	}
}

type statusReport struct {
	Project      string                 `json:"project"`
	Paused       bool                   `json:"paused"`
	PausedMain   string                 `json:"paused_main,omitzero"` // It is the main worktree, if its pause holds here.
	Monitor      *state.Monitoring      `json:"monitor,omitzero"`
	OldPolicy    []string               `json:"old_policy,omitzero"` // It has the files whose old text still holds.
	Running      []state.Wrapper        `json:"running"`
	Outdated     []int                  `json:"outdated,omitzero"` // It has the pids of the wrappers that ignore some of what binds the project.
	Held         []heldReport           `json:"held"`
	Standing     []state.Standing       `json:"standing,omitzero"`
	Labels       map[string]state.Label `json:"labels"`
	Tokens       []token.Listing        `json:"tokens"`
	ChangedTools []string               `json:"changed_tools"`
	Stored       struct {
		Records       uint64 `json:"records"`
		AuditBytes    int64  `json:"audit_bytes"`
		SnapshotBytes int64  `json:"snapshot_bytes"`
		Values        int    `json:"values"`
		ValueBytes    int64  `json:"value_bytes"`
	} `json:"stored"`
	// Unreadable names the members above that say nothing, because their files could not be read.
	Unreadable []string `json:"unreadable"`

	pausedHere    bool
	policyChanges []string
	ignored       []string // by the wrappers in Outdated
}

func showStatus(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	r, problems := gatherStatus(p)
	if !c.Bool("json") {
		r.print()
	} else if err := printJSON(r); err != nil {
		return err
	}
	for _, err := range problems {
		report(err)
	}
	if len(problems) > 0 {
		return exit(1)
	}
	return nil
}

// gatherStatus reads all that it can, since status is what people run when something is wrong.
func gatherStatus(p *project.Project) (r statusReport, problems []error) {
	check := func(member string, err error) {
		if err != nil {
			r.Unreadable, problems = slices.Compact(append(r.Unreadable, member)), append(problems, err)
		}
	}
	var err error
	store := p.State
	r.Project = p.Root
	r.pausedHere, err = store.Paused()
	check("paused", err)
	r.PausedMain, err = p.PausedMain()
	check("paused", err)
	r.Paused = r.pausedHere || r.PausedMain != ""
	r.Monitor, err = p.Monitor.State()
	check("monitor", err)
	policies, err := p.PolicyChanges("")
	check("old_policy", err)
	for _, change := range policies {
		r.OldPolicy, r.policyChanges = append(r.OldPolicy, change.Path), append(r.policyChanges, change.Describe(p))
	}
	r.Running, err = store.Running()
	check("running", err)
	r.ignored = p.UnknownToFirstRelease()
	for _, w := range r.Running {
		if w.FirstRelease && len(r.ignored) > 0 {
			r.Outdated = append(r.Outdated, w.PID)
		}
	}
	held, err := store.Held()
	check("held", err)
	for _, h := range held {
		r.Held = append(r.Held, reportHeld(h))
	}
	r.Standing, err = store.Standing()
	check("held", err)
	r.Labels, err = store.Labels()
	check("labels", err)
	r.Tokens, err = p.Tokens.Live()
	check("tokens", err)
	changes, err := p.Pins.Changes()
	check("changed_tools", err)
	for _, change := range changes {
		r.ChangedTools = append(r.ChangedTools, change.Server+"/"+change.Tool)
	}
	chain, err := ledger.Summarise(p.Path(), p.Keys())
	if !errors.Is(err, ledger.ErrNoChain) {
		check("stored", err)
	}
	r.Stored.Records, r.Stored.AuditBytes = chain.Records, chain.Bytes
	r.Stored.SnapshotBytes, err = p.Store().Size()
	check("stored", err)
	r.Stored.Values, r.Stored.ValueBytes, err = store.Values()
	check("stored", err)
	return r, problems
}

func (r statusReport) print() {
	lines := map[string][]string{"project": {r.Project}}
	add := func(member, format string, args ...any) {
		lines[member] = append(lines[member], fmt.Sprintf(format, args...))
	}
	if !r.Paused {
		add("paused", "no")
	}
	if r.pausedHere {
		add("paused", "yes: every call is refused until `grit resume`")
	}
	if r.PausedMain != "" {
		add("paused", "yes, with the main worktree: every call is refused until `grit resume` in %s", r.PausedMain)
	}
	if r.Monitor != nil {
		add("monitor", "what the policy would deny is let through, %s", monitoredUntil(*r.Monitor))
	}
	for _, change := range r.policyChanges {
		add("old_policy", "%s, so the old policy still holds; see `grit trust`", change)
	}
	for _, w := range r.Running {
		add("running", "%s", describeWrapper(w))
		if slices.Contains(r.Outdated, w.PID) {
			add("running", "pid %d is an older grit, which ignores %s; restart its client", w.PID, strings.Join(r.ignored, " and "))
		}
	}
	for _, h := range r.Held {
		add("held", "%s; see `grit approve`", h.headline())
	}
	for _, a := range r.Standing {
		add("held", "%s", describeStanding(a))
	}
	for _, agent := range slices.Sorted(maps.Keys(r.Labels)) {
		add("labels", "agent %s: %s", agent, describeLabel(r.Labels[agent]))
	}
	for _, t := range r.Tokens {
		add("tokens", "%s for agent %s, until %s", t.ID, t.Agent, clock(t.Expires))
	}
	for _, tool := range r.ChangedTools {
		add("changed_tools", "%s; see `grit trust`", tool)
	}
	add("stored", "audit records: %d (%s)", r.Stored.Records, byteSize(r.Stored.AuditBytes))
	add("stored", "snapshots: %s", byteSize(r.Stored.SnapshotBytes))
	add("stored", "var:// values: %d (%s)", r.Stored.Values, byteSize(r.Stored.ValueBytes))
	for _, member := range r.Unreadable {
		lines[member] = []string{"unknown"}
	}
	for _, member := range []string{"project", "paused", "monitor", "old_policy", "running", "held", "labels", "tokens", "changed_tools", "stored"} {
		if lines[member] == nil && member != "monitor" && member != "old_policy" {
			add(member, "none")
		}
		heading := strings.TrimPrefix(strings.TrimSuffix(member, "_tools"), "old_")
		for _, line := range lines[member] {
			sayf("%-9s%s", heading, line)
			heading = ""
		}
	}
}

func describeWrapper(w state.Wrapper) string {
	s := fmt.Sprintf("%s for agent %s, pid %d, since %s", w.Server, w.Agent, w.PID, clock(w.Started))
	if w.Monitor {
		s += "; monitoring only"
	}
	if len(w.Enforced) > 0 {
		s += "; the sandbox enforces " + strings.Join(w.Enforced, ", ")
	}
	if len(w.Lacking) > 0 {
		s += "; the sandbox lacks " + strings.Join(w.Lacking, ", ")
	}
	return s
}
