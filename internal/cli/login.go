package cli

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/relay/login"
	"github.com/grit-mcp/grit/internal/relay/remote"
)

func loginCommand() *cli.Command {
	return &cli.Command{
		Name:  "login",
		Usage: "log in to a remote server, in a browser",
		Flags: []cli.Flag{
			urlFlag(),
			&cli.StringFlag{Name: "client-id", Usage: "the `ID` that the server's owner has registered", DefaultText: "grit registers itself"},
		},
		Action: logIn,
	}
}

func logoutCommand() *cli.Command {
	return &cli.Command{Name: "logout", Usage: "forget the login to a remote server", Flags: []cli.Flag{urlFlag()}, Action: logOut}
}

func logIn(c *cli.Context) error {
	store, address, err := loginStore(c)
	if err != nil {
		return err
	}
	client := login.Client{ID: c.String("client-id"), Secret: os.Getenv("GRIT_CLIENT_SECRET")}
	if err := store.Authorise(c.Context, client, openInBrowser); err != nil {
		return err
	}
	sayf("Logged in to %s. Running wrappers use the login from their next call.", address)
	return nil
}

func logOut(c *cli.Context) error {
	store, address, err := loginStore(c)
	if err != nil {
		return err
	}
	existed, err := store.Forget()
	switch {
	case err != nil:
		return err
	case existed:
		sayf("Forgot the login to %s. To revoke it too, use your account there.", address)
	default:
		sayf("There is no login to %s.", address)
	}
	return nil
}

// loginStore returns the store for the server that --url names, and that server's address.
func loginStore(c *cli.Context) (*login.Store, string, error) {
	if err := wantArgs(c, 0, 0); err != nil {
		return nil, "", err
	}
	if c.String("url") == "" {
		return nil, "", usagef(c, "give --url the server's address")
	}
	endpoint, err := remote.NewEndpoint(c.String("url"), nil, os.Environ())
	if err != nil {
		return nil, "", misuse(err)
	}
	p, err := project.Find(".", projectOptions())
	if err != nil {
		return nil, "", misuse(err)
	}
	return login.Open(p.Keys(), endpoint, func(...string) {}), endpoint.Address(), nil
}

func openInBrowser(address string) {
	sayf("Open this address to log in:")
	sayf("%s", address)
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	words := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("BROWSER")), opener))
	_ = exec.Command(words[0], append(words[1:], address)...).Start() // Without a browser, the person has the address.
}
