package backup

import (
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func TestAFileThatIsDeletedAsItIsSavedIsKept(t *testing.T) {
	for _, openBefore := range []bool{true, false} {
		f, runs := newFixture(t), 0
		if openBefore {
			f.elsewhere().open("1")
		}
		f.Must(f.Save(f.Path("vault.json"), func() error {
			runs++
			if runs == 1 && !openBefore {
				f.elsewhere().open("1")
			}
			f.replace("vault.json", "newer")
			if runs == 1 {
				f.remove(".")
			}
			return nil
		}))
		f.remove(".")
		f.end("1")
		f.WantFile("vault.json", "newer")
	}
}

func TestARemovedFileDoesNotComeBackWithItsFolder(t *testing.T) {
	const name = "state/held/used.json"
	f := newFixture(t, name)
	f.open("1")
	f.Must(f.elsewhere().Remove(f.Path(name), func() error { return os.Remove(f.Path(name)) }))
	f.remove(".")
	f.end("1")
	f.WantFile(name, testkit.Absent)
}

func TestAStandInThatAnUpdateListsIsNotKept(t *testing.T) {
	f := newFixture(t)
	f.open("1")
	f.Must(f.whileOpen(func(x *index) error {
		f.Must(f.restore(x, nil))
		f.replace(storeLock, "a stand-in")
		live, err := list(f.own)
		f.Must(err)
		return f.catchUp(x, live)
	}))
	f.end("1")
	f.WantFile(storeLock, storeLock)
}
