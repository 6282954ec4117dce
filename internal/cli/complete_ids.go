package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/history"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/ledger"
)

func takesRange(command *cli.Command) bool { return strings.HasPrefix(command.ArgsUsage, "[RANGE]") }

func takesEntry(command *cli.Command) bool {
	return takesRange(command) || command.Name == "show" || command.Name == "rollback"
}

// completeIDs offers the newest ids that fit a command, each with what it stands for. After "A.." it offers the end of the range.
func completeIDs(command *cli.Command, dir, current string) {
	const most, searched = 30, 2000
	fmt.Println("words")
	p, err := project.Existing(dir, projectOptions())
	if err != nil { // a shell has no place for an error
		return
	}
	mask, _ := p.DisplayMask()
	start := ""
	if first, _, isSpan := strings.Cut(current, ".."); isSpan {
		start = first + ".."
	}
	offered, seen := 0, 0
	for entry, err := range p.Chain().Newest() {
		if err != nil || offered == most || seen == searched {
			return
		}
		seen++
		id, description := start+entry.ID.String(), history.Title(entry)+" "+mask(history.Summary(entry))
		fits := len(entry.Changes) > 0 || command.Name == "show"
		if entry.Kind == ledger.KindPrompt {
			fits, description = takesRange(command), promptLabel(entry, mask)
		}
		if fits && strings.HasPrefix(id, current) {
			offered++
			fmt.Printf("%s\t%s\n", id, text.Escape(text.Clip(oneLine(description), 80)))
		}
	}
}
