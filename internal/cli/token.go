package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/period"
	"github.com/grit-mcp/grit/internal/state/token"
	"github.com/grit-mcp/grit/ledger"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "issue and revoke capability tokens",
		Subcommands: []*cli.Command{{
			Name:  "issue",
			Usage: "print a token, for GRIT_TOKEN, that narrows the policy",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "agent", Usage: "the `AGENT` that the bearer acts as"},
				&cli.StringSliceFlag{Name: "tools", Usage: "allow only the tools that match a `GLOB`, on tool or server/tool"},
				&cli.StringFlag{Name: "ttl", Usage: "expire after `DURATION`, such as 30m, 8h or 7d"},
				jsonFlag(),
			},
			Action: issueToken,
		}, {
			Name:      "revoke",
			Usage:     "end a token, also in running wrappers",
			ArgsUsage: "ID",
			Action:    revokeToken,
		}},
	}
}

func issueToken(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	agent, tools := c.String("agent"), c.StringSlice("tools")
	if agent == "" || len(tools) == 0 || !c.IsSet("ttl") {
		return usagef(c, "a token needs --agent, --tools and --ttl")
	}
	for _, glob := range tools {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return usagef(c, "--tools %q is not a glob", glob)
		}
	}
	ttl, ok := period.Parse(c.String("ttl"))
	if !ok {
		return usagef(c, "--ttl %q is not a duration above zero, such as 30m, 8h or 7d", c.String("ttl"))
	}
	p, err := workingProject()
	if err != nil {
		return err
	}
	text, grant, err := p.Tokens.Issue(agent, tools, ttl)
	if err != nil {
		return err
	}
	terms := fmt.Sprintf("token %s allows %s until %s", grant.ID, strings.Join(tools, " "), grant.Expires.Format(time.RFC3339))
	// Until it is printed, nobody has the token.
	if err := p.RecordDecision(ledger.Record{Name: "token issue", Agent: agent, Detail: terms}); err != nil {
		return err
	}
	if pol, err := p.Policy(); err == nil {
		if _, denial := pol.Agent(agent); denial != nil {
			notef("its calls will be denied for now: %s; %s", denial.Reason, denial.Hint)
		}
	}
	if c.Bool("json") {
		return printJSON(struct {
			token.Grant
			Token string `json:"token"`
		}{grant, text})
	}
	notef("%s, in %s", terms, p.Root)
	_, err = fmt.Println(text)
	return err
}

func revokeToken(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	id := c.Args().First()
	agent, changed, err := p.Tokens.Revoke(id)
	if err != nil {
		return err
	}
	if !changed {
		sayf("token %s is already revoked", id)
		return nil
	}
	sayf("revoked token %s of agent %s", id, agent)
	return recordAfter(p, ledger.Record{Name: "token revoke", Agent: agent, Detail: "token " + id})
}
