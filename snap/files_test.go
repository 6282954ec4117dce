package snap

import (
	"context"
	"slices"
	"testing"
)

func TestNewFiles(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.write("old/a", "1")
		first, _ := f.call(func() { f.write("made", "2") })
		f.write("between/b", "3")
		second, _ := f.call(func() { f.write("old/a", "4"); f.remove("made") })
		for _, c := range []struct {
			id, since string
			want      []string
		}{
			{first, "", []string{f.path("made"), f.path("old/a")}},
			{second, first, []string{f.path("between/b")}},
			{second, "gone", []string{f.path("between/b"), f.path("old/a")}},
			{second, second, nil},
		} {
			got, err := f.store.NewFiles(context.Background(), c.id, c.since)
			if slices.Sort(got); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("since %q: got %q, %v; want %q", c.since, got, err, c.want)
			}
		}
	})
}
