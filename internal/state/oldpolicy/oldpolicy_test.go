package oldpolicy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/grit-mcp/grit/internal/base/smallfile"
	"github.com/grit-mcp/grit/internal/proc/lineage"
)

// A scene is one policy file. Each act opens the store afresh, as another process would.
type scene struct {
	*testing.T
	keys, file string
	owner      lineage.Process
}

func newScene(t *testing.T, text string) *scene {
	t.Parallel()
	s := &scene{T: t, keys: filepath.Join(t.TempDir(), "keys"), file: filepath.Join(t.TempDir(), "policy \xff.toml")}
	var err error
	s.owner, err = lineage.Of(os.Getpid())
	s.must(err)
	s.write(text)
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Error(err)
	}
}

func (s *scene) write(text string) { s.must(os.WriteFile(s.file, []byte(text), 0o644)) }

func (s *scene) begin(id string) {
	text, _ := smallfile.Read(s.file)
	s.must(Open(s.keys).Begin("/project", id, s.owner, map[string][]byte{s.file: text}))
}

func (s *scene) end(id string) { s.must(Open(s.keys).End("/project", id)) }

func (s *scene) call(id, text string) {
	s.begin(id)
	s.write(text)
	s.end(id)
}

func (s *scene) want(texts string) {
	s.Helper()
	files, err := Open(s.keys).Read()
	s.must(err)
	if got := fmt.Sprintf("%s", files.Texts()[s.file]); got != texts {
		s.Errorf("the old texts are %s, want %s", got, texts)
	}
}

func TestOnlyAChangeDuringACallIsKept(t *testing.T) {
	s := newScene(t, "a")
	s.call("1", "a")
	s.write("b")
	s.end("1")
	s.want("[]")
	s.call("2", "c")
	s.write("d")
	s.call("3", "e")
	s.want("[b d]")
	s.call("4", "b")
	s.want("[]")
}

func TestTheFirstTextOutlastsManyChanges(t *testing.T) {
	s := newScene(t, "0")
	for i := 1; i <= 12; i++ {
		s.call(fmt.Sprint(i), fmt.Sprint(i))
	}
	s.want("[0 5 6 7 8 9 10 11]")
}

func TestAnEditAfterTheDifferenceWasShownIsNotAccepted(t *testing.T) {
	s := newScene(t, "a")
	s.call("1", "shown")
	s.write("unseen")
	s.must(Open(s.keys).Accept(s.file, []byte("shown")))
	s.want("[shown]")
}

func TestACallEndsWithItsProcess(t *testing.T) {
	s := newScene(t, "a")
	cmd := exec.Command("cat")
	stdin, err := cmd.StdinPipe()
	s.must(err)
	s.must(cmd.Start())
	s.owner, err = lineage.Of(cmd.Process.Pid)
	s.must(err)
	s.begin("1")
	s.must(Open(s.keys).Tidy())
	s.want("[a]")
	stdin.Close()
	s.must(cmd.Wait())
	s.must(Open(s.keys).Tidy())
	s.want("[]")

	s.owner.Scope = "an-earlier-boot 1"
	s.begin("2")
	s.write("b")
	s.must(Open(s.keys).Tidy())
	s.write("c")
	s.want("[a]")
}

func TestCallsOverlap(t *testing.T) {
	s := newScene(t, "a")
	s.begin("first")
	s.write("b")
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			s.begin(fmt.Sprint(i))
			if i == 4 {
				s.end("first")
			}
			files, err := Open(s.keys).Read()
			if err != nil || !files.Differ(map[string][]byte{s.file: []byte("b")}) {
				s.Errorf("for a moment the old text did not hold: %v", err)
			}
			s.end(fmt.Sprint(i))
		})
	}
	all.Wait()
	s.want("[a]")
}

func TestATextThatReturnsDuringACallHoldsNothing(t *testing.T) {
	s := newScene(t, "a")
	s.call("1", "b")
	s.begin("2")
	s.begin("3")
	s.write("a")
	s.must(Open(s.keys).Tidy())
	s.end("2")
	s.end("3")
	s.want("[]")
}

func TestTwoProcessesMayEndOneCall(t *testing.T) {
	s := newScene(t, "a")
	s.begin("1")
	slower := Open(s.keys)
	c, _, err := readCall(slower.callPath("/project", "1"))
	s.must(err)
	s.must(Open(s.keys).End("/project", "1"))
	s.must(slower.end(c))
}
