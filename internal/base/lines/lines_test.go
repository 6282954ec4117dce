package lines

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	merges = flag.Int("merges", 400, "how many merges of each kind to compare with git's")
	seed   = flag.Uint64("seed", 1, "the seed of the generated texts")
)

// longestCommon is the textbook table, which is too slow for use and plainly right.
func longestCommon(a, b []string) int {
	row := make([]int, len(b)+1)
	for i := range a {
		above := slices.Clone(row)
		for j := range b {
			row[j+1] = max(row[j], above[j+1])
			if a[i] == b[j] {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}

func applied(before, after []string, edits []Edit) (result []string, removed int) {
	done := 0
	for _, e := range edits {
		result = append(append(result, before[done:e.Start]...), after[e.NewStart:e.NewEnd]...)
		done, removed = e.End, removed+e.End-e.Start
	}
	return append(result, before[done:]...), removed
}

func letters(random *rand.Rand, count, kinds int) (lines []string) {
	for range count {
		lines = append(lines, fmt.Sprintf("%c\n", 'a'+random.IntN(kinds)))
	}
	return lines
}

func TestDiffIsRightAndShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for range 20_000 {
		kinds := 1 + random.IntN(6)
		a, b := letters(random, random.IntN(25), kinds), letters(random, random.IntN(25), kinds)
		got, removed := applied(a, b, Diff(a, b))
		if !slices.Equal(got, b) || len(a)-removed != longestCommon(a, b) {
			t.Fatalf("%q to %q: the edits %v give %q", a, b, Diff(a, b), got)
		}
	}
}

func TestDiffPastItsBudgetIsStillRight(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	a, b := letters(random, 100_000, 2), letters(random, 100_000, 2)
	got, _ := applied(a, b, Diff(a, b))
	if !slices.Equal(got, b) {
		t.Fatal("the edits do not give the new text")
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct {
		name, base, current, wanted, merged string
		clean                               bool
	}{
		{"apart", "a b c ", "A b c ", "a b C ", "A b C ", true},
		{"the same edit", "a b c ", "a B c ", "a B c ", "a B c ", true},
		{"one line", "a b c d ", "a X c D ", "a B c d ", "a B c D ", false},
		{"next lines", "a b c ", "A b c ", "a B c ", "a B c ", false},
		{"two insertions at one point", "a b ", "a x b ", "a y b ", "a y b ", false},
		{"an insertion in what goes", "a b c d ", "a b x c d ", "a d ", "a d ", false},
		{"no final newline", "a b c", "A b c", "a b c ", "A b c ", true},
		{"added after no final newline", "a b", "a b c", "a B", "a B", false},
		{"other line endings", "a b c ", "a\r b\r c\r ", "a b C ", "a b C ", false},
		{"either side of a repeat", "x x x x ", "x x y x x ", "x x x x x ", "x x y x x x ", false},
		{"from nothing", "", "a ", "b ", "b ", false},
	} {
		text := func(s string) string { return strings.ReplaceAll(s, " ", "\n") }
		merged, clean := Merge(text(c.base), text(c.current), text(c.wanted))
		if merged != text(c.merged) || clean != c.clean {
			t.Errorf("%s: got %q, %v", c.name, merged, clean)
		}
	}
}

// edited makes up to three edits. New lines come from fresh.
func edited(random *rand.Rand, lines []string, fresh func(int) []string) []string {
	lines = slices.Clone(lines)
	for range 1 + random.IntN(3) {
		at := random.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(at+random.IntN(4), len(lines)), fresh(random.IntN(4))...)
	}
	return lines
}

func TestMergeAgreesWithGit(t *testing.T) {
	source, err := os.ReadFile("search.go")
	if err != nil {
		t.Fatal(err)
	}
	code := Split(string(source))
	for name, draw := range map[string]func(*rand.Rand, int) []string{
		"code": func(random *rand.Rand, n int) []string {
			at := random.IntN(len(code) - n)
			return code[at : at+n]
		},
		"eight different lines": func(random *rand.Rand, n int) []string { return letters(random, n, 8) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, dir := rand.New(rand.NewPCG(*seed, 1)), t.TempDir()
			fresh := func(n int) []string { return draw(random, n) }
			counts := map[[2]bool]int{}
			for range *merges {
				lines := fresh(20 + random.IntN(40))
				base := strings.Join(lines, "")
				current, wanted := strings.Join(edited(random, lines, fresh), ""), strings.Join(edited(random, lines, fresh), "")
				ours, clean := Merge(base, current, wanted)
				gits, gitClean := mergeByGit(t, dir, base, current, wanted)
				counts[[2]bool{clean, gitClean}]++
				if clean && gitClean && ours != gits {
					t.Errorf("base %q\ncurrent %q\nwanted %q\ngot %q\ngit %q", base, current, wanted, ours, gits)
				}
			}
			both, onlyGrit, onlyGit := counts[[2]bool{true, true}], counts[[2]bool{true, false}], counts[[2]bool{false, true}]
			t.Logf("of %d: both clean %d, only grit %d, only git %d", *merges, both, onlyGrit, onlyGit)
			if both < *merges/3 || onlyGit > *merges/50 {
				t.Error("too few merges were clean")
			}
		})
	}
}

func mergeByGit(t *testing.T, dir, base, current, wanted string) (merged string, clean bool) {
	for name, content := range map[string]string{"base": base, "current": current, "wanted": wanted} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("git", "merge-file", "--stdout", "current", "base", "wanted")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if status := cmd.ProcessState.ExitCode(); status < 0 || status > 127 {
		t.Fatal(err)
	}
	return string(out), err == nil
}
