package undo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const logCalls = 300

// growingLog compares the cost of a write beside a small log and beside a large one, while this process appends to the log.
func (b *bench) growingLog() error {
	b.put("tree/.grit/policy.toml", "version = 1\n[servers.bench.tools.write]\npaths = [\"path\"]\n")
	b.put("home/.keep", "")
	small, large := b.besideLog("small.log", 1e6), b.besideLog("large.log", 500e6)
	if b.err == nil {
		fmt.Fprintf(b.table, "a log that something else writes\t1 MB\t500 MB\tratio\n")
		fmt.Fprintf(b.table, "  a write elsewhere\t%.1f ms\t%.1f ms\t%.1fx\n", small.Seconds()*1000, large.Seconds()*1000, float64(large)/float64(small))
	}
	return b.err
}

// besideLog returns the median time of a guarded write, and checks that the last one rolls back with the log still growing.
func (b *bench) besideLog(name string, size int64) time.Duration {
	log, err := os.OpenFile(b.path("tree", name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		b.err = errors.Join(b.err, err)
		return 0
	}
	defer os.Remove(log.Name())
	defer log.Close()
	b.do(func() error {
		_, err := io.CopyN(log, rand.NewChaCha8([32]byte{}), size)
		return err
	})
	unix.Sync()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go appendLines(ctx, log)

	guarded := b.connect(b.grit, "run", "--name", "bench", "--", b.server)
	var times []time.Duration
	for range logCalls {
		times = append(times, b.write(guarded))
		time.Sleep(2 * time.Millisecond) // so that the log has grown before each call
	}
	before := source(0, 4096, b.version-1)
	b.exec(b.grit, "rollback", "last")
	b.expect(before)
	b.err = errors.Join(b.err, guarded.close())
	return median(times)
}

func appendLines(ctx context.Context, log io.Writer) {
	for ctx.Err() == nil {
		fmt.Fprintln(log, time.Now(), "GET / 200")
		time.Sleep(time.Millisecond)
	}
}
