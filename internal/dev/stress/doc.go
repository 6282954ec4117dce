//go:build stress

// Package stress kills the built binary, and fails its writes, and then checks
// that nothing was lost. It needs Linux 5.19 or later.
//
// The seed fixes every choice that the tests make. How processes interleave is
// still up to the kernel.
package stress
