package cli

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/pathglob"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

func pauseCommand() *cli.Command {
	return &cli.Command{Name: "pause", Usage: "refuse every call in this project, until resume", Action: pause}
}

func resumeCommand() *cli.Command {
	return &cli.Command{Name: "resume", Usage: "end a pause", Action: resume}
}

func pause(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	// Running wrappers go on despite a fault elsewhere in .grit/, so that must not keep them from being stopped.
	p, err := existingProject()
	if err != nil && (p == nil || pathglob.Real(p.Path("state")) != p.Path("state")) {
		return err
	}
	changed, err := p.State.Pause()
	if err != nil {
		return err
	}
	if !changed {
		sayf("%s is already paused", p.Root)
		return nil
	}
	sayf("paused %s: every new call is refused until `grit resume`", p.Root)
	return recordAfter(p, ledger.Record{Name: "pause"})
}

func resume(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	p, err := existingProject()
	if err != nil {
		return err
	}
	store := p.State
	paused, err := store.Paused()
	if err != nil {
		return err
	}
	stillPaused := checkMainWorktree(p)
	if !paused {
		if stillPaused == nil {
			sayf("%s is not paused", p.Root)
		}
		return stillPaused
	}
	if err := p.RecordDecision(ledger.Record{Name: "resume"}); err != nil {
		return err
	}
	if _, err := store.Resume(); err != nil {
		return err
	}
	sayf("resumed %s", p.Root)
	return stillPaused
}

// checkMainWorktree fails if a pause there holds in p. Ending it from here would also resume the other worktrees.
func checkMainWorktree(p *project.Project) error {
	main, err := p.PausedMain()
	if main == "" {
		return err
	}
	return hint.With(errors.New("the main worktree is paused, so every call here is still refused"), "run `grit resume` in %s", main)
}
