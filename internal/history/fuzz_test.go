package history

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/ledger"
)

// A range is taken only in its documented forms, and a length of time never leads into the future.
func FuzzRange(f *testing.F) {
	for _, seed := range []string{"last", "7", "3..12", "3..", "9..2", "1.5d", "1h30m", "2026-01-31 14:00"} {
		f.Add(seed)
	}
	form := regexp.MustCompile(`^0*([1-9]\d*)(\.\.(?:0*([1-9]\d*))?)?$`)
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, s string) {
		want := Range{single: s == "last", last: s == "last"}
		if parts := form.FindStringSubmatch(s); parts != nil {
			from, fromErr := strconv.ParseUint(parts[1], 10, 62)
			to, toErr := strconv.ParseUint(parts[3], 10, 62)
			switch {
			case fromErr != nil:
			case parts[2] == "":
				want = Range{from: ledger.ID(from), to: ledger.ID(from), single: true}
			case parts[3] == "":
				want = Range{from: ledger.ID(from), to: noEnd}
			case toErr == nil && from <= to:
				want = Range{from: ledger.ID(from), to: ledger.ID(to)}
			}
		}
		got, err := ParseRange(s)
		if got != want || want.IsZero() != (hint.Of(err) != "") {
			t.Fatalf("%q is read as %+v, %v; want %+v", s, got, err, want)
		}

		since, err := ParseTime(s, now)
		if isDate := strings.Count(s, "-") >= 2; err == nil && !isDate && !since.Before(now) || err != nil && hint.Of(err) == "" {
			t.Fatalf("%q is read as %v, %v", s, since, err)
		}
	})
}
