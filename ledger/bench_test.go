package ledger

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func typicalCall(f *fixture, l *Ledger, result []byte) {
	id, err := l.Append(&Record{Kind: KindCall, Agent: "default", Server: "filesystem", Tool: "read_text_file", Decision: DecisionAllowed,
		Rule: ".grit/policy.toml:4", Class: "filesystem:read", Policy: digest{}.String(), Arguments: Cut([]byte(`{"path":"/home/user/project/main.go"}`))})
	if err == nil {
		_, err = l.Append(&Record{Kind: KindResult, Ref: id, Outcome: OK, Duration: time.Millisecond, Result: Cut(result)})
	}
	if err != nil {
		f.Fatal(err)
	}
}

func typicalResult() []byte {
	return []byte(`{"content":[{"type":"text","text":"` + strings.Repeat(`\tif err != nil {\n\t\treturn err\n\t}\n`, 5) + `"}]}`)
}

// BenchmarkCall is the two appends of one call, from one writer or two in turn.
func BenchmarkCall(b *testing.B) {
	for writers := 1; writers <= 2; writers++ {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			f, result := newFixture(b), typicalResult()
			ledgers := []*Ledger{f.open(), f.open()}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				typicalCall(f, ledgers[i%writers], result)
			}
		})
	}
}

// BenchmarkChain has one write, and then only reads: the worst case for "last".
func BenchmarkChain(b *testing.B) {
	for _, records := range []int{10, 1_000_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			f, result := newFixture(b), typicalResult()
			l := f.open()
			f.call(l, created("a"))
			for range records/2 - 1 {
				typicalCall(f, l, result)
			}
			f.must(l.Close())
			segments, _ := filepath.Glob(filepath.Join(f.audit(), "*.jsonl"))
			run := func(name string, do func()) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						do()
					}
				})
			}
			run("open", func() { f.open().Close() })
			run("quick", func() { f.quickly(Record{Kind: KindEvent}) })
			run("find", func() { f.find(ID(records/2 | 1).String()) })
			run("last", func() { f.find("last") })
			run("verify", func() { f.verify() })
			run("sha256sum", func() { f.must(exec.Command("sha256sum", segments...).Run()) })
		})
	}
}
