package wrap_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/grit-mcp/grit/wrap"
)

// A held call may pass once a person has approved it; a denied one never will.
func ExampleRefusal_Held() {
	dir, cleanUp := exampleProject(`version = 1

[servers.ops.tools]
deploy = { action = "approve" }
destroy = { action = "deny" }
`)
	defer cleanUp()
	gate, err := wrap.Open(wrap.Config{Dir: dir, Server: "ops"})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	for _, tool := range []string{"deploy", "destroy"} {
		_, err := gate.Authorise(context.Background(), wrap.Request{Tool: tool})
		if refusal, ok := errors.AsType[*wrap.Refusal](err); ok {
			fmt.Printf("%s: held is %t; %s\n", tool, refusal.Held(), refusal.Hint())
		}
	}
	// Output:
	// deploy: held is true; a person can run `grit approve 1`; then make the same call again, within 15 minutes
	// destroy: held is false; to allow it, set that entry's action to "allow" or "approve"
}

// A host shows the agent only the tools that it may call.
func ExampleGate_ListTools() {
	dir, cleanUp := exampleProject(`version = 1

[servers.notes.tools.read]
mutates = false
`)
	defer cleanUp()
	gate, err := wrap.Open(wrap.Config{Dir: dir, Server: "notes"})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	shown, err := gate.ListTools([]byte(`{"tools":[{"name":"read"},{"name":"erase"}]}`))
	fmt.Println(string(shown), err)
	// Output: {"tools":[{"name":"read"}]} <nil>
}

// A service keeps its keys in a folder of its own, and not in a home folder.
func ExampleConfig_keyDir() {
	dir, cleanUp := exampleProject("version = 1\n")
	defer cleanUp()
	keys := filepath.Join(dir, "..", "keys")
	gate, err := wrap.Open(wrap.Config{Dir: dir, Server: "notes", KeyDir: keys})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	_, own := os.Stat(filepath.Join(keys, "audit.key"))
	_, usual := os.Stat(filepath.Join(os.Getenv("HOME"), ".config", "grit"))
	fmt.Println("in the chosen folder:", own == nil)
	fmt.Println("in the home folder:", usual == nil)
	// Output:
	// in the chosen folder: true
	// in the home folder: false
}

// Cancelling the context ends the server, though the client is still connected.
func ExampleRunContext() {
	dir, cleanUp := exampleProject("version = 1\n")
	defer cleanUp()
	stdin, client := io.Pipe()
	defer client.Close()

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		// The write returns once grit has started the server, and is reading.
		fmt.Fprintln(client, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		cancel()
	}()
	config := wrap.Config{Dir: dir, Server: "idle", Command: []string{"sleep", "3600"}}
	status, err := wrap.RunContext(ctx, config, stdin, io.Discard, os.Stderr)
	fmt.Println(status, err) // a shell's status for SIGTERM
	// Output: 143 <nil>
}
