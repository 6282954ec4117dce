// Bench makes the measurements in grit-performance(7). Run it from the root of the checkout:
//
//	go run ./internal/bench [-wrapper 'COMMAND PREFIX'] [calls] [memory] [history] [undo] [alarms]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/grit-mcp/grit/internal/bench/alarms"
	"github.com/grit-mcp/grit/internal/bench/wire"
	"github.com/grit-mcp/grit/internal/testkit"
)

func main() {
	wrapper := flag.String("wrapper", "", "also time round trips through this command `prefix`, split at spaces")
	flag.Parse()
	log.SetFlags(0)
	if err := run(flag.Args(), strings.Fields(*wrapper)); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(names, wrapper []string) error {
	dir, err := os.MkdirTemp("", "grit-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	os.Setenv("CGO_ENABLED", "0") // as grit is released
	if err := testkit.Build(dir, ".", "./internal/bench/peer"); err != nil {
		return err
	}
	grit := filepath.Join(dir, "grit")
	b, err := wire.New(os.Stdout, dir, grit, filepath.Join(dir, "peer"), wrapper)
	if err != nil {
		return err
	}
	parts := map[string]func() error{
		"calls": b.RoundTrips, "memory": b.Memory, "history": b.History,
		"alarms": func() error { return alarms.Run(os.Stdout, "internal/interop/node_modules") },
	}
	if len(names) == 0 {
		names = []string{"calls", "memory", "history", "undo", "alarms"}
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
