package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/wrap"
)

func recheckCommand() *cli.Command {
	return &cli.Command{
		Name: "recheck", Usage: "judge recorded calls again under another policy, and run nothing", ArgsUsage: "[RANGE]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "policy", Usage: "try `FILE` in place of .grit/policy.toml", TakesFile: true},
			&cli.StringFlag{Name: "from", Usage: "take the calls from the export in `DIR`", TakesFile: true},
			sinceFlag(),
			jsonFlag(),
		},
		Action: recheck,
	}
}

func recheck(c *cli.Context) error {
	if c.String("policy") == "" {
		return usagef(c, "name the policy to try with --policy FILE")
	}
	span, err := readRange(c, c.Args().Slice())
	if err != nil {
		return err
	}
	p, dir, err := recheckSource(c)
	if err != nil {
		return err
	}
	mask, _ := p.DisplayMask()
	verdicts, err := history.Recheck(c.Context, wrap.Config{Dir: p.Root, Policy: c.String("policy")}, dir, span)
	if err != nil {
		return misuse(err)
	}
	out := openPager(!c.Bool("json"))
	found := recheckReport{mask: mask}
	for v, err := range verdicts {
		if err == nil && found.count(v) {
			if c.Bool("json") {
				err = writeJSON(out, newRecheckEntry(v, mask))
			} else {
				found.add(v)
			}
		}
		if err != nil {
			return misuse(out.close(err))
		}
	}
	if !c.Bool("json") {
		found.print(out)
	}
	if err := out.close(nil); err != nil || found.differing == 0 {
		return err
	}
	return exit(1)
}

// recheckSource returns the project whose upper layers and Cedar file are used, and the folder that has the calls.
func recheckSource(c *cli.Context) (*project.Project, ledger.Source, error) {
	if !c.IsSet("from") {
		p, err := existingProject()
		if err != nil {
			return nil, ledger.Source{}, err
		}
		return p, p.Chain(), nil
	}
	export := ledger.Source{Dir: c.String("from")}
	for _, err := range export.Records(ledger.KindCall) {
		if err != nil {
			return nil, export, misuse(err)
		}
		p, err := project.Find(".", projectOptions())
		return p, export, misuse(err)
	}
	return nil, export, misuse(hint.With(errors.New(filepath.Clean(export.Dir)+" holds no recorded call"), "give a folder that `grit audit export` has written"))
}

// A recheckEntry is one line of `recheck --json`.
type recheckEntry struct {
	ID      string          `json:"id"`
	Time    time.Time       `json:"time"`
	Agent   string          `json:"agent"`
	Server  string          `json:"server"`
	Tool    string          `json:"tool"`
	Summary string          `json:"summary"`
	Was     ledger.Decision `json:"was"`
	Would   ledger.Decision `json:"would"`
	Step    string          `json:"step"`
	Rule    string          `json:"rule"`
	Reason  string          `json:"reason"`
	Hint    string          `json:"hint"`
}

func newRecheckEntry(v wrap.Rechecked, mask func(string) string) recheckEntry {
	c := v.Call
	return recheckEntry{
		ID: c.ID.String(), Time: c.Time, Agent: c.Agent, Server: c.Server, Tool: c.Tool, Summary: mask(history.Summary(c)),
		Was: v.Was, Would: cmp.Or(v.Would, "unknown"), Step: v.Step, Rule: v.Rule, Reason: mask(v.Reason), Hint: mask(v.Hint),
	}
}

// A recheckReport groups the calls whose decision would differ by the rule that makes the difference.
type recheckReport struct {
	mask                      func(string) string
	total, differing, unknown int
	groups                    []*recheckGroup
}

type recheckGroup struct {
	would        ledger.Decision
	rule         string
	hints, lines []string
}

// count reports whether the call is to be listed.
func (r *recheckReport) count(v wrap.Rechecked) bool {
	r.total++
	switch v.Would {
	case v.Was:
		return false
	case "":
		r.unknown++
	default:
		r.differing++
	}
	return true
}

func (r *recheckReport) add(v wrap.Rechecked) {
	const mostHints = 3
	rule, why := v.Rule, v.Reason
	if v.Would == ledger.DecisionAllowed {
		rule, why = v.Call.Rule, v.Call.Reason
	}
	i := slices.IndexFunc(r.groups, func(g *recheckGroup) bool { return g.would == v.Would && g.rule == rule })
	if i < 0 {
		i, r.groups = len(r.groups), append(r.groups, &recheckGroup{would: v.Would, rule: rule})
	}
	g := r.groups[i]
	if advice := r.mask(v.Hint); advice != "" && len(g.hints) < mostHints && !slices.Contains(g.hints, advice) {
		g.hints = append(g.hints, advice)
	}
	what := strings.TrimSpace(history.Title(v.Call) + "  " + text.Clip(oneLine(r.mask(history.Summary(v.Call))), 100))
	why = r.mask(strings.TrimSuffix(why, " ("+rule+")"))
	line := text.Escape(fmt.Sprintf("%s  was %-9s  %s: %s", clock(v.Call.Time), v.Was, what, why))
	g.lines = append(g.lines, color.YellowString("%6d", v.Call.ID)+"  "+line)
}

func (r *recheckReport) print(out io.Writer) {
	order := []ledger.Decision{ledger.DecisionDenied, ledger.DecisionHeld, ledger.DecisionSimulated, ledger.DecisionAllowed, ""}
	slices.SortStableFunc(r.groups, func(a, b *recheckGroup) int {
		return cmp.Or(slices.Index(order, a.would)-slices.Index(order, b.would), len(b.lines)-len(a.lines))
	})
	for _, g := range r.groups {
		fmt.Fprintln(out, color.New(color.Bold).Sprint(text.Escape(g.heading())))
		for _, line := range g.lines {
			fmt.Fprintln(out, line)
		}
		for _, advice := range g.hints {
			fmt.Fprintln(out, "hint:", text.Escape(advice))
		}
		fmt.Fprintln(out)
	}
	summary := fmt.Sprintf("%d of %s would be decided differently", r.differing, counted(r.total, "call"))
	if r.unknown > 0 {
		summary += fmt.Sprintf(", and %d cannot be told", r.unknown)
	}
	fmt.Fprintln(out, summary)
}

func (g *recheckGroup) heading() string {
	calls := counted(len(g.lines), "call")
	switch {
	case g.would == "":
		return "cannot tell: " + calls
	case g.rule == "":
		return fmt.Sprintf("would be %s: %s", g.would, calls)
	case g.would == ledger.DecisionAllowed:
		return fmt.Sprintf("would no longer be stopped by %s: %s", g.rule, calls)
	}
	return fmt.Sprintf("would be %s by %s: %s", g.would, g.rule, calls)
}
