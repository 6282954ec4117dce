package cli

import (
	"github.com/urfave/cli/v2"
)

func urlFlag() cli.Flag {
	return &cli.StringFlag{Name: "url", Usage: "the `URL` of a server that speaks Streamable HTTP"}
}

// remoteFlags take the place of a server's command.
func remoteFlags() []cli.Flag {
	return []cli.Flag{
		urlFlag(),
		&cli.StringSliceFlag{Name: "header", Usage: "send `'Name: value'` to the URL, with ${NAME} taken from the environment or secret_env", KeepSpace: true},
	}
}

// checkRemote refuses the flags of a remote server if they are incomplete, or come with a command.
func checkRemote(c *cli.Context, command []string) error {
	switch {
	case !c.IsSet("url") && c.IsSet("header"):
		return usagef(c, "--header needs --url")
	case !c.IsSet("url"):
		return nil
	case len(command) > 0:
		return usagef(c, "give either --url or a command after --, and not both")
	case c.String("url") == "":
		return usagef(c, "give --url the server's address")
	case c.String("name") == "":
		return usagef(c, "--url needs --name, the server's name in the policy")
	}
	return nil
}
