package snap

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func goSource(b *testing.B) *fixture {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	f := newFixture(b, true)
	f.must(err)
	f.must(os.CopyFS(f.root, os.DirFS(strings.TrimSpace(string(root))+"/src")))
	return f
}

func BenchmarkFirstSnapshot(b *testing.B) {
	f := goSource(b)
	for b.Loop() {
		f.remove(".grit")
		f.store = f.open()
		f.begin().Abandon()
	}
}

func BenchmarkOneWrite(b *testing.B) {
	f := goSource(b)
	f.call(func() {})
	const name = "cmd/compile/internal/ssa/edited.go"
	text := strings.Repeat("a line of source code, like many others\n", 100)
	for i := 0; b.Loop(); i++ {
		f.call(func() { f.write(name, fmt.Sprint(i, text)) }, name)
	}
}

// coldCall does what a client's two hooks do, each with a store that knows nothing yet.
func (f *fixture) coldCall(scope Scope, tool func()) {
	first := Open(f.root, Options{Outside: func(string, Result) {}})
	w, err := first.BeginDetached(background, scope)
	f.must(err)
	f.must(first.Close())
	tool()
	second := Open(f.root, Options{})
	w, err = second.Resume(background, w.ID())
	f.must(err)
	f.end(w)
	w.Close()
	f.must(second.Close())
}

func BenchmarkColdCall(b *testing.B) {
	text := strings.Repeat("a line of source code, like many others\n", 100)
	run := func(name string, f *fixture, scope Scope) {
		f.coldCall(f.scope, func() {})
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				f.coldCall(scope, func() { f.write("edited.go", fmt.Sprint(name, i, text)) })
			}
		})
	}
	named, large := Scope{Named: []string{"edited.go"}}, goSource(b)
	run("one path, empty project", newFixture(b, false), named)
	run("one path, Go's source", large, named)
	run("tree, Go's source", large, large.scope)
}
