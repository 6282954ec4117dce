package wire

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// History compares start-up and the commands on a ledger of a million records
// with a short one, and verification with sha256sum.
func (b *Bench) History() error {
	short, err := b.projectAfter(5)
	if err != nil {
		return err
	}
	long, err := b.projectAfter(500_000) // a decision and a result each
	if err != nil {
		return err
	}
	firstReply := func(project string, prefix []string) func() (time.Duration, error) {
		return func() (time.Duration, error) {
			c, err := b.serve(project, prefix)
			if err != nil {
				return 0, err
			}
			return c.first, c.close()
		}
	}
	first, err := alternate(41, firstReply(short, b.relayPrefix()), firstReply(short, b.gritPrefix()), firstReply(long, b.gritPrefix()))
	if err != nil {
		return err
	}
	fmt.Fprintf(b.w, "first reply: relay %v, grit %v (%.2fx), on a million records %v (%.2fx)\n",
		first[0], first[1], ratio(first[1], first[0]), first[2], ratio(first[2], first[0]))

	for _, args := range [][]string{{"show", "2"}, {"rollback", "last"}} {
		command := append([]string{b.grit}, args...)
		took, err := alternate(21, b.afterWrite(short, command), b.afterWrite(long, command))
		if err != nil {
			return err
		}
		fmt.Fprintf(b.w, "%s %s: short ledger %v, a million records %v (%.2fx)\n", args[0], args[1], took[0], took[1], ratio(took[1], took[0]))
	}

	segments, err := filepath.Glob(filepath.Join(long, ".grit", "audit", "*.jsonl"))
	if err != nil {
		return err
	}
	took, err := alternate(3, b.timed(long, append([]string{"sha256sum"}, segments...)...), b.timed(long, b.grit, "audit", "verify"))
	if err != nil {
		return err
	}
	peak, err := peakMemory(b.command(long, b.grit, "audit", "verify"))
	fmt.Fprintf(b.w, "audit verify, a million records: sha256sum %v, grit %v (%.2fx), peak %.1f MB\n",
		took[0], took[1], ratio(took[1], took[0]), float64(peak)/1e6)
	return err
}

// peakMemory samples /proc while cmd runs: a child's resource usage starts from its parent's peak.
func peakMemory(cmd *exec.Cmd) (peak int, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		time.Sleep(5 * time.Millisecond)
		size, err := memory(cmd, "VmHWM")
		if err != nil { // it has exited
			return peak, cmd.Wait()
		}
		peak = size
	}
}

// projectAfter returns a project whose ledger has one write, as call 2, and then so many reads.
func (b *Bench) projectAfter(reads int) (string, error) {
	project, err := b.newProject()
	if err != nil {
		return "", err
	}
	// The server changes nothing, so the write is made for it, between the call and its reply.
	const writer = `read -r _; echo '{"jsonrpc":"2.0","id":0,"result":{}}'; read -r _; read -r _; echo new >src/main.go; echo '{"jsonrpc":"2.0","id":1,"result":{}}'`
	c, err := start(b.command(project, append(b.gritPrefix(), "sh", "-c", writer)...))
	if err != nil {
		return "", err
	}
	_, err = c.call("write", 0, 0)
	if err = errors.Join(err, c.close()); err != nil {
		return "", err
	}
	if c, err = b.serve(project, b.gritPrefix()); err != nil {
		return "", err
	}
	_, err = b.calls(c, reads, 200)
	return project, errors.Join(err, c.close())
}

// afterWrite is timed, with the file first put as the project's one write left it, so that a rollback has work to do.
func (b *Bench) afterWrite(project string, command []string) func() (time.Duration, error) {
	return func() (time.Duration, error) {
		if err := os.WriteFile(filepath.Join(project, "src", "main.go"), []byte("new\n"), 0o644); err != nil {
			return 0, err
		}
		return b.timed(project, command...)()
	}
}

// timed returns a measurement of a whole command.
func (b *Bench) timed(project string, args ...string) func() (time.Duration, error) {
	return func() (time.Duration, error) {
		cmd := b.command(project, args...)
		cmd.Stderr = os.Stderr
		began := time.Now()
		err := cmd.Run()
		return time.Since(began), err
	}
}

// alternate takes each measurement in turn, so many times, and returns their medians.
func alternate(rounds int, measurements ...func() (time.Duration, error)) ([]time.Duration, error) {
	times := make([][]time.Duration, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			took, err := measure()
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], took)
		}
	}
	medians := make([]time.Duration, len(times))
	for i := range times {
		medians[i] = median(times[i])
	}
	return medians, nil
}
