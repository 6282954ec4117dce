package snap

import (
	"sync"
)

// progress passes the state of long work to Options.Progress.
type progress struct {
	report func(task string, done, total int64) // may be nil
}

// meter returns a function that adds to the progress of a task.
func (p *progress) meter(task string, total int64) func(int64) {
	var mu sync.Mutex
	var done int64
	return func(n int64) {
		if p.report != nil {
			mu.Lock()
			defer mu.Unlock()
			done = min(done+n, total)
			p.report(task, done, total)
		}
	}
}
