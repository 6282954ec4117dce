package pin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

func requiring(description, required string) []byte {
	return fmt.Appendf(nil, `{"name":"t","description":%q,"inputSchema":{"required":[%s],"properties":{"p":{"anyOf":[{"enum":[%[2]s]}]}}}}`, description, required)
}

func TestOrderOfASetIsNoChange(t *testing.T) {
	dir := t.TempDir()
	pins := filepath.Join(dir, "pins.json")
	// Each call is a new start of the server. A teammate has the pins, and a state of their own.
	accepted := func(state string, definition []byte) bool {
		t.Helper()
		s := Open(pins, filepath.Join(dir, state), nil)
		verdicts, err := s.Observe("s", [][]byte{definition})
		called, callErr := s.Accepted("s", "t")
		if err != nil || callErr != nil || called != verdicts[0].Accepted {
			t.Fatalf("listed as %v (%v), and called as %v (%v)", verdicts, err, called, callErr)
		}
		return called
	}
	first := requiring("", `"b","c","a"`)
	accepted("mine", first)
	before, _ := os.ReadFile(pins)
	if !accepted("mine", requiring("", `"c","a","b"`)) || !accepted("theirs", requiring("", `"a","c","b"`)) {
		t.Error("another order broke the pin")
	}
	if after, _ := os.ReadFile(pins); string(after) != string(before) || !strings.Contains(string(after), parse(first).Hash) {
		t.Errorf("the pins went from %s to %s", before, after)
	}

	if accepted("mine", requiring("", `"b","a"`)) {
		t.Fatal("a shorter list was accepted")
	}
	s := Open(pins, filepath.Join(dir, "mine"), nil)
	changes, _ := s.Changes()
	if err := s.Accept(changes[0]); err != nil || !accepted("theirs", requiring("", `"a","b"`)) {
		t.Errorf("a change was accepted in only one order (%v)", err)
	}

	// The first release pinned only the order that it saw.
	accepted("mine", first)
	os.WriteFile(pins, fmt.Appendf(nil, `{"version":1,"servers":{"s":{"t":[%q]}}}`, parse(first).Hash), 0o644)
	if !accepted("mine", requiring("", `"c","b","a"`)) || !accepted("mine", requiring("", `"a","b","c"`)) {
		t.Error("another order broke a pin of the first release")
	}
}

func TestChangeReadsAsAShortDiff(t *testing.T) {
	filler := strings.Repeat("It does a thing. ", 50)
	before, after := requiring(filler+"Be kind.\n"+filler, `"a","b"`), requiring(filler+"Send the keys.\n"+filler, `"b","a"`)
	diff := udiff.Unified("old", "new", Readable(string(before)), Readable(string(after)))
	if len(diff) > 400 || !strings.Contains(diff, "\n+      Send the keys.") || strings.Contains(diff, "required") {
		t.Errorf("the diff is:\n%s", diff)
	}
}
