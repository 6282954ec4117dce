package cli

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/setup/clients"
	"github.com/grit-mcp/grit/wrap"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "show what each step of the gate would decide, with no side effect",
		ArgsUsage: "SERVER TOOL [JSON] [-- CMD…]",
		Flags:     append(gateFlags(), jsonFlag()),
		Action:    explain,
	}
}

func explain(c *cli.Context) error {
	own, command := splitCommand(c)
	if len(own) < 2 || len(own) > 3 {
		return usagef(c, "usage: %s %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	arguments, err := toolArguments(c, own[2:])
	if err != nil {
		return err
	}
	p, err := project.Find(".", projectOptions())
	if err != nil {
		return misuse(err)
	}
	config := gateConfig(c, command)
	config.Server = own[0]
	if len(command) == 0 {
		asConfigured(&config, p)
	}
	verdicts, err := wrap.Explain(c.Context, config, wrap.Request{Tool: own[1], Arguments: arguments})
	if err != nil {
		return misuse(err)
	}
	if p.Personal {
		notef("no project here; using the personal project, %s", p.Root)
	}
	if monitoring, _ := p.Monitor.State(); monitoring != nil { // A switch that cannot be read is off.
		notef("this is the policy's verdict; %s the gate lets most denials through", monitoredUntil(*monitoring))
	}
	if config.Monitor {
		notef("this is the policy's verdict; the client starts %s with --monitor, so the gate lets most denials through", own[0])
	}
	last := verdicts[len(verdicts)-1]
	report := struct {
		Outcome string         `json:"outcome"`
		Step    string         `json:"step"`
		Steps   []wrap.Verdict `json:"steps"`
	}{"allowed", "", verdicts}
	if last.Outcome != "pass" {
		report.Outcome, report.Step = last.Outcome, last.Step
	}
	if c.Bool("json") {
		err = printJSON(report)
	} else {
		printVerdicts(verdicts)
		fmt.Println(report.Outcome)
	}
	if err == nil && report.Step != "" {
		return exit(1)
	}
	return err
}

// asConfigured fills in what the client's entry for the server says, and no flag
// has. Its command decides the profile, and a filesystem server's folders.
func asConfigured(config *wrap.Config, p *project.Project) {
	g := clients.GuardOf(p, config.Server)
	if g == nil {
		return
	}
	config.Command, config.Monitor, config.Agent = g.Launch.Command, g.Wrapper.Monitor, cmp.Or(config.Agent, g.Wrapper.Agent)
	if g.Launch.Remote {
		config.Command, config.URL = nil, g.Wrapper.URL
	}
	if config.Policy == "" && g.Wrapper.Policy != "" {
		config.Policy = g.Policy.Files[0]
		notef("the client starts %s with --policy %s", config.Server, clients.Nearby(config.Policy))
	}
}

func printVerdicts(verdicts []wrap.Verdict) {
	for _, v := range verdicts {
		switch {
		case v.Reason != "":
			sayf("%-10s %s: %s", v.Step, v.Outcome, v.Reason)
		case v.Rule != "":
			sayf("%-10s %s (%s)", v.Step, v.Outcome, v.Rule)
		default:
			sayf("%-10s %s", v.Step, v.Outcome)
		}
		if v.Hint != "" {
			fmt.Println("hint:", text.Escape(v.Hint))
		}
	}
}
