package cli

import (
	"regexp"
	"slices"
	"strings"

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
		&cli.StringSliceFlag{Name: "header-env", Usage: "send a header with a variable's value, as `Name=VARIABLE`"},
		&cli.StringFlag{Name: "was", Hidden: true}, // Only uninstall reads it, to spell an entry as it was.
	}
}

// remoteHeaders returns the headers as "Name: value".
func remoteHeaders(c *cli.Context) []string {
	headers := c.StringSlice("header")
	for _, pair := range c.StringSlice("header-env") {
		name, variable, _ := strings.Cut(pair, "=")
		headers = append(headers, name+": ${"+variable+"}")
	}
	return headers
}

// remoteWords returns the flags again, for a `grit run` that is to reach the same server.
func remoteWords(c *cli.Context) []string {
	words := []string{"--url", c.String("url")}
	for _, header := range remoteHeaders(c) {
		words = append(words, "--header", header)
	}
	return words
}

// checkRemote refuses the flags of a remote server if they are incomplete, or come with a command.
func checkRemote(c *cli.Context, command []string) error {
	switch {
	case slices.ContainsFunc(c.StringSlice("header-env"), func(pair string) bool { return !regexp.MustCompile(`^[^=:]+=\w+$`).MatchString(pair) }):
		return usagef(c, "write it as --header-env Authorization=VARIABLE")
	case !c.IsSet("url") && len(remoteHeaders(c)) > 0:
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
