package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/grit-mcp/grit/snap"
)

// restoredMarks returns what a person must know of a path that a rollback put back, in brackets after a space, or "".
func restoredMarks(c snap.Change) string {
	var marks []string
	if c.Stray {
		marks = append(marks, "stray: not named by the call")
	}
	if c.Uncertain {
		marks = append(marks, "uncertain: something else may have changed it")
	}
	if !c.Copied.IsZero() {
		marks = append(marks, fmt.Sprintf("from a copy that is %s old: something else kept writing it", time.Since(c.Copied).Round(time.Second)))
	}
	if marks == nil {
		return ""
	}
	return " (" + strings.Join(marks, "; ") + ")"
}
