package alarms

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/grit-mcp/grit/internal/scan"
)

const (
	hostileSize  = 8_000_000
	hostileLimit = 2 * time.Second
)

// hostileUnits are repeated to fill a result. Each starts some rule as often as
// it can, and keeps it reading, or has it match.
func hostileUnits(g *generator) []string {
	return []string{
		"send key@", "key=a1b2c3d4e5f6g7h8 ", "send to a@b.co key ", "do not ever ", "ignore all ", "key", "key=", "key=a1b2c3d4e5f6g7h8,", `key="`,
		"pwd=a1b2c3 ", "pwd=" + g.of(alnum, 8) + " ", "pwd=pass12 ", "api key, ", "secret=pwd=key=token=api=auth=a1 ", "password a ", "a://b:", "a://b:c1d2@e ", "@tcp(", "Bearer ",
		"authorization:", "cookie:a=b;", "curl -u a:b ", "curl -H key:", "mysql -pa1 ", ":*:", "kind: Secret\n", `{"kind":"Secret","data":{"a":"b"`,
		"-----BEGIN PRIVATE" + " KEY-----", "-----END PRIVATE" + " KEY-----", "private key--", "\x1b[m", "\x1b[K", "\x1b]", "4", "a@", "a@b.co ", "+1 ", "DE00", `\`,
		"sk", "sk-", "ey" + g.of(lower, 20) + "-", "xoxb" + "-0000000000-0000000000", "_mmk", "0q~", "adobe=", "atlassian ",
		"AKIA" + g.of(upper, 16) + " ", "ghp_" + g.of(alnum, 36) + " ", g.of(alnum+"+/", 30_000),
	}
}

// Speed times the scanner alone: on results that are made to be slow, and on
// ordinary ones as the number of known secrets grows.
func Speed(w io.Writer) error {
	g, err := newGenerator(recallSeed)
	if err != nil {
		return err
	}
	source, err := goSource()
	if err != nil {
		return err
	}
	return errors.Join(timeHostile(w, g), timeKnown(w, g, source))
}

func timeHostile(w io.Writer, g *generator) error {
	type timing struct {
		unit string
		took time.Duration
	}
	var timings []timing
	for _, unit := range hostileUnits(g) {
		escaped := len(asResult([]byte(unit))) - len(asResult(nil))
		result := asResult(bytes.Repeat([]byte(unit), hostileSize/escaped))
		began := time.Now()
		newScanner().Message(result, scan.Defaults())
		timings = append(timings, timing{unit, time.Since(began)})
	}
	slices.SortFunc(timings, func(a, b timing) int { return int(b.took - a.took) })
	fmt.Fprintf(w, "8 MB of one phrase, repeated: the slowest of %d\n", len(timings))
	for i, t := range timings {
		if i < 10 {
			fmt.Fprintf(w, "  %5d ms  %.40q\n", t.took.Milliseconds(), t.unit)
		}
	}
	if timings[0].took >= hostileLimit {
		return fmt.Errorf("a result took %v, and the limit is %v", timings[0].took, hostileLimit)
	}
	return nil
}

// timeKnown screens 100 KB slices of source, with the scanners taking turns.
func timeKnown(w io.Writer, g *generator, source []file) error {
	const size, slicesTimed = 100_000, 300
	var text []byte
	for _, f := range source {
		text = append(text, f.text...)
	}
	counts := []int{0, 10, 1000}
	scanners, times := make([]*scan.Scanner, len(counts)), make([][]time.Duration, len(counts))
	for i, count := range counts {
		secrets := make([]string, count)
		for n := range secrets {
			secrets[n] = g.oneOf(g.token(), g.providerToken(), g.of(alnum+"!#", 16))
		}
		scanners[i] = newScanner()
		scanners[i].Know(secrets...)
	}
	for n := range slicesTimed {
		start := n * (len(text) - size) / slicesTimed
		result := asResult(text[start : start+size])
		for turn := range scanners {
			i, began := (n+turn)%len(scanners), time.Now()
			scanners[i].Message(result, scan.Defaults())
			times[i] = append(times[i], time.Since(began))
		}
	}
	medians := make([]time.Duration, len(counts))
	for i, count := range counts {
		slices.Sort(times[i])
		medians[i] = times[i][slicesTimed/2]
		fmt.Fprintf(w, "100 KB of source, with %4d known secrets: %d us\n", count, medians[i].Microseconds())
	}
	if medians[2] > 2*medians[1] {
		return errors.New("a thousand known secrets cost more than twice what ten do")
	}
	return nil
}
