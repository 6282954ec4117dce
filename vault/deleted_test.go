package vault

import (
	"math"
	"os"
	"testing"

	"github.com/grit-mcp/grit/internal/base/backup"
)

func TestASecretThatIsSetDuringACallOutlastsItsDeletion(t *testing.T) {
	v := filled(t, t.TempDir(), "")
	must(t, v.backup.Open(backup.Call{ID: "1"}, math.MaxInt64))
	must(t, v.Set("c", "value of c"))
	must(t, os.RemoveAll(v.dir))
	intact(t, v)
	if got, err := v.Get("c"); got != "value of c" {
		t.Errorf("c is %q, %v", got, err)
	}
}
