// Bench makes the measurements in grit-performance(7). It is run as:
//
//	make bench ARGS="[-wrapper 'COMMAND PREFIX'] [calls] [memory] [remote] [history] [send] [start] [undo] [timeline] [hooks] [month] [deletion] [alarms] [recall] [scan] [commands]"
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/grit-mcp/grit/internal/dev/bench/alarms"
	"github.com/grit-mcp/grit/internal/dev/bench/commands"
	"github.com/grit-mcp/grit/internal/dev/bench/undo"
	"github.com/grit-mcp/grit/internal/dev/bench/wire"
	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func main() {
	grit := flag.String("grit", "bin/grit", "the `program` to measure")
	wrapper := flag.String("wrapper", "", "also time round trips through this command `prefix`, split at spaces")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*grit, flag.Args(), strings.Fields(*wrapper)); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(grit string, names, wrapper []string) error {
	grit, err := filepath.Abs(grit)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "grit-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	os.Setenv("CGO_ENABLED", "0") // as grit is built, so that the relay starts as fast
	if err := testkit.Build(dir, "./internal/dev/bench/peer"); err != nil {
		return err
	}
	b, err := wire.New(os.Stdout, dir, grit, filepath.Join(dir, "peer"), wrapper)
	if err != nil {
		return err
	}
	parts := map[string]func() error{
		"calls": b.RoundTrips, "layers": b.Layers, "memory": b.Memory, "remote": b.Remote, "history": b.History, "send": b.Send, "start": b.Start,
		"timeline": func() error { return undo.Timeline(os.Stdout, grit) },
		"undo":     func() error { return undo.Run(os.Stdout, grit) },
		"deletion": func() error { return undo.Deletion(os.Stdout, grit) },
		"hooks":    func() error { return undo.Hooks(os.Stdout, grit) },
		"month":    func() error { return undo.Month(os.Stdout, grit) },
		"alarms":   func() error { return alarms.Run(os.Stdout, "internal/dev/interop/node_modules", ".tools") },
		"recall":   func() error { return alarms.Recall(os.Stdout, ".tools") },
		"scan":     func() error { return alarms.Speed(os.Stdout) },
		"commands": func() error { return commands.Run(os.Stdout, dir, "internal/dev/interop/node_modules") },
	}
	if len(names) == 0 { // start needs another program, and month takes half an hour
		names = []string{"calls", "layers", "memory", "remote", "history", "send", "undo", "timeline", "hooks", "deletion", "alarms", "recall", "scan", "commands"}
	}
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, name := range names {
		if parts[name] == nil {
			return fmt.Errorf("there is no part named %q", name)
		}
		if err := parts[name](); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
