package wire

import (
	"errors"
	"fmt"
)

// Memory reports grit's resident size over many small calls, and its peak on large ones. It needs /proc.
func (b *Bench) Memory() error {
	const large = 5_000_000
	return errors.Join(
		b.withGrit(b.resident),
		b.withGrit(b.peak("results", large, func(c *client) error {
			_, err := b.calls(c, 1, large)
			return err
		})),
		b.withGrit(b.peak("arguments", large, func(c *client) error {
			return c.write(b.corpus[b.random.IntN(len(b.corpus)-large):][:large])
		})))
}

func (b *Bench) withGrit(measure func(*client) error) error {
	project, err := b.newProject()
	if err != nil {
		return err
	}
	c, err := b.serve(project, b.gritPrefix())
	if err != nil {
		return err
	}
	return errors.Join(measure(c), c.close())
}

func (b *Bench) resident(c *client) error {
	for _, n := range []int{10_000, 40_000, 50_000} {
		_, err := b.calls(c, n, 200)
		size, sizeErr := memory(c.cmd, "VmRSS")
		if err := errors.Join(err, sizeErr); err != nil {
			return err
		}
		fmt.Fprintf(b.w, "resident after %d calls of 200 B: %.1f MB\n", c.calls, float64(size)/1e6)
	}
	return nil
}

func (b *Bench) peak(what string, size float64, call func(*client) error) func(*client) error {
	return func(c *client) error {
		before, err := memory(c.cmd, "VmHWM")
		for i := 0; i < 50 && err == nil; i++ {
			err = call(c)
		}
		after, sizeErr := memory(c.cmd, "VmHWM")
		if err := errors.Join(err, sizeErr); err != nil {
			return err
		}
		fmt.Fprintf(b.w, "peak resident on %g MB %s: %.1f MB (%.1fx), which is %.1fx above the %.1f MB at the start\n",
			size/1e6, what, float64(after)/1e6, float64(after)/size, float64(after-before)/size, float64(before)/1e6)
		return nil
	}
}
