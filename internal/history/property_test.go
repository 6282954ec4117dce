package history_test

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the generated mixes")
	mixes = flag.Int("mixes", 36, "how many mixes of calls and edits to try")
)

var names = []string{
	"plain.txt", "dir/with space.txt", "dir/deep/ünï-日本.txt", `quote"back\slash`, "tab\tname", "line\nbreak", "-dash", ":(magic)*",
	"dir/trailing ", ".hidden", "other/a", "other/b",
}

// A mix is a project in which an agent and a person work by turns.
type mix struct {
	fixture
	random *rand.Rand
	serial int

	// If apart is set, the person only edits above a fence of eight lines, and the
	// agent only below it, or in files that the person leaves alone.
	apart         bool
	personActed   bool
	personRenamed bool
}

const fence = "fence"

func (m *mix) line(author, ending string) string {
	m.serial++
	if author != "person" && m.random.IntN(4) == 0 {
		return []string{"", "}", "\treturn"}[m.random.IntN(3)] + ending
	}
	return fmt.Sprintf("%s %d;%s", author, m.serial, ending)
}

func (m *mix) content(author string) string {
	if m.random.IntN(6) == 0 {
		m.serial++
		return fmt.Sprintf("\x00\xff\x01 %d\n\x00", m.serial)
	}
	ending := []string{"\n", "\n", "\r\n"}[m.random.IntN(3)]
	var text string
	for range m.random.IntN(12) {
		text += m.line(author, ending)
	}
	for i := 0; i < 8 && author == "first"; i++ {
		text += fmt.Sprint(fence, i, ending)
	}
	for range m.random.IntN(12) {
		text += m.line(author, ending)
	}
	if m.random.IntN(3) == 0 && !strings.HasSuffix(text, fence+"7"+ending) {
		return strings.TrimSuffix(text, ending)
	}
	return text
}

// edit replaces a few lines with a few others.
func (m *mix) edit(name, author string) {
	content := m.Read(name)
	if strings.Contains(content, "\x00") {
		m.serial++
		m.Write(name, fmt.Sprint(content, m.serial))
		return
	}
	ending := "\n"
	if strings.Contains(content, "\r\n") {
		ending = "\r\n"
	}
	lines := slices.Collect(strings.Lines(content))
	low, high := 0, len(lines)
	if at := slices.Index(lines, fence+"0"+ending); m.apart && at >= 0 {
		if author == "person" {
			high = at
		} else {
			low = at + 8
		}
	}
	start := low + m.random.IntN(high-low+1)
	if start > 0 && !strings.HasSuffix(lines[start-1], "\n") {
		lines[start-1] += ending
	}
	var fresh []string
	for range m.random.IntN(3) {
		fresh = append(fresh, m.line(author, ending))
	}
	m.Write(name, strings.Join(slices.Replace(lines, start, min(start+m.random.IntN(3), high), fresh...), ""))
}

func (m *mix) act(author string) {
	index := m.random.IntN(len(names))
	name, other := names[index], names[m.random.IntN(len(names))]
	info, err := os.Lstat(m.Path(name))
	regular := err == nil && info.Mode().IsRegular()
	shared := index%2 == 0
	if m.apart && (shared || author == "person") {
		if shared && regular && strings.Contains(m.Read(name), fence) {
			m.personActed = m.personActed || author == "person"
			m.edit(name, author)
		} else if author != "person" {
			m.act(author)
		}
		return
	}
	m.personActed = m.personActed || author == "person"
	_, otherErr := os.Lstat(m.Path(other))
	switch choice := m.random.IntN(12); {
	case err != nil:
		m.Write(name, m.content(author))
	case choice == 0 || !regular && choice > 6:
		m.Must(os.RemoveAll(m.Path(name)))
	case choice <= 3 && otherErr != nil && (!m.apart || slices.Index(names, other)%2 == 1):
		m.personRenamed = m.personRenamed || author == "person"
		m.Must(os.MkdirAll(filepath.Dir(m.Path(other)), 0o755))
		m.Must(os.Rename(m.Path(name), m.Path(other)))
	case choice == 4 && author == "agent":
		m.serial++
		m.Must(os.RemoveAll(m.Path(name)))
		m.Must(os.Symlink(fmt.Sprint("nowhere", m.serial), m.Path(name)))
	case !regular:
	case choice == 5:
		m.Must(os.Chmod(m.Path(name), info.Mode()^0o111))
	case choice == 6 && author == "agent":
		m.Must(os.Remove(m.Path(name)))
		m.Write(name+"/inside", m.content(author))
	default:
		m.edit(name, author)
	}
}

// linesBy returns the lines that an author wrote, wherever in the project they are.
func (m *mix) linesBy(author string) map[string]bool {
	found := map[string]bool{}
	own := regexp.MustCompile(author + ` \d+;`)
	for path, description := range m.Picture(".") {
		if description[0] != '-' {
			continue
		}
		content := m.Read(path)
		if strings.Contains(content, "<<<<<<<") || strings.Contains(content, "=======") {
			m.T.Fatalf("%q has conflict markers", path)
		}
		for _, line := range own.FindAllString(content, -1) {
			found[line] = true
		}
	}
	return found
}

// filesOf leaves out the folders, of which a patch says nothing.
func filesOf(picture testkit.Picture) testkit.Picture {
	maps.DeleteFunc(picture, func(_, description string) bool { return description[0] == 'd' })
	return picture
}

// reversedByGit applies a patch in reverse to a copy of the project.
func (m *mix) reversedByGit(patch string) (testkit.Picture, error) {
	twin := *m.Project
	twin.Dir = m.Out
	m.Must(filepath.WalkDir(m.Dir, func(path string, d fs.DirEntry, err error) error {
		name, _ := filepath.Rel(m.Dir, path)
		switch {
		case err != nil:
			return err
		case name == ".grit":
			return fs.SkipDir
		case d.IsDir():
			return os.MkdirAll(twin.Path(name), 0o755)
		case !d.Type().IsRegular():
			target, _ := os.Readlink(path)
			return os.Symlink(target, twin.Path(name))
		}
		twin.Write(name, m.Read(name))
		info, _ := d.Info()
		return os.Chmod(twin.Path(name), info.Mode())
	}))
	apply := twin.Command("git", "apply", "-R", "--allow-empty")
	apply.Stdin = strings.NewReader(patch)
	if out, err := apply.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("git apply -R: %s", out)
	}
	return filesOf(twin.Picture(".")), nil
}

type tally struct{ clean, merged, conflicts, applied atomic.Int32 }

func TestMixesOfCallsAndEdits(t *testing.T) {
	var seen tally
	t.Cleanup(func() {
		t.Logf("of %d: %d undone, %d of them by a merge; %d conflicts; %d compared with git apply",
			*mixes, seen.clean.Load(), seen.merged.Load(), seen.conflicts.Load(), seen.applied.Load())
		ranAll := int(seen.clean.Load()+seen.conflicts.Load()) == *mixes
		if ranAll && min(seen.merged.Load(), seen.conflicts.Load(), seen.applied.Load()) == 0 {
			t.Error("the mixes never reached one of those cases")
		}
	})
	for i := range *mixes {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			m := &mix{fixture: newFixture(t), random: rand.New(rand.NewPCG(*seed, uint64(i))), apart: i%3 == 0}
			m.check(&seen)
		})
	}
}

func (m *mix) check(seen *tally) {
	for _, name := range names[:9] {
		m.Write(name, m.content("first"))
	}
	original := m.Picture(".")
	prompt := m.Prompt("one", "work")
	for call := range 1 + m.random.IntN(4) {
		prompt.Shell("work", func() {
			m.Write(fmt.Sprint("call", call), "") // so that there is always something to undo
			for range 1 + m.random.IntN(4) {
				m.act("agent")
			}
		})
		for range m.random.IntN(4) {
			m.act("person")
		}
	}
	before, persons := m.Picture("."), m.linesBy("person")
	patch := m.want(0, "diff")
	byGit, gitErr := m.reversedByGit(patch)
	_, _, dryStatus := m.Try("undo", "--dry-run")
	m.WantPicture(".", before)

	stdout, stderr, status := m.Try("undo")
	switch {
	case status != dryStatus:
		m.T.Fatalf("a dry run gave status %d, and the undo %d: %s", dryStatus, status, stderr)
	case m.apart && (status != 0 || gitErr != nil):
		m.T.Fatalf("edits far from the calls' stood in the way: %s%v\n%s", stderr, gitErr, patch)
	case status == 1 && strings.Contains(stderr, "conflict: "):
		seen.conflicts.Add(1)
		m.WantPicture(".", before)
		m.want(0, "undo --force")
		m.linesBy("person")
	case status != 0:
		m.T.Fatalf("status %d: %s", status, stderr)
	default:
		seen.clean.Add(1)
		if strings.Contains(stdout, "\nmerged ") {
			seen.merged.Add(1)
		}
		m.wantUndone(original, persons)
		if m.apart {
			seen.applied.Add(1)
			if got := filesOf(m.Picture(".")); got.Differences(byGit) != nil {
				m.T.Fatalf("git apply -R and undo differ at %q:\n%s", got.Differences(byGit), patch)
			}
		}
	}
	m.want(0, "redo")
	m.WantPicture(".", before)
}

func (m *mix) wantUndone(original testkit.Picture, persons map[string]bool) {
	kept := m.linesBy("person")
	for line := range persons {
		if !kept[line] {
			m.T.Fatalf("the line %q is lost", line)
		}
	}
	// A file that the person has moved is the person's.
	if left := m.linesBy("agent"); len(left) > 0 && !m.personRenamed {
		m.T.Fatalf("the agent's lines %v are still there", left)
	}
	if !m.personActed {
		m.WantPicture(".", original)
	}
}
