package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/history/patch"
	"github.com/urfave/cli/v2"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", Usage: "show what calls changed; by default, what undo would take back", ArgsUsage: "[RANGE] [-- PATH…]",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "stat", Usage: "only count the changed lines of each file"}, sinceFlag()},
		Action: showDiff,
	}
}

func showDiff(c *cli.Context) error {
	p, clearProgress, err := snapshotProject()
	if err != nil {
		return err
	}
	defer p.Close()
	mask, err := history.NewMask(p, p.InsideGuardedCall())
	if err != nil {
		return fmt.Errorf("cannot show the diff: %w", err)
	}
	choice, err := readChoice(c, p, mask.Text)
	if err != nil {
		return err
	}
	diff, err := history.NewDiff(c.Context, p, choice)
	clearProgress()
	if errors.Is(err, history.ErrNothing) {
		notef("%v, and so no diff", err)
		return nil
	}
	if err != nil {
		return err
	}

	out := openPager(true)
	printer := &diffPrinter{out: out, stat: c.Bool("stat"), terminal: isTerminal(os.Stdout)}
	for file, fileErr := range diff.Files(mask) {
		err = fileErr
		if err == nil {
			err = printer.print(file)
		}
		if err != nil {
			break
		}
	}
	printer.printStat()
	if err := out.close(err); err != nil {
		return err
	}

	notePaths := func(format string, paths []string) {
		if len(paths) > 0 {
			notef(format, mask.Text(someOf(paths)))
		}
	}
	if choice.Range.IsZero() {
		notePaths("left out, as something else may have changed them: %s", diff.Uncertain)
	} else {
		notePaths("something else may have made the changes to %s", diff.Uncertain)
	}
	notePaths("left out, as they are undone already: changes to %s", diff.Undone)
	notePaths("a secret follows a change in %s, so `git apply` needs --unidiff-zero", printer.lackContext)
	if len(printer.inexact) > 0 {
		return hint.With(fmt.Errorf("this diff is not exact, as it masks a secret or lacks a file that is too large: %s", someOf(printer.inexact)),
			"do not apply it; `grit undo` takes back the real changes")
	}
	return nil
}

type diffPrinter struct {
	out            io.Writer
	stat, terminal bool

	rows                 []statRow
	inexact, lackContext []string
}

// A statRow is one file in `diff --stat`.
type statRow struct {
	path           string
	added, removed int
	binary         string // its sizes, if it has no lines
}

func (p *diffPrinter) print(f *patch.File) (err error) {
	switch {
	case p.stat:
		p.count(f)
		return nil
	case p.terminal:
		_, err = io.WriteString(p.out, f.Display())
	default:
		_, err = io.WriteString(p.out, f.Patch())
	}
	if !f.Whole() {
		p.inexact = append(p.inexact, f.Path)
	} else if !p.terminal && f.LacksContext() {
		p.lackContext = append(p.lackContext, f.Path)
	}
	return err
}

func (p *diffPrinter) count(f *patch.File) {
	path := text.Escape(f.Path)
	if len(p.rows) == 0 || p.rows[len(p.rows)-1].path != path {
		p.rows = append(p.rows, statRow{path: path})
	}
	row := &p.rows[len(p.rows)-1]
	row.added += f.Added
	row.removed += f.Removed
	if f.Binary {
		row.binary = fmt.Sprintf("Bin %d -> %d bytes", f.Before.Size, f.After.Size)
	}
}

func (p *diffPrinter) printStat() {
	if len(p.rows) == 0 {
		return
	}
	const longestBar = 40
	var width, most, added, removed int
	for _, row := range p.rows {
		width, most = max(width, utf8.RuneCountInString(row.path)), max(most, row.added+row.removed)
		added, removed = added+row.added, removed+row.removed
	}
	bar := func(sign string, lines int) string {
		if most > longestBar {
			lines = (lines*longestBar + most - 1) / most
		}
		return strings.Repeat(sign, lines)
	}
	for _, row := range p.rows {
		figures := row.binary
		if figures == "" {
			figures = fmt.Sprintf("%*d %s%s", len(fmt.Sprint(most)), row.added+row.removed, color.GreenString(bar("+", row.added)), color.RedString(bar("-", row.removed)))
		}
		fmt.Fprintf(p.out, " %-*s | %s\n", min(width, 60), row.path, strings.TrimRight(figures, " "))
	}
	fmt.Fprintf(p.out, " %s changed, %s(+), %s(-)\n", counted(len(p.rows), "file"), counted(added, "insertion"), counted(removed, "deletion"))
}
