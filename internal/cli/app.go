// Package cli is grit's command line: one file for each command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// Main runs the command line, and returns the exit status.
func Main(args []string) int {
	app := newApp()
	args, err := flagsFirst(app, args)
	if err == nil {
		err = app.Run(args)
	}
	return report(err)
}

func newApp() *cli.App {
	app := &cli.App{
		Name:                      "grit",
		Usage:                     "guard what an agent does in a project, and undo it",
		Version:                   version(),
		EnableBashCompletion:      true,
		DisableSliceFlagSeparator: true,
		Flags:                     []cli.Flag{&cli.StringFlag{Name: "C", Usage: "change to `DIR` first"}},
		Before:                    changeDirectory,
		Action:                    needCommand,
		OnUsageError:              usageError,
		ExitErrHandler:            func(*cli.Context, error) {},
		Commands: []*cli.Command{
			runCommand(), hookCommand(), demoCommand(), initCommand(), installCommand(), uninstallCommand(),
			callCommand(), explainCommand(), logCommand(), showCommand(), diffCommand(),
			undoCommand(), redoCommand(), rollbackCommand(), reportCommand(), recheckCommand(),
			auditCommand(), snapshotsCommand(), vaultCommand(), approveCommand(), rejectCommand(),
			pauseCommand(), resumeCommand(), monitorCommand(), taintCommand(), tokenCommand(), trustCommand(),
			loginCommand(), logoutCommand(),
			statusCommand(), doctorCommand(), completionCommand(),
		},
	}
	finish(app.Commands)
	return app
}

// finish gives every command the same help, handling of wrong usage, and check of who runs it.
func finish(commands []*cli.Command) {
	for _, c := range commands {
		c.OnUsageError, c.Before = usageError, checkPerson
		c.HideHelpCommand = true // "help" may be a path, a tool or a secret's name
		if c.Action == nil {
			c.Action = needCommand
		}
		for _, flag := range c.Flags {
			if toggle, ok := flag.(*cli.BoolFlag); ok {
				toggle.DisableDefaultText = true
			}
		}
		finish(c.Subcommands)
	}
}

func changeDirectory(c *cli.Context) error {
	if dir := c.String("C"); dir != "" {
		if err := os.Chdir(dir); err != nil {
			return misuse(hint.With(err, "give -C a folder that exists"))
		}
	}
	return nil
}

func needCommand(c *cli.Context) error {
	if !c.Args().Present() {
		_ = cli.ShowSubcommandHelp(c) // the status is 2 either way
		return exit(2)
	}
	return usagef(c, "unknown command %q", c.Args().First())
}

func usageError(c *cli.Context, err error, _ bool) error { return usagef(c, "%v", err) }

// usagef reports wrong usage of the command in c.
func usagef(c *cli.Context, format string, args ...any) error {
	return misuse(hint.With(fmt.Errorf(format, args...), "see `%s --help`", c.Command.HelpName))
}

// wantArgs checks that the command has from least to most arguments.
func wantArgs(c *cli.Context, least, most int) error {
	switch n := c.NArg(); {
	case n < least:
		return usagef(c, "usage: %s %s", c.Command.HelpName, c.Command.ArgsUsage)
	case n > most:
		return usagef(c, "unexpected argument %q", c.Args().Get(most))
	}
	return nil
}

// splitCommand divides the arguments at "--": grit's own, and a server's command.
func splitCommand(c *cli.Context) (own, command []string) {
	args := c.Args().Slice()
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

// flagsFirst reorders args so that flags work anywhere before "--": the flag
// parser stops at a command's first argument. For a command whose usage has
// "-- CMD", the "--" stays among the arguments, for splitCommand.
func flagsFirst(app *cli.App, args []string) ([]string, error) {
	if args[len(args)-1] == "--generate-bash-completion" && !slices.Contains(args, "--") {
		return args, nil
	}
	var global, names, flags, operands []string
	command := &cli.Command{Subcommands: app.Commands}
	for i := 1; i < len(args); i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case arg == "--":
			if !strings.Contains(command.ArgsUsage, "-- ") {
				i++
			}
			operands, i = append(operands, args[i:]...), len(args)
		case len(arg) < 2 || arg[0] != '-':
			if sub := command.Command(arg); sub != nil && operands == nil {
				command, names = sub, append(names, arg)
			} else {
				operands = append(operands, arg)
			}
		default:
			flag := []string{arg}
			if !hasValue && (name == "C" || takesValue(command, name)) {
				i++
				if i == len(args) {
					return nil, misuse(errors.New(arg + " needs a value"))
				}
				flag = append(flag, args[i])
			}
			// --tools GLOB… takes every word up to the next flag.
			for name == "tools" && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++
				flag = append(flag, "--tools", args[i])
			}
			if name == "C" {
				global = append(global, flag...)
			} else {
				flags = append(flags, flag...)
			}
		}
	}
	app.EnableBashCompletion = false // a server's own last argument is not a request to grit
	if operands != nil {
		flags = append(flags, "--")
	}
	return slices.Concat(args[:1], global, names, flags, operands), nil
}

func takesValue(c *cli.Command, name string) bool {
	return slices.ContainsFunc(c.Flags, func(f cli.Flag) bool {
		doc, ok := f.(cli.DocGenerationFlag)
		return ok && doc.TakesValue() && slices.Contains(f.Names(), name)
	})
}
