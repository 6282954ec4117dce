package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
)

func snapshotsCommand() *cli.Command {
	return &cli.Command{
		Name:  "snapshots",
		Usage: "check or trim the snapshot store",
		Subcommands: []*cli.Command{
			{Name: "verify", Usage: "check every stored object, and that each snapshot is whole", Flags: []cli.Flag{jsonFlag()}, Action: verifySnapshots},
			{Name: "prune", Usage: "remove snapshots past the policy's keep and max_store", Action: pruneSnapshots,
				Flags: []cli.Flag{&cli.StringFlag{Name: "policy", Usage: "take the limits from `FILE`"}, jsonFlag()}},
		},
	}
}

func verifySnapshots(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	defer p.Close()
	health, err := p.Store().Verify(c.Context)
	clearProgress()
	if err != nil {
		return err
	}
	affected := callsOf(p, health.Broken)
	if len(health.Damage)+len(health.Broken) > 0 {
		err = hint.With(fmt.Errorf("the snapshot store is damaged, and %s of %d may not roll back", counted(len(health.Broken), "snapshot"), health.Windows),
			"`grit snapshots prune` clears out the damage, and the next call stores afresh what is still on disk")
	}
	if c.Bool("json") {
		return errors.Join(err, printJSON(struct {
			OK        bool     `json:"ok"`
			Snapshots int      `json:"snapshots"`
			Records   int      `json:"records"`
			Damage    []string `json:"damage"`
			Affected  []string `json:"affected"`
		}{err == nil, health.Windows, health.Records, health.Damage, affected}))
	}
	for _, stretch := range health.Damage {
		sayf("corrupt: %s", stretch)
	}
	for _, id := range affected {
		sayf("call %s needs an object that is missing or corrupt", id)
	}
	if err == nil {
		sayf("ok: %s, %s", counted(health.Windows, "snapshot"), counted(health.Records, "record"))
	}
	return err
}

// callsOf returns the ids of the calls that have these windows, as far as the ledger can tell.
func callsOf(p *project.Project, windows []string) (ids []string) {
	if len(windows) == 0 {
		return nil
	}
	slices.Sort(windows)
	for call, err := range p.Chain().Calls(0) {
		if err != nil {
			notef("cannot name all the calls that are affected: %v", err)
			break
		}
		if _, ok := slices.BinarySearch(windows, call.Window); ok {
			ids = append(ids, call.ID.String())
		}
	}
	return ids
}

func pruneSnapshots(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	// With a broken policy the defaults could remove what it asks to keep.
	pol, err := p.PolicyFrom(c.String("policy"))
	if err != nil {
		return misuse(err)
	}
	defer p.Close()
	pruned, err := p.Store().Prune(c.Context, project.Limits(pol))
	clearProgress()
	if err != nil {
		return err
	}
	excess, err := p.StoreExcess(c.Context, pol)
	if err != nil {
		return err
	}
	if excess != nil {
		notef("%s; %s", excess, excess.Remedy())
	}
	if c.Bool("json") {
		return printJSON(struct {
			Removed int   `json:"removed"`
			Kept    int   `json:"kept"`
			Before  int64 `json:"bytes_before"`
			After   int64 `json:"bytes_after"`
		}(pruned))
	}
	sayf("removed %s and kept %d; the store was %s, and is %s", counted(pruned.Removed, "snapshot"), pruned.Kept, byteSize(pruned.Before), byteSize(pruned.After))
	return nil
}
