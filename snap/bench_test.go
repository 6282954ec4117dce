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
