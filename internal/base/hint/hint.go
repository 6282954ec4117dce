// Package hint attaches advice to an error. The advice travels beside the
// message and not inside it, so text from a server cannot pose as advice.
package hint

import (
	"errors"
	"fmt"

	"github.com/grit-mcp/grit/internal/base/text"
)

type hinted struct {
	error
	advice string
}

func (h *hinted) Unwrap() error { return h.error }

// With returns err together with what a person can do about it.
// It returns nil if err is nil.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost advice in err's chain, or "".
func Of(err error) string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.advice
	}
	return ""
}

// Describe returns err and its advice as grit says them, escaped for a terminal.
func Describe(err error) string {
	said := "grit: " + text.Escape(err.Error())
	if advice := Of(err); advice != "" {
		said += "\nhint: " + text.Escape(advice)
	}
	return said
}
