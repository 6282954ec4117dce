package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/fatih/color"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

// A statusError sets the exit status. Any other error is a failed check: 1.
type statusError struct {
	status int
	err    error // nil if all has been said
}

func (e *statusError) Error() string { return fmt.Sprint(e.err) }
func (e *statusError) Unwrap() error { return e.err }

// exit ends the command with this status, and no further message.
func exit(status int) error { return &statusError{status: status} }

// misuse marks err, which may be nil, as wrong usage or configuration.
func misuse(err error) error {
	if err == nil {
		return nil
	}
	return &statusError{2, err}
}

// report prints err with its hint, and returns the exit status.
func report(err error) int {
	if err == nil {
		return 0
	}
	status := 1
	if e, ok := errors.AsType[*statusError](err); ok {
		status = e.status
		if e.err == nil {
			return status
		}
	}
	notef("%v", err)
	if advice := hint.Of(err); advice != "" {
		fmt.Fprintln(os.Stderr, "hint:", text.Escape(advice))
	}
	return status
}

// notef says something beside a command's output, on stderr, as one escaped line.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "grit:", text.Escape(fmt.Sprintf(format, args...)))
}

// sayf prints one escaped line of a command's output.
func sayf(format string, args ...any) { fmt.Println(text.Escape(fmt.Sprintf(format, args...))) }

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// printJSON prints v as one line of JSON. Characters that a terminal would act
// on are written as escapes, which decode to the same text.
func printJSON[T any](v T) error { return writeJSON(os.Stdout, v) }

func writeJSON[T any](w io.Writer, v T) error {
	line, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, text.EscapeJSON(string(line)))
	return err
}

// printDiff prints the change from before to after as a coloured, escaped, unified diff.
func printDiff(beforeName, afterName, before, after string) {
	for line := range strings.Lines(udiff.Unified(text.Escape(beforeName), text.Escape(afterName), before, after)) {
		printDiffLine(text.Escape(strings.TrimSuffix(line, "\n")))
	}
}

// printDiffLine colours a line that has been escaped.
func printDiffLine(line string) {
	switch {
	case strings.HasPrefix(line, "@@"):
		line = color.CyanString("%s", line)
	case strings.HasPrefix(line, "+"):
		line = color.GreenString("%s", line)
	case strings.HasPrefix(line, "-"):
		line = color.RedString("%s", line)
	}
	fmt.Println(line)
}

func yesFlag() cli.Flag { return &cli.BoolFlag{Name: "yes", Usage: "do not ask first"} }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// confirm asks a yes-or-no question, unless --yes has answered it.
func confirm(c *cli.Context, question string) (bool, error) {
	if c.Bool("yes") {
		return true, nil
	}
	if !isTerminal(os.Stdin) {
		return false, misuse(hint.With(errors.New("there is no terminal to ask on"), "pass --yes to go ahead"))
	}
	return askYesOrNo(question), nil
}

func askYesOrNo(question string) bool {
	answer := strings.ToLower(ask(question + " [y/N]"))
	return answer == "y" || answer == "yes"
}

// ask returns one line from the terminal. The end of input is an empty answer.
func ask(question string) string {
	fmt.Fprintf(os.Stderr, "%s ", text.Escape(question))
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return strings.TrimSpace(answer)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

func someOf(paths []string) string {
	const most = 10
	if len(paths) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}

func byteSize(n int64) string {
	if n < 1<<20 {
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}
