package wire

import (
	"errors"
	"fmt"
)

// Start compares the time of `grit --version` with that of the other wrapper's program, such as an earlier grit.
func (b *Bench) Start() error {
	if len(b.other) == 0 {
		return errors.New("give the program to compare with as -wrapper")
	}
	took, err := alternate(501, b.timed(b.dir, b.other[0], "--version"), b.timed(b.dir, b.grit, "--version"))
	if err != nil {
		return err
	}
	fmt.Fprintf(b.w, "--version: other %v, grit %v (%.2fx)\n", took[0], took[1], ratio(took[1], took[0]))
	return nil
}
