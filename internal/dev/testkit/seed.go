package testkit

import (
	"flag"
	"sync"
)

var seeding sync.Once

// Seed makes property tests draw the same cases in every run, unless
// -rapid.seed or RAPID_SEED chooses others. Call it before rapid.Check.
func Seed() {
	seeding.Do(func() {
		if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
			_ = seed.Set("1") // it is a number
		}
	})
}
