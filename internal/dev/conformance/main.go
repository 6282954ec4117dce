// Conformance runs each client scenario of the official suite with go-sdk's own
// client, and with a client behind grit. It fails if grit fails one that go-sdk
// passes. It is run as:
//
//	make conformance ARGS="[SCENARIO]..."
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"golang.org/x/sync/errgroup"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

const suite = "internal/dev/conformance/node_modules/.bin/conformance"

func main() {
	grit := flag.String("grit", "bin/grit", "the `program` to test")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*grit, flag.Args()); err != nil {
		log.Fatal("conformance: ", err)
	}
}

func run(grit string, scenarios []string) error {
	grit, err := filepath.Abs(grit)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "grit-conformance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := testkit.Build(dir, "./internal/dev/conformance/client", "github.com/modelcontextprotocol/go-sdk/conformance/everything-client"); err != nil {
		return err
	}
	if len(scenarios) == 0 {
		scenarios, err = listScenarios()
		if err != nil {
			return err
		}
	}

	var bySDK, byGrit, behind int
	for _, scenario := range scenarios {
		var sdk errgroup.Group
		sdk.Go(func() error { return try(scenario, filepath.Join(dir, "everything-client")) })
		gritErr := try(scenario, filepath.Join(dir, "client")+" "+grit)
		sdkErr := sdk.Wait()
		fmt.Printf("%-45s go-sdk %s  grit %s\n", scenario, verdict(sdkErr, &bySDK), verdict(gritErr, &byGrit))
		if sdkErr == nil && gritErr != nil {
			behind++
			fmt.Println(gritErr)
		}
	}
	fmt.Printf("of %d scenarios, go-sdk's client passes %d, and grit %d\n", len(scenarios), bySDK, byGrit)
	switch {
	case bySDK == 0:
		return errors.New("go-sdk's client passes none, so there is nothing to compare")
	case behind > 0:
		return fmt.Errorf("grit fails %d that go-sdk's client passes", behind)
	}
	return nil
}

func verdict(err error, passes *int) string {
	if err != nil {
		return "FAIL"
	}
	*passes++
	return "pass"
}

func listScenarios() (names []string, err error) {
	out, err := exec.Command(suite, "list", "--client").Output()
	for _, match := range regexp.MustCompile(`(?m)^  - (\S+)`).FindAllSubmatch(out, -1) {
		names = append(names, string(match[1]))
	}
	return names, err
}

// try takes the suite's exit status for its verdict.
func try(scenario, client string) error {
	out, err := exec.Command(suite, "client", "--scenario", scenario, "--command", client).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
