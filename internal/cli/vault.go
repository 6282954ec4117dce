package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/vault"
)

func vaultCommand() *cli.Command {
	return &cli.Command{
		Name:  "vault",
		Usage: "keep secrets for tools and servers",
		Subcommands: []*cli.Command{
			{Name: "set", Usage: "store a secret from stdin or a hidden prompt", ArgsUsage: "NAME", Action: vaultSet},
			{Name: "get", Usage: "show a secret, on a terminal only", ArgsUsage: "NAME", Action: vaultGet},
			{Name: "list", Usage: "list the secrets' names", Action: vaultList, Flags: []cli.Flag{jsonFlag()}},
			{Name: "remove", Usage: "delete a secret", ArgsUsage: "NAME", Action: vaultRemove},
			{Name: "rekey", Usage: "seal this project's secrets under a new key", Action: vaultRekey},
		},
	}
}

// vaultFor checks that the command has n arguments, and opens the vault.
func vaultFor(c *cli.Context, n int, find func() (*project.Project, error)) (*vault.Vault, error) {
	if err := wantArgs(c, n, n); err != nil {
		return nil, err
	}
	p, err := find()
	if err != nil {
		return nil, err
	}
	v, err := p.Vault()
	return v, misuse(err)
}

// keylessProject is for a command that decrypts nothing, which a malformed master key must not stop.
func keylessProject() (*project.Project, error) { return existingProjectWith(project.Options{}) }

func vaultSet(c *cli.Context) error {
	if c.NArg() > 1 || strings.Contains(c.Args().First(), "=") { // the usual message would repeat the value
		return misuse(hint.With(errors.New("a secret's value is never an argument, where other programs could see it"),
			"run `grit vault set NAME`, and pipe the value in or type it at the prompt"))
	}
	v, err := vaultFor(c, 1, workingProject)
	if err != nil {
		return err
	}
	name := c.Args().First()
	value, err := readHidden("value for " + name)
	if err != nil {
		return err
	}
	if err := v.Set(name, value); errors.Is(err, vault.ErrDecrypt) {
		return err
	} else if err != nil {
		return misuse(err)
	}
	sayf("stored %s", name)
	return nil
}

// readHidden reads all of stdin less one line ending, or one line from a terminal without echo.
func readHidden(prompt string) (string, error) {
	if !isTerminal(os.Stdin) {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, 2*vault.MaxValue))
		value, ended := strings.CutSuffix(strings.TrimPrefix(string(data), "\uFEFF"), "\n")
		if ended {
			value = strings.TrimSuffix(value, "\r")
		}
		return value, err
	}
	fd := int(os.Stdin.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// An interrupt would otherwise leave the terminal without its echo.
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	defer signal.Stop(interrupt)
	fmt.Fprintf(os.Stderr, "%s: ", text.Escape(prompt))
	defer fmt.Fprintln(os.Stderr)
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case <-interrupt:
		_ = term.Restore(fd, before) // the command ends either way
		return "", exit(130)
	case err = <-done:
	}
	if len(line) >= 4095 { // the most that a terminal passes on in one line
		return "", misuse(hint.With(errors.New("the terminal may have cut so long a value short"), "pipe it in"))
	}
	return string(line), err
}

func vaultGet(c *cli.Context) error {
	v, err := vaultFor(c, 1, existingProject)
	if err != nil {
		return err
	}
	if !isTerminal(os.Stdout) {
		return misuse(hint.With(errors.New("a secret is shown only on a terminal"), "to give it to a tool or a server, use `secrets` or `secret_env` in the policy"))
	}
	value, err := v.Get(c.Args().First())
	for line := range strings.Lines(value) {
		sayf("%s", strings.TrimSuffix(line, "\n"))
	}
	return err
}

func vaultList(c *cli.Context) error {
	v, err := vaultFor(c, 0, keylessProject)
	if err != nil {
		return err
	}
	names, err := v.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if !c.Bool("json") {
			sayf("%s", name)
		} else if err := printJSON(struct {
			Name string `json:"name"`
		}{name}); err != nil {
			return err
		}
	}
	return nil
}

func vaultRemove(c *cli.Context) error {
	v, err := vaultFor(c, 1, keylessProject)
	if err == nil {
		err = v.Remove(c.Args().First())
	}
	if err == nil {
		sayf("removed %s", c.Args().First())
	}
	return err
}

func vaultRekey(c *cli.Context) error {
	master := os.Getenv(vault.KeyVariable)
	v, err := vaultFor(c, 0, existingProject)
	if err != nil {
		return err
	}
	names, err := v.Names()
	if err != nil {
		return err
	}
	var next string
	if master != "" {
		next, err = readHidden("new master key")
		if err != nil {
			return err
		}
		if _, err := vault.Open("", "", next); err != nil || next == "" {
			return misuse(hint.With(fmt.Errorf("%s is set, so rekey needs the new key on stdin: 32 bytes in base64", vault.KeyVariable),
				"run `openssl rand -base64 32 > new.key`, then `grit vault rekey < new.key`"))
		}
	}
	if err := v.Rekey(next); err != nil {
		return err
	}
	sayf("sealed %s under a new key", counted(len(names), "secret"))
	if master != "" {
		sayf("set %s to it for this project, and restart its servers; other projects still need the old one", vault.KeyVariable)
	} else {
		sayf("the key file keeps the old key, so other projects go on working; rekey each of them to move it off that key")
	}
	return nil
}
