package cli

import (
	"embed"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
)

// The scripts ask `grit completion words` what fits. They do not rerun the typed
// line with a flag at its end, as the library's do: after "--" that would start
// the server.
//
//go:embed completion/grit.*
var completionScripts embed.FS

func completionCommand() *cli.Command {
	command := &cli.Command{Name: "completion", Usage: "print the completion script for a shell"}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		command.Subcommands = append(command.Subcommands, &cli.Command{
			Name:  shell,
			Usage: "print the completion script for " + shell,
			Action: func(c *cli.Context) error {
				if err := wantArgs(c, 0, 0); err != nil {
					return err
				}
				script, err := completionScripts.ReadFile("completion/grit." + shell)
				if err == nil {
					_, err = os.Stdout.Write(script)
				}
				return err
			},
		})
	}
	command.Subcommands = append(command.Subcommands, &cli.Command{Name: "words", Hidden: true, Action: completeWords})
	return command
}

// completeWords takes the words after "grit", up to the one being typed. It
// prints what the shell should offer: "files", "folders", "programs", or "words"
// and then a line for each, with a tab before its description.
func completeWords(c *cli.Context) error {
	words := c.Args().Slice()
	if len(words) == 0 {
		return nil
	}
	typed, current := words[:len(words)-1], words[len(words)-1]
	command := &cli.Command{Subcommands: c.App.Commands, Flags: c.App.Flags}
	kind, dir, operands := "", ".", 0
	for i, word := range typed {
		last := i == len(typed)-1
		switch sub := command.Command(word); {
		case kind != "":
			kind = "files"
		case word == "--" && takesRange(command):
			kind = "files"
		case word == "--":
			kind = "programs"
		case last && word == "-C":
			kind = "folders"
		case i > 0 && typed[i-1] == "-C":
			dir = word
		case last && word == "--outcome":
			kind = "words\n" + strings.Join(outcomeNames(), "\n")
		case last && strings.HasPrefix(word, "-") && takesValue(command, strings.TrimLeft(word, "-")):
			kind = "files"
		case sub != nil && word != "help":
			command = sub
		case !strings.HasPrefix(word, "-"):
			operands++
		}
	}
	switch {
	case kind != "":
		fmt.Println(kind)
	case strings.HasPrefix(current, "-"):
		fmt.Println("words")
		for _, flag := range command.VisibleFlags() {
			name := "-" + flag.Names()[0]
			if len(name) > 2 {
				name = "-" + name
			}
			fmt.Printf("%s\t%s\n", name, strings.ReplaceAll(flag.(cli.DocGenerationFlag).GetUsage(), "`", ""))
		}
	case len(command.Subcommands) > 0:
		fmt.Println("words")
		for _, sub := range command.VisibleCommands() {
			fmt.Printf("%s\t%s\n", sub.Name, sub.Usage)
		}
	case operands == 0 && takesEntry(command):
		completeIDs(command, dir, current)
	default:
		fmt.Println("files")
	}
	return nil
}
