package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/period"
	"github.com/grit-mcp/grit/internal/project"
	"github.com/grit-mcp/grit/internal/state"
)

const watchInterval = 250 * time.Millisecond

// A heldWatcher asks the person at a terminal about each held call in turn.
type heldWatcher struct {
	project *project.Project
	typed   <-chan string // closed at the end of input
	tick    <-chan time.Time
	skipped map[string]bool // the ids of attempts; a call is asked about again when it is made again
}

func watchHeld(p *project.Project) error {
	if !isTerminal(os.Stdin) {
		return misuse(hint.With(errors.New("there is no terminal to ask on"), "list the held calls with `grit approve`, and answer with `grit approve ID`"))
	}
	typed := make(chan string)
	go func() {
		defer close(typed)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			typed <- lines.Text()
		}
	}()
	sayf("watching for held calls in %s; Ctrl-C stops", p.Root)
	w := heldWatcher{p, typed, time.Tick(watchInterval), map[string]bool{}}
	for {
		h, err := w.next()
		if err == nil {
			err = w.askAbout(h)
		}
		if errors.Is(err, io.EOF) {
			fmt.Println()
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// next waits for a call to ask about. What is typed meanwhile answers nothing.
func (w heldWatcher) next() (state.Held, error) {
	for {
		select {
		case _, open := <-w.typed:
			if !open {
				return state.Held{}, io.EOF
			}
			continue
		case <-w.tick:
		}
		calls, err := w.project.State.Held()
		if err != nil {
			return state.Held{}, err
		}
		if i := slices.IndexFunc(calls, func(h state.Held) bool { return h.Approved.IsZero() && !w.skipped[h.ID()] }); i >= 0 {
			return calls[i], nil
		}
	}
}

func (w heldWatcher) askAbout(h state.Held) error {
	// Half a line that was typed before the call was shown must not become its answer.
	discardTyped(os.Stdin)
	fmt.Println("\a")
	printHeld(w.project, h, reportHeld(h))
	for {
		fmt.Printf("approve call %s? [y/n, a time such as 1h, or Enter to skip] ", h.ID())
		answer, err := w.awaitAnswer(h)
		length, isLength := period.Parse(answer)
		switch {
		case err != nil:
		case answer == "y" || answer == "yes" || isLength:
			h, err = approveHeld(w.project, h, length)
			if err == nil {
				sayApproved(h, length)
			}
		case answer == "n" || answer == "no":
			err = errors.Join(w.project.Reject(h, project.InTerminal), w.project.Close())
			if err == nil {
				sayf("rejected")
			}
		case answer == "":
			w.skipped[h.ID()] = true
			sayf("left held; `grit approve %s` still answers it", h.ID())
		default:
			continue
		}
		if errors.Is(err, state.ErrNotHeld) {
			sayf("call %s was answered elsewhere, or has expired", h.ID())
			return nil
		}
		return err
	}
}

// awaitAnswer returns the next line that is typed, unless h stops waiting first.
func (w heldWatcher) awaitAnswer(h state.Held) (string, error) {
	for {
		select {
		case line, open := <-w.typed:
			if !open {
				return "", io.EOF
			}
			return strings.ToLower(strings.TrimSpace(line)), nil
		case <-w.tick:
		}
		now, waits, err := w.project.State.Lookup(h.Call)
		if err != nil {
			return "", err
		}
		if !waits || !now.Approved.IsZero() || now.IDs[0] != h.IDs[0] {
			fmt.Println()
			return "", state.ErrNotHeld
		}
	}
}
