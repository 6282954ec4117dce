package wrap_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/grit-mcp/grit/wrap"
)

// A Go program guards a tool of its own by running it between Authorise and Complete.
func Example() {
	dir, cleanUp := exampleProject(`version = 1

[servers.notes.tools.save]
paths = ["path"]
allow = ["notes"]
`)
	defer cleanUp()

	gate, err := wrap.Open(wrap.Config{Dir: dir, Server: "notes"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer gate.Close()

	ctx := context.Background()
	for _, arguments := range []string{
		`{"path": "notes/today.txt", "text": "buy milk"}`,
		`{"path": "main.go", "text": "oops"}`,
	} {
		var result []byte
		call, err := gate.Authorise(ctx, wrap.Request{Tool: "save", Arguments: []byte(arguments)})
		if err == nil {
			result, err = gate.Complete(ctx, call, save(call.Arguments))
		}
		if refusal, ok := errors.AsType[*wrap.Refusal](err); ok {
			fmt.Println("refused at step", refusal.Step) // the agent would get refusal.Result()
			continue
		}
		fmt.Println(string(result))
	}
	// Output:
	// {"content":[{"type":"text","text":"saved"}]}
	// refused at step path
}

// save is the tool. It gets the arguments that the gate checked, in which the path is absolute.
func save(arguments []byte) wrap.Reply {
	var note struct{ Path, Text string }
	if err := json.Unmarshal(arguments, &note); err != nil {
		return wrap.Reply{Err: err}
	}
	if err := os.WriteFile(note.Path, []byte(note.Text), 0o644); err != nil {
		return wrap.Reply{Err: err}
	}
	return wrap.Reply{Result: []byte(`{"content":[{"type":"text","text":"saved"}]}`)}
}

// exampleProject makes a temporary project, and a home folder for its keys.
func exampleProject(policy string) (dir string, cleanUp func()) {
	home, err := os.MkdirTemp("", "grit-example-")
	dir = filepath.Join(home, "project")
	err = errors.Join(err, os.MkdirAll(filepath.Join(dir, ".grit"), 0o700), os.Mkdir(filepath.Join(dir, "notes"), 0o755),
		os.WriteFile(filepath.Join(dir, ".grit", "policy.toml"), []byte(policy), 0o644))
	if err != nil {
		log.Fatal(err)
	}
	realHome := os.Getenv("HOME")
	os.Setenv("HOME", home)
	return dir, func() {
		os.Setenv("HOME", realHome)
		os.RemoveAll(home)
	}
}
