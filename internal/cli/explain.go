package cli

import (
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
	if len(command) == 0 { // it decides the profile, and a filesystem server's folders
		command = clients.CommandOf(p, own[0])
	}
	config := gateConfig(c, command)
	config.Server = own[0]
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
