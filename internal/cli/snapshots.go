package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/scan"
	"github.com/grit-mcp/grit/internal/state"
	"github.com/grit-mcp/grit/internal/undo"
	"github.com/grit-mcp/grit/ledger"
	"github.com/grit-mcp/grit/policy"
	"github.com/grit-mcp/grit/snap"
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

// snapshotStore opens the store for a command, which calls clearProgress before it
// prints. It records what the store finds out about killed calls.
func snapshotStore(p project.Project) (store *snap.Store, clearProgress func()) {
	next, shown := time.Now().Add(300*time.Millisecond), false
	options := snap.Options{Private: []string{p.Keys()}, Amended: func(window string, found snap.Result) {
		l, err := ledger.Open(p.Path(), p.Keys())
		if err == nil {
			_, err = l.Append(&ledger.Record{Kind: ledger.KindChanges, Window: window, Changes: undo.Changes(hideInPaths(p, found.Changes))})
			err = errors.Join(err, l.Close())
		}
		if err != nil {
			notef("%v", err)
		}
	}}
	if isTerminal(os.Stderr) {
		options.Progress = func(task string, done, total int64) {
			if now := time.Now(); now.After(next) && total > 0 {
				next, shown = now.Add(100*time.Millisecond), true
				fmt.Fprintf(os.Stderr, "\r\x1b[K%s: %d%%", task, done*100/total)
			}
		}
	}
	return snap.Open(p.Root, options), func() {
		if shown {
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		}
	}
}

// hideInPaths masks the vault's values in the names of changed files, as the gate does for the ledger.
func hideInPaths(p project.Project, changes []snap.Change) []snap.Change {
	scanner := scan.New(func() string {
		tag, _ := state.Open(p.Path("state")).Tag() // text is masked without it too
		return tag
	})
	_ = handOutVault(p, scanner) // an undo must not wait for a key
	changes = slices.Clone(changes)
	for i, c := range changes {
		changes[i].Path = string(scanner.Text([]byte(c.Path), scan.Levels{}).Forward)
	}
	return changes
}

func verifySnapshots(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	store, clearProgress := snapshotStore(p)
	defer store.Close()
	health, err := store.Verify(c.Context)
	if clearProgress(); err != nil {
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
func callsOf(p project.Project, windows []string) (ids []string) {
	if len(windows) == 0 {
		return nil
	}
	slices.Sort(windows)
	for call, err := range ledger.Calls(p.Path(), 0) {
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
	p, err := existingProject()
	if err != nil {
		return err
	}
	// With a broken policy the defaults could remove what it asks to keep.
	pol, err := policy.Load(policy.Options{Root: p.Root, Home: p.Home, Personal: p.Personal, File: c.String("policy")})
	if err != nil {
		return misuse(err)
	}
	store, clearProgress := snapshotStore(p)
	defer store.Close()
	pruned, err := store.Prune(c.Context, undo.Limits(pol))
	if clearProgress(); err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(struct {
			Removed int   `json:"removed"`
			Kept    int   `json:"kept"`
			Before  int64 `json:"bytes_before"`
			After   int64 `json:"bytes_after"`
		}(pruned))
	}
	sayf("removed %s and kept %d; the store was %s, and is %s", counted(pruned.Removed, "snapshot"), pruned.Kept, statusSize(pruned.Before), statusSize(pruned.After))
	return nil
}
