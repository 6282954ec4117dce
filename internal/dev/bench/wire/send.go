package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/dev/recorder"
	"github.com/grit-mcp/grit/ledger"
)

// Send compares `audit send` of a whole ledger, to a receiver that discards it, with `log --json`.
func (b *Bench) Send() error {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the sender reports a failure
	}))
	defer receiver.Close()
	for _, records := range []int{100_000, 1_000_000} {
		project, err := b.newProject()
		if err != nil {
			return err
		}
		calls, err := b.recordReads(project, records)
		if err != nil {
			return err
		}
		var logs, sends []usage
		for range 3 {
			log, logErr := b.use(project, nil, "log", "--json")
			var said bytes.Buffer
			send, sendErr := b.use(project, &said, "audit", "send", "--endpoint", receiver.URL)
			if err := errors.Join(logErr, sendErr, os.RemoveAll(filepath.Join(project, ".grit", "state", "sent"))); err != nil {
				return err
			}
			if !strings.HasPrefix(said.String(), fmt.Sprintf("sent %d calls", calls)) {
				return fmt.Errorf("of %d calls, grit %s", calls, &said)
			}
			logs, sends = append(logs, log), append(sends, send)
		}
		log, send := typical(logs), typical(sends)
		fmt.Fprintf(b.w, "audit send, %d records: log --json %v; send %v (%.2fx, CPU %.2fx)\n",
			records, log, send, ratio(send.wall, log.wall), ratio(send.cpu, log.cpu))
	}
	return nil
}

// recordReads fills a ledger as a client's hooks would, with a prompt before every twelve calls.
func (b *Bench) recordReads(project string, records int) (calls int, _ error) {
	const callsInPrompt = 12
	excerpt := func(size int) ledger.Excerpt {
		return ledger.Cut(fmt.Appendf(nil, `{"text":%q}`, b.corpus[b.random.IntN(len(b.corpus)-size):][:size]))
	}
	r := recorder.Open(project, filepath.Join(b.dir, "home"))
	for range records / (1 + 2*callsInPrompt) {
		prompt := r.Prompt("one", "read some files")
		for range callsInPrompt {
			prompt.Call(recorder.Call{
				Decision: ledger.Record{Tool: "read", Summary: "src/main.go", Rule: "default", Policy: strings.Repeat("0", 64), Arguments: excerpt(50)},
				Result:   ledger.Record{Duration: time.Millisecond, Result: excerpt(200)},
			})
			calls++
		}
	}
	return calls, r.Close()
}

// A usage is what one run of a command took.
type usage struct {
	wall, cpu time.Duration
	peak      int // bytes
}

func (u usage) String() string {
	return fmt.Sprintf("%.2f s, CPU %.2f s, peak %.1f MB", u.wall.Seconds(), u.cpu.Seconds(), float64(u.peak)/1e6)
}

func (b *Bench) use(project string, stdout io.Writer, args ...string) (usage, error) {
	cmd := b.command(project, slices.Insert(args, 0, b.grit)...)
	cmd.Stdout, cmd.Stderr = stdout, os.Stderr
	began := time.Now()
	peak, err := peakMemory(cmd)
	if err != nil {
		return usage{}, err
	}
	return usage{time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peak}, nil
}

// typical returns the median of each time, and the highest peak.
func typical(runs []usage) (u usage) {
	var walls, cpus []time.Duration
	for _, run := range runs {
		walls, cpus, u.peak = append(walls, run.wall), append(cpus, run.cpu), max(u.peak, run.peak)
	}
	u.wall, u.cpu = median(walls), median(cpus)
	return u
}
