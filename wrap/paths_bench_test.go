package wrap_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
	"github.com/grit-mcp/grit/wrap"
)

// BenchmarkManyPaths is a whole call that names many files. Ten times the paths should cost about ten times as much.
func BenchmarkManyPaths(b *testing.B) {
	for _, snapshot := range []string{"tree", "paths"} {
		for _, work := range []string{"nothing", "write"} {
			for _, count := range []int{999, 9999} {
				b.Run(fmt.Sprintf("%s/%s/%d", snapshot, work, count), func(b *testing.B) {
					p := testkit.NewProject(b, fmt.Sprintf("[servers.s.tools.t]\npaths = [\"paths\"]\nsnapshot = %q\n", snapshot))
					b.Setenv("HOME", p.Home)
					var call struct {
						Paths []string `json:"paths"`
					}
					for i := range count {
						call.Paths = append(call.Paths, fmt.Sprintf("src/%d/%d.txt", i%50, i))
					}
					arguments, err := json.Marshal(call)
					p.Must(err)
					gate, err := wrap.Open(wrap.Config{Dir: p.Dir, Server: "s"})
					p.Must(err)
					defer gate.Close()
					for round := 0; b.Loop(); round++ {
						c, err := gate.Authorise(b.Context(), wrap.Request{Tool: "t", Arguments: arguments})
						p.Must(err)
						if work == "write" {
							b.StopTimer()
							for _, path := range call.Paths {
								p.Write(path, fmt.Sprint(round))
							}
							b.StartTimer()
						}
						_, err = gate.Complete(b.Context(), c, wrap.Reply{Result: []byte(`{"content":[]}`)})
						p.Must(err)
					}
				})
			}
		}
	}
}
