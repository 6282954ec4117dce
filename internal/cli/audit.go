package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

func auditCommand() *cli.Command {
	return &cli.Command{
		Name:  "audit",
		Usage: "check, export, send or restart the audit chain",
		Subcommands: []*cli.Command{
			{
				Name: "verify", Usage: "check the project's chain, or the copy in DIR", ArgsUsage: "[DIR]", Action: auditVerify,
				Flags: []cli.Flag{
					&cli.StringSliceFlag{Name: "key", Usage: "prove that the signer has the public key in `FILE`"},
					&cli.StringFlag{Name: "head", Usage: "prove that the earlier head in `FILE` is still in the chain"},
					jsonFlag(),
				},
			},
			{Name: "key", Usage: "print the public key that checks this machine's heads", Action: auditKey, Flags: []cli.Flag{jsonFlag()}},
			{Name: "export", Usage: "copy the chain and a fresh head to DIR", ArgsUsage: "DIR", Action: auditExport},
			auditSendCommand(),
			{Name: "restart", Usage: "set a lost or damaged chain aside, and start a new one", Action: auditRestart},
		},
	}
}

// A verdict is the JSON of `audit verify`.
type verdict struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	*ledger.Report
	NotProved []string `json:"not_proved,omitzero"`
}

func auditVerify(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	trust, err := readTrust(c)
	if err != nil {
		return misuse(err)
	}
	var found *ledger.Report
	if c.Args().Present() {
		found, err = ledger.VerifyCopy(c.Args().First(), trust)
		if errors.Is(err, ledger.ErrNoChain) {
			err = hint.With(err, "give a folder that `grit audit export` made, or a copy of .grit/audit")
		}
	} else {
		var p *project.Project
		p, err = existingProject()
		if err != nil {
			return err
		}
		found, err = ledger.Verify(p.Path(), p.Keys(), trust)
	}
	if errors.Is(err, ledger.ErrBadKey) {
		return misuse(err)
	}
	switch {
	case err != nil && c.Bool("json"):
		return errors.Join(withNoChainHint(err), printJSON(verdict{Error: err.Error()}))
	case err != nil:
		return withNoChainHint(err)
	case c.Bool("json"):
		return printJSON(verdict{OK: true, Report: found, NotProved: notProved(found, trust)})
	}
	sayf("ok: %s, signed up to record %d", counted(int(found.Records), "record"), found.Signed)
	if found.Restarted {
		sayf("restarted: this chain replaces an earlier one, and says nothing of its records")
	}
	if found.Vanished != "" {
		sayf("vanished: %s", found.Vanished)
	}
	if found.Torn > 0 {
		sayf("torn: a crash left %s unfinished", counted(found.Torn, "line"))
	}
	for _, r := range found.Unsigned {
		sayf("unsigned: records %d to %d were not signed by the process that wrote them", r.From, r.To)
	}
	for _, claim := range notProved(found, trust) {
		sayf("not proved: %s", claim)
	}
	return nil
}

func withNoChainHint(err error) error {
	if errors.Is(err, ledger.ErrNoChain) && hint.Of(err) == "" {
		return hint.With(err, "a chain begins with a project's first `grit run`; choose another project with -C")
	}
	return err
}

func readTrust(c *cli.Context) (trust ledger.Trust, err error) {
	read := func(flag, path string) ([]byte, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read --%s: %w", flag, err)
		}
		defer f.Close()
		return io.ReadAll(io.LimitReader(f, 4096)) // more than any key or head
	}
	for _, path := range c.StringSlice("key") {
		key, err := read("key", path)
		if err != nil {
			return trust, hint.With(err, "give a file made by `grit audit key > FILE`")
		}
		trust.Keys = append(trust.Keys, string(key))
	}
	if c.IsSet("head") {
		trust.Head, err = read("head", c.String("head"))
	}
	return trust, hint.With(err, "give a saved copy of .grit/audit/head, or a head that `grit audit send` sent")
}

func notProved(r *ledger.Report, trust ledger.Trust) []string {
	claims := []string{}
	switch {
	case trust.Keys != nil:
	case r.OwnKey:
		claims = append(claims, "who signed, beyond that it is the key now on this machine; pass --key with a copy kept elsewhere")
	default:
		claims = append(claims, "who signed; pass --key for "+strings.Join(r.Signers, " and "))
	}
	switch {
	case trust.Head != nil:
	case r.Witnessed:
		claims = append(claims, "that the chain was not cut back along with this machine's copy of its head; pass --head with one kept elsewhere")
	default:
		claims = append(claims, "that the chain was not cut back to an older head; pass --head with one saved earlier")
	}
	return claims
}

func auditKey(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, err := project.Existing(".", projectOptions()) // the key is the same for every project
	if err != nil {
		return misuse(err)
	}
	key, err := ledger.PublicKey(p.Keys())
	if err != nil {
		return misuse(err)
	}
	if c.Bool("json") {
		return printJSON(struct {
			Key string `json:"key"`
		}{key})
	}
	sayf("%s", key)
	return nil
}

func auditExport(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	if err := ledger.Export(p.Path(), p.Keys(), c.Args().First()); err != nil {
		return withNoChainHint(err)
	}
	sayf("exported the chain and its head to %s", c.Args().First())
	return nil
}

func auditRestart(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	if !p.Personal {
		if err := p.Prepare(); err != nil {
			return misuse(err)
		}
	}
	aside, err := ledger.Restart(p.Path(), p.Keys())
	if aside != "" {
		sayf("set the old chain aside in %s", aside)
	}
	if err != nil {
		return withNoChainHint(err)
	}
	sayf("started a new chain")
	return nil
}
